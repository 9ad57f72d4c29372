"""JSON Schema validation. The only module that touches the validator, so that it stays offline."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tooldrill.mockserver.support import values

if TYPE_CHECKING:
    from jsonschema_rs import Validator


@lru_cache(maxsize=256)
def _validator(text: str) -> Validator | None:
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(
            json.loads(text),
            validate_formats=True,
            ignore_unknown_formats=True,
            offline=True,  # by default a $ref is fetched, from the network or the disk
        )
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def usable(schema: dict[str, Any]) -> bool:
    return _validator(values.dumps(schema)) is not None


def problems(schema: dict[str, Any], value: Any) -> list[str]:
    """How a value breaks a schema. Nothing is held against it where that cannot be decided."""
    validator = _validator(values.dumps(schema))
    try:
        if validator is None or validator.is_valid(value):
            return []
        return [
            values.clip(f"{'.'.join(map(str, error.instance_path))}: {error.message}", 200).lstrip(
                ": "
            )
            for error in validator.iter_errors(value)
        ]
    except ValueError:  # a lone surrogate, or nesting past the validator's limit
        return []
