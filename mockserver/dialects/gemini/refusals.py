"""What Gemini's rules are given, and the two ways in which the real API words a refusal."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from tooldrill.mockserver.dialects import rules
from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support import values

from . import proto
from .turns import Part, Turn, rounds_of, turns_of

STRUCT = "type.googleapis.com/google.protobuf.Struct"
_MESSAGES = "type.googleapis.com/google.ai.generativelanguage.v1beta"


class View(rules.View):
    @cached_property
    def fields(self) -> dict[str, Any]:
        return proto.fields(self.body)

    @cached_property
    def turns(self) -> list[Turn]:
        return turns_of(self.fields.get("contents"))

    @cached_property
    def parts(self) -> list[Part]:
        return [part for turn in self.turns for part in turn.parts]

    @cached_property
    def rounds(self) -> list[tuple[list[Part], list[Part]]]:
        return list(rounds_of(self.turns))


def listed(violations: Iterable[str]) -> Errors:
    """Word violations as the API's validator does: all in one error, each with its path."""
    message = "".join(f"* GenerateContentRequest.{violation}\n" for violation in violations)
    return [ApiError(message)] if message else []


def unparsed(complaints: Iterable[str]) -> Errors:
    """Word complaints as the API's parser does: all in one error, one on each line."""
    message = "\n".join(complaints)
    return [ApiError(message)] if message else []


def unknown_name(name: str, path: str, why: str = "Cannot find field.") -> str:
    at = f" at '{path}'" if path else ""
    return f'Invalid JSON payload received. Unknown name "{name}"{at}: {why}'


def not_repeating(name: str, path: str) -> str:
    return unknown_name(name, path, "Proto field is not repeating, cannot start list.")


def invalid_value(path: str, kind: str, value: Any) -> str:
    return f"Invalid value at '{path}' ({kind}), {values.clip(values.dumps(value), 500)}"


def message_type(name: str) -> str:
    return f"{_MESSAGES}.{name}"
