"""Google's `Schema`, a subset of OpenAPI's, as JSON Schema."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.support import values

from . import proto

# Protobuf writes a 64-bit integer as a string, and an enum as a name or a number.
_COUNTS = {
    f"{end}_{what.lower()}": f"{end}{what}"
    for end in ("min", "max")
    for what in ("Items", "Length", "Properties")
}
_TYPES = ("", "string", "number", "integer", "boolean", "array", "object", "null")
_AS_THEY_ARE = ("title", "description", "default", "format", "pattern", "minimum", "maximum")
UNIONS = {"any_of": "anyOf", "one_of": "oneOf", "all_of": "allOf"}
KEYWORDS = frozenset(
    (*_COUNTS, *_AS_THEY_ARE, *UNIONS, "type", "nullable", "enum", "items", "properties")
    + ("required", "example", "property_ordering")
)


def type_of(schema: dict[str, Any]) -> str:
    """Return the schema's type in lower case, or an empty string if it names none."""
    given = schema.get("type")
    if type(given) is int:
        return _TYPES[given] if 0 <= given < len(_TYPES) else ""
    name = values.as_str(given).lower()
    return name if name in _TYPES else ""


def as_json_schema(given: Any) -> dict[str, Any]:
    schema = proto.fields(given)
    found: dict[str, Any] = {"type": kind} if (kind := type_of(schema)) else {}
    for name, value in schema.items():
        if name in _AS_THEY_ARE:
            found[name] = value
        elif name in _COUNTS:
            found[_COUNTS[name]] = values.read(value) if isinstance(value, str) else value
        elif name in UNIONS:
            found[UNIONS[name]] = [as_json_schema(option) for option in proto.repeated(value)]
        elif name == "items":
            found[name] = as_json_schema(value)
        elif name in ("properties", "defs", "$defs"):
            inner = {key: as_json_schema(each) for key, each in values.as_dict(value).items()}
            found["properties" if name == "properties" else "$defs"] = inner
        elif name in ("ref", "$ref"):
            found["$ref"] = values.as_str(value).replace("#/defs/", "#/$defs/")
        elif name == "required":
            found[name] = proto.repeated(value)
        elif name == "enum" and value:  # its values are strings, whatever the type
            spelt = kind in ("integer", "number", "boolean")
            listed = proto.repeated(value)
            found[name] = [values.read(v) if spelt and isinstance(v, str) else v for v in listed]
    if schema.get("nullable") is True and kind != "null":
        about: dict[str, Any] = {
            key: found.pop(key) for key in ("title", "description", "default") if key in found
        }
        return {**about, "anyOf": [found, {"type": "null"}]}
    return found
