"""What a scenario's `returns` asks of a result: a whole value, or a part of one."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.support import values

_PART = "contains"


def asks_for_part(expected: Any) -> bool:
    """Say whether there is a `{contains: …}` anywhere in it."""
    if isinstance(expected, dict):
        return list(expected) == [_PART] or any(map(asks_for_part, expected.values()))
    return isinstance(expected, list) and any(map(asks_for_part, expected))


def meets(expected: Any, actual: Any) -> bool:
    """Say whether a result is the expected value, or contains the part that is asked for."""
    if values.fits(expected, actual):  # also a result that really has the key `contains`
        return True
    if not asks_for_part(expected):
        return False
    value = values.read(actual) if isinstance(actual, str) else actual
    if isinstance(expected, list):
        same_length = isinstance(value, list) and len(value) == len(expected)
        return same_length and all(map(meets, expected, value))
    if list(expected) == [_PART]:
        parts = expected[_PART] if isinstance(expected[_PART], list) else [expected[_PART]]
        return all(_has(actual, part) or _has(value, part) for part in parts)
    return isinstance(value, dict) and all(
        key in value and meets(each, value[key]) for key, each in expected.items()
    )


def example_of(expected: Any) -> Any:
    """Return a value that meets what is expected."""
    if isinstance(expected, list):
        return list(map(example_of, expected))
    if not isinstance(expected, dict):
        return expected
    if list(expected) != [_PART]:
        return {key: example_of(each) for key, each in expected.items()}
    part = example_of(expected[_PART])
    is_words = isinstance(part, list) and all(isinstance(each, str) for each in part)
    return " ".join(part) if is_words else part


def _has(value: Any, part: Any) -> bool:
    """Look for a part in a text, or anywhere inside a list or a mapping."""
    if isinstance(value, str) and isinstance(part, str):
        return values.folded(part) in values.folded(value)
    inside = value.values() if isinstance(value, dict) else values.as_list(value)
    return meets(part, value) or any(_has(item, part) for item in inside)
