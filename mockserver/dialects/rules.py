"""What a rule is: one thing that a real API refuses, or may refuse."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

from tooldrill.mockserver.model import ApiError, Request

Errors = Iterable[ApiError]
_State = TypeVar("_State")


class Memory:
    """What dialects remember between the requests of one session."""

    def __init__(self, *, partial: bool = False) -> None:
        self.partial = partial  # another server answers, and may know more than we saw
        self._states: dict[object, Any] = {}

    def of(self, make: Callable[[bool], _State]) -> _State:
        """Return this session's instance of a kind of state, and make it on first use."""
        if make not in self._states:
            self._states[make] = make(self.partial)
        state: _State = self._states[make]
        return state


@dataclass(frozen=True, slots=True)
class Context:
    """What a rule may know besides the request."""

    memory: Memory
    limit: int | None = None  # on the request's tokens
    off: Collection[str] = ()  # the rules that the app's provider does not have


class View:
    """What a rule's test is given. A dialect may sort the request further, in a subclass."""

    def __init__(self, request: Request, context: Context) -> None:
        self.request, self.body, self.context = request, request.body, context
        self.memo: dict[str, Any] = {}  # for a scan that several rules share


@dataclass(frozen=True, slots=True)
class Rule:
    """Its check is `protocol.<name>`."""

    name: str
    summary: str
    hint: str  # what to change in the app
    test: Callable[[Any], Errors]  # given its dialect's view
    refuses: bool = True  # false where nobody knows for sure: accept, and warn


def rule(
    summary: str, hint: str, *, refuses: bool = True
) -> Callable[[Callable[[Any], Errors]], Rule]:
    """Make a function a rule, under its own name. One bug has one name on every provider."""
    return lambda test: Rule(test.__name__, summary, hint, test, refuses)


def declared_in(*modules: ModuleType) -> list[Rule]:
    """Collect the modules' rules. They are applied in the order in which they are written."""
    return [each for module in modules for each in vars(module).values() if isinstance(each, Rule)]


@dataclass(frozen=True, slots=True)
class Violation:
    rule: Rule
    error: ApiError


def breaches(rules: Iterable[Rule], view: View) -> list[Violation]:
    """Return the first breach of each rule."""
    found = []
    for rule in rules:
        for error in rule.test(view):
            found.append(Violation(rule, error))
            break
    return found
