"""Matchers: what `when` and `expect` ask of a request."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from typing import Any

from tooldrill.mockserver.model import Request
from tooldrill.mockserver.support import values


@dataclass(frozen=True, slots=True)
class Matcher:
    """Every entry that is not None must hold."""

    model: str | None = None
    system: str | None = None
    user: str | None = None
    tools: tuple[str, ...] | None = None
    format: str | None = None

    @property
    def entries(self) -> dict[str, Any]:
        """The entries that are set, as a file has them."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return {k: list(v) if k == "tools" else v for k, v in given.items() if v is not None}

    def __str__(self) -> str:
        shown = (f"{key}: {values.clip(values.dumps(v), 60)}" for key, v in self.entries.items())
        return "{" + ", ".join(shown) + "}"

    def failures(self, request: Request) -> dict[str, str]:
        """Map each entry that does not hold to what the request has instead."""
        failed = {}
        if self.model is not None and not _is_model(request.model, self.model):
            failed["model"] = f"the model is {request.model!r}"
        if self.system is not None:
            system = "\n".join(m.text for m in request.messages if m.role == "system")
            if not _contains(system, self.system):
                failed["system"] = _quoted("system prompt", system)
        if self.user is not None:
            user = next((m.text for m in reversed(request.messages) if m.role == "user"), "")
            if not _contains(user, self.user):
                failed["user"] = _quoted("last user message", user)
        if self.tools is not None:
            if not (request.tools.keys() >= set(self.tools) if self.tools else not request.tools):
                offered = values.clip(", ".join(request.tools), 200)
                failed["tools"] = f"the request offers {offered or 'no tools'}"
        if self.format is not None and self.format != request.output_name:
            failed["format"] = _quoted("name of a structured output", request.output_name)
        return failed

    def explain(self, request: Request) -> str:
        failures = self.failures(request).items()
        return "; ".join(f"`{key}` fails, since {instead}" for key, instead in failures)

    def distance(self, request: Request) -> tuple[int, int]:
        """Rank a near miss. Fewer failing entries come first, and then more entries in all."""
        return len(self.failures(request)), -len(self.entries)


def nearest_miss(matchers: Iterable[Matcher], request: Request) -> str:
    """Describe the matcher that came closest to taking a request, if any failed."""
    failing = [matcher for matcher in matchers if matcher.failures(request)]
    if not failing:
        return ""
    matcher = min(failing, key=lambda each: each.distance(request))
    return f"The nearest `when` is {matcher}: {matcher.explain(request)}."


def _is_model(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)  # a name may hold brackets


def _contains(text: str, part: str) -> bool:
    return values.folded(part).casefold() in values.folded(text).casefold()


def _quoted(what: str, text: str) -> str:
    return f"the {what} is {values.clip(text, 120)!r}" if text else f"the request has no {what}"
