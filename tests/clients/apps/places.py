"""The two tools that every client's app offers."""


def geocoding(address: str) -> dict:
    """Find the coordinates of a place.

    Args:
        address: The name of the place.
    """
    return {"lat": 35.681236, "lng": 139.767125, "address": address}


def get_map(lat: float, lng: float) -> str:
    """Make the URL of a map.

    Args:
        lat: The latitude.
        lng: The longitude.
    """
    return f"https://maps.example/?q={lat},{lng}"


def _function(name, **properties):
    typed = {key: {"type": kind} for key, kind in properties.items()}
    return {
        "name": name,
        "parameters": {"type": "object", "properties": typed, "required": [*typed]},
    }


BY_NAME = {"geocoding": geocoding, "get_map": get_map}
FUNCTIONS = [
    _function("geocoding", address="string"),
    _function("get_map", lat="number", lng="number"),
]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
