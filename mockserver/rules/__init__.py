"""The requests that the real API refuses, in its own words."""

from __future__ import annotations

from ..model import Request

# Importing fills the table, in this order: the real API looks at shape before it looks at sense.
from . import messages, options, tool_schemas, items, pairing  # noqa: F401  # isort: skip
from .rule import RULES, Rule, Violation
from .view import Context, View

__all__ = ["RULES", "Context", "Rule", "Violation", "check"]

_FOR = {api: [r for r in RULES.values() if r.api in (api, "both")] for api in ("chat", "responses")}


def check(request: Request, context: Context) -> list[Violation]:
    """The first breach of each rule."""
    view, found = View(request, context), []
    for rule in _FOR[request.api]:
        for error in rule.test(view):
            found.append(Violation(rule, error))
            break
    return found
