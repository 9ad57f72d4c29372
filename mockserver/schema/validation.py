"""JSON Schema validation. The only module that touches the validator, so that it stays offline."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from tooldrill.mockserver.support import values

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_OLDER_DRAFTS = "http://json-schema.org/draft-07/schema#", "http://json-schema.org/draft-04/schema#"

# What the patterns of Rust, Python and lenient JavaScript have, and the validator's lack.
_SPELLINGS = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9A-Fa-f",
    r"\Z": "$",
    r"\w-": r"\w\-",
    r"\d-": r"\d\-",
    r"\s-": r"\s\-",
}
_PIECE = re.compile(r"\[:\w+:\]|\\[wds]-|\\.")


@lru_cache(maxsize=256)
def _validator(text: str) -> Validator | None:
    import jsonschema_rs

    schema = json.loads(text, object_hook=_as_meant)
    # Frameworks drop `$schema`, and with it the word that a schema is of an older draft.
    for draft in ({}, *({"$schema": url} for url in _OLDER_DRAFTS)):
        try:
            return jsonschema_rs.validator_for(
                {**draft, **schema},
                validate_formats=True,
                ignore_unknown_formats=True,
                offline=True,  # by default a $ref is fetched, from the network or the disk
            )
        except (ValueError, jsonschema_rs.ReferencingError):
            continue
    return None


def _as_meant(part: dict[str, Any]) -> dict[str, Any]:
    """Correct what schema generators write, and a strict validator would hold against a value."""
    if isinstance(ref := part.get("$ref"), str) and ref.startswith("#"):
        part["$ref"] = "#" + quote(ref[1:], safe="/$%~", errors="replace")
    if isinstance(part.get("pattern"), str):
        part["pattern"] = respelt(part["pattern"])
        if part.get("format") in ("time", "date-time"):
            del part["format"]  # zod has a pattern for a local time, which the format forbids
    return part


def respelt(pattern: str) -> str:
    return _PIECE.sub(lambda piece: _SPELLINGS.get(piece[0], piece[0]), pattern)


def usable(schema: dict[str, Any]) -> bool:
    return _validator(values.dumps(schema)) is not None


def problems(schema: dict[str, Any], value: Any) -> list[str]:
    """List how a value breaks a schema. The list is empty if that cannot be decided."""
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
