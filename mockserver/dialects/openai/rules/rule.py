"""Declaring one of OpenAI's rules, and wording its errors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from tooldrill.mockserver.dialects.rules import Errors, Rule
from tooldrill.mockserver.model import ApiError

from .view import View

_Test = Callable[[View], Errors]


@dataclass(frozen=True, slots=True)
class Declared:
    api: Literal["chat", "responses", "both"]
    rule: Rule


def rule(
    api: Literal["chat", "responses", "both"], summary: str, hint: str, *, refuses: bool = True
) -> Callable[[_Test], Declared]:
    """Make a function a rule, under its own name."""
    return lambda test: Declared(api, Rule(test.__name__, summary, hint, test, refuses))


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
