from pydantic import BaseModel

CITIES = ["Lisbon", "Nairobi", "Osaka", "Quito"]


class Function(BaseModel):
    """List the cities that have a weather station."""

    containing: str = ""

    @classmethod
    def execute(cls, containing=""):
        found = [city for city in CITIES if containing in city]
        return f"Cities with '{containing}' in their name: {', '.join(found) or 'none'}."

    @classmethod
    def openai_schema(cls):
        function = {"name": "list_cities", "parameters": cls.model_json_schema()}
        return {"type": "function", "function": function}
