"""The requests that the real API refuses, in its own words."""

from __future__ import annotations

import marshal
from collections.abc import Iterable

from ..model import Request

# Importing fills the table, in this order: the real API looks at shape before it looks at sense.
from . import options, tool_schemas, messages, items, pairing  # noqa: F401  # isort: skip
from .rule import RULES, Rule, Violation
from .view import Context, View

__all__ = ["RULES", "Context", "Rule", "Violation", "check"]

_HISTORY = ("messages", "input", "previous_response_id", "instructions")
_CACHED, _CACHED_BYTES = 64, 2**18
_known: dict[bytes, list[Violation]] = {}


def _rules(api: str, *, of_history: bool) -> list[Rule]:
    settled = (options.__name__, tool_schemas.__name__)
    ours = (rule for rule in RULES.values() if rule.api in (api, "both"))
    return [rule for rule in ours if (rule.test.__module__ not in settled) == of_history]


_TABLES = {
    api: (_rules(api, of_history=False), _rules(api, of_history=True))
    for api in ("chat", "responses")
}


def check(request: Request, context: Context) -> list[Violation]:
    """The first breach of each rule."""
    view, (of_options, of_history) = View(request, context), _TABLES[request.api]
    # An app sends the same tools and options again and again, so those are checked once.
    rest = {key: key in _HISTORY or value for key, value in request.body.items()}
    parsed = request.api, request.model, list(request.tools), request.history_known
    try:
        key = marshal.dumps((rest, parsed), 2)
    except ValueError as error:  # later Pythons parse deeper than they marshal
        raise RecursionError from error
    if (found := _known.get(key)) is None:
        found = _breaches(of_options, view)
        if len(_known) >= _CACHED:
            _known.clear()
        if len(key) < _CACHED_BYTES:
            _known[key] = found
    return [v for v in found + _breaches(of_history, view) if v.rule.name not in context.off]


def _breaches(rules: Iterable[Rule], view: View) -> list[Violation]:
    found = []
    for rule in rules:
        for error in rule.test(view):
            found.append(Violation(rule, error))
            break
    return found
