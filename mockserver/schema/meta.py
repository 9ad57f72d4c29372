"""Whether a schema is itself sound."""

from __future__ import annotations

from typing import Any
from urllib.parse import unquote

from tooldrill.mockserver.support import values


def problem(schema: dict[str, Any]) -> str | None:
    """Say how a schema breaks draft 2020-12, in the words of Python's jsonschema."""
    import jsonschema_rs

    try:
        jsonschema_rs.meta.validate({k: v for k, v in schema.items() if k != "$schema"})
    except jsonschema_rs.ValidationError as error:
        shown, (_, found, types) = repr(error.instance), error.message.rpartition(" is not of type")
        if error.schema_path[-1:] == ["anyOf"]:
            return f"{values.clip(shown, 300)} is not valid under any of the given schemas."
        if not found:
            return f"{values.clip(error.message, 300)}."
        names = sorted(types.split('"')[1::2], reverse=True)
        return f"{values.clip(shown, 300)} is not of type {', '.join(map(repr, names))}."
    except ValueError:  # a lone surrogate, or nesting past the validator's limit
        pass
    return None


def target_of(ref: str, schema: dict[str, Any]) -> Any:
    """Return the part of the schema that a `$ref` points at, or None if it has no such part."""
    start, *steps = unquote(ref).split("/")
    target: Any = schema if start == "#" else None
    for step in steps:
        inner = {str(i): item for i, item in enumerate(values.as_list(target))}
        target = (inner or values.as_dict(target)).get(step.replace("~1", "/").replace("~0", "~"))
    return target
