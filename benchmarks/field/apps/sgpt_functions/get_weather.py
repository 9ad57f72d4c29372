from typing import Literal

from pydantic import BaseModel


class Function(BaseModel):
    """Tell the weather in a city."""

    city: str
    unit: Literal["celsius", "fahrenheit"] = "celsius"

    @classmethod
    def execute(cls, city, unit="celsius"):
        return f"It is 20 degrees {unit} in {city}."

    @classmethod
    def openai_schema(cls):
        function = {"name": "get_weather", "parameters": cls.model_json_schema()}
        return {"type": "function", "function": function}
