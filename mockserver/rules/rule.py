"""What a rule is, and the table that they all join."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ..model import ApiError
from .view import View

Errors = Iterable[ApiError]
_Test = Callable[[View], Errors]


@dataclass(frozen=True, slots=True)
class Rule:
    """One thing that the real API refuses, or may refuse. Its check is `protocol.<name>`."""

    name: str
    summary: str
    hint: str  # what to change in the app
    api: Literal["chat", "responses", "both"]
    test: _Test
    refuses: bool = True  # false where nobody knows for sure: accept, and warn


@dataclass(frozen=True, slots=True)
class Violation:
    rule: Rule
    error: ApiError


RULES: dict[str, Rule] = {}


def rule(
    api: Literal["chat", "responses", "both"], summary: str, hint: str, *, refuses: bool = True
) -> Callable[[_Test], _Test]:
    """Add a function to the table, under its own name."""

    def add(test: _Test) -> _Test:
        RULES[test.__name__] = Rule(test.__name__, summary, hint, api, test, refuses)
        return test

    return add


# The real API words its errors about shape alike, whatever the field.

_KINDS = {
    dict: "an object",
    list: "an array",
    str: "a string",
    int: "an integer",
    float: "a decimal number",
    bool: "a boolean",
}


def missing(param: str) -> ApiError:
    return ApiError(f"Missing required parameter: '{param}'.", param, "missing_required_parameter")


def wrong_type(param: str, expected: str, value: Any) -> ApiError:
    got = _KINDS.get(type(value), "null")
    message = f"Invalid type for '{param}': expected {expected}, but got {got} instead."
    return ApiError(message, param, "invalid_type")


def empty(param: str, kind: Literal["array", "string"]) -> ApiError:
    article = "an" if kind == "array" else "a"
    message = (
        f"Invalid '{param}': empty {kind}. Expected {article} {kind} with minimum length 1, "
        f"but got an empty {kind} instead."
    )
    return ApiError(message, param, f"empty_{kind}")


def too_long(param: str, limit: int, value: str | list[Any]) -> ApiError:
    kind, article = ("string", "a") if isinstance(value, str) else ("array", "an")
    message = (
        f"Invalid '{param}': {kind} too long. Expected {article} {kind} with maximum length "
        f"{limit}, but got {article} {kind} with length {len(value)} instead."
    )
    return ApiError(message, param, f"{kind}_above_max_length")


def bad_name(param: str) -> ApiError:
    message = (
        f"Invalid '{param}': string does not match pattern. Expected a string that matches the "
        "pattern '^[a-zA-Z0-9_-]+$'."
    )
    return ApiError(message, param, "invalid_value")


def unknown(param: str) -> ApiError:
    return ApiError(f"Unknown parameter: '{param}'.", param, "unknown_parameter")
