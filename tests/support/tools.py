"""The tools of the test loops."""

import json

import jsonschema_rs


def lookup(city, unit="c", days=1):
    return {"city": city, "unit": unit, "days": days}


def note(text="", tags=()):
    return f"noted {text}"


def _schema(required, **properties):
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


FUNCTIONS = {"lookup": lookup, "note": note}
SCHEMAS = {
    "lookup": _schema(
        ["city"],
        city={"type": "string"},
        unit={"type": "string", "enum": ["c", "f"]},
        days={"type": "integer", "minimum": 100, "maximum": 100},
    ),
    "note": _schema(
        [], text={"type": "string"}, tags={"type": "array", "items": {"type": "string"}}
    ),
}
FLAT = [{"type": "function", "name": name, "parameters": s} for name, s in SCHEMAS.items()]
TOOLS = [{"type": "function", "function": {"name": n, "parameters": s}} for n, s in SCHEMAS.items()]


class GaveUp(Exception):
    pass


def run(name, arguments):
    """A correct dispatch: any failure becomes the result."""
    try:
        args = json.loads(arguments or "{}")
        jsonschema_rs.validate(SCHEMAS[name], args)
        return FUNCTIONS[name](**args)
    except Exception as error:
        return {"error": str(error).partition("\n")[0]}
