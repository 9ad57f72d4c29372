"""Results and arguments as values, whatever way the app wrote them."""

from __future__ import annotations

import ast
import json
import unicodedata
import warnings
from typing import Any

import jiter

from . import redact

# Python's parser is slow and deep on large input, and no repr of a result needs more.
_LITERAL_CHARS = 1_000_000
_SECRET_CHARS = 8192  # no secret is longer
SCALAR = str | int | float | None
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


def dumps(value: Any) -> str:
    """Write compact JSON, as the model does."""
    return _ENCODER.encode(value)


class Irregular(dict[str, Any]):
    """A JSON object that only a lenient parser accepts. It may hold a lone surrogate."""


def text_or_json(value: Any) -> str:
    """Return a text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dumps(value)


def loads(body: bytes) -> Any:
    """Parse JSON. jiter is twice as fast, but refuses the lone surrogates that clients send."""
    try:
        return jiter.from_json(body)
    except ValueError:
        value = json.loads(body)
        return Irregular(value) if isinstance(value, dict) else value


def encode(text: str) -> bytes:
    """Encode JSON text as UTF-8. A lone surrogate becomes its JSON escape."""
    return text.encode("utf-8", "backslashreplace")


# A request may hold any type in any field. These read a wrong one as empty.
def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_str(value: Any) -> str:
    return value if isinstance(value, str) else ""


def dicts(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def read(text: str) -> Any:
    """Read a result as JSON, else as a Python literal, else as text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    bare = text.strip()
    if len(bare) > _LITERAL_CHARS or not (
        bare.startswith(("{", "[", "(", "'")) or bare in ("None", "True", "False")
    ):
        return text
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes in the app's text
            return json.loads(json.dumps(ast.literal_eval(bare)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def fits(expected: Any, actual: Any) -> bool:
    """Say whether `actual` equals `expected`. A mapping may have further keys."""
    if isinstance(actual, str) and not isinstance(expected, str):
        actual = read(actual)
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            key in actual and fits(value, actual[key]) for key, value in expected.items()
        )
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(expected)
            and all(map(fits, expected, actual))
        )
    if not isinstance(expected, SCALAR) or not isinstance(actual, SCALAR):
        return False  # and `==` may raise, as it does for an array
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


def says(expected: Any, text: str) -> bool:
    """Say whether a result's text gives the expected value, bare or quoted."""
    if isinstance(expected, str) and expected.strip() == text.strip():
        return True
    return fits(expected, read(text))


def folded(text: str) -> str:
    """Normalise a text, so that texts which look the same are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def clip(text: str, width: int = 80) -> str:
    """Shorten a text to one line of `width` characters. Secrets are removed before the cut."""
    if len(text) > width and (redactor := redact.IN_USE.get()):
        text = redactor.text(text[: width * 4 + _SECRET_CHARS])
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def loaded(body: bytes) -> dict[str, Any]:
    """Return the JSON object in a body, or an empty one."""
    try:
        return as_dict(loads(body))
    except (ValueError, RecursionError):
        return {}
