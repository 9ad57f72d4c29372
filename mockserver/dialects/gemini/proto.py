"""Reading protobuf's JSON, which has several spellings for everything."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

_CAPITAL = re.compile(r"(?<=[a-z])[A-Z]")


@lru_cache(maxsize=1024)
def _snake_case(name: str) -> str:
    return _CAPITAL.sub(lambda found: f"_{found[0].lower()}", name)


def fields(message: Any) -> dict[str, Any]:
    """Return a message's fields under their names in snake_case, less those that are null."""
    if not isinstance(message, dict):
        return {}
    return {_snake_case(name): value for name, value in message.items() if value is not None}


def repeated(value: Any) -> list[Any]:
    """Return a repeated field as a list. Clients may send a single value in its place."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def enum(value: Any) -> str:
    return value.upper() if isinstance(value, str) else ""
