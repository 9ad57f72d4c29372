"""What a rule is."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ..model import ApiError, Request

if TYPE_CHECKING:
    from ..dialects import Store


@dataclass(frozen=True, slots=True)
class Context:
    """What a rule may know besides the request."""

    store: Store
    context_limit: int | None = None


@dataclass(frozen=True, slots=True)
class Rule:
    """One thing that the real API refuses, or may refuse. Its check is `protocol.<name>`."""

    name: str
    summary: str
    hint: str  # what to change in the app
    api: Literal["chat", "responses", "both"]
    test: Callable[[Request, Context], Iterable[ApiError]]
    refuses: bool = True  # false where nobody knows for sure: accept, and warn


@dataclass(frozen=True, slots=True)
class Violation:
    rule: Rule
    error: ApiError
