"""The two tools that every app offers. One has a required parameter, and the other has none."""

import typing  # not its names: `llm --functions` takes every callable here for a tool

CITIES = ["Lisbon", "Nairobi", "Osaka", "Quito"]


def get_weather(city: str, unit: typing.Literal["celsius", "fahrenheit"] = "celsius") -> str:
    """Tell the weather in a city.

    Args:
        city: The name of the city.
        unit: The unit of the temperature.
    """
    return f"It is 20 degrees {unit} in {city}."


def list_cities(containing: str = "") -> str:
    """List the cities that have a weather station.

    Args:
        containing: Text that their names must contain.
    """
    found = [city for city in CITIES if containing in city]
    return f"Cities with '{containing}' in their name: {', '.join(found) or 'none'}."
