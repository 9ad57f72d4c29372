"""The rules of one API, in the order in which the real one applies them: shape before sense."""

from __future__ import annotations

import marshal
from types import ModuleType

from tooldrill.mockserver.dialects.rules import Context, Rule, Violation, breaches
from tooldrill.mockserver.model import Request

from . import context_limit, options, tool_schemas
from .rule import Declared
from .view import View

_HISTORY = ("messages", "input", "previous_response_id", "instructions")
_CACHED, _CACHED_BYTES = 64, 2**18


def _rules_in(api: str, *modules: ModuleType) -> list[Rule]:
    declared = (value for module in modules for value in vars(module).values())
    return [d.rule for d in declared if isinstance(d, Declared) and d.api in (api, "both")]


class RuleBook:
    def __init__(self, api: str, *of_history: ModuleType) -> None:
        self._of_options = _rules_in(api, options, tool_schemas)
        self._of_history = _rules_in(api, *of_history, context_limit)
        self.rules = [*self._of_options, *self._of_history]
        self._known: dict[bytes, list[Violation]] = {}

    def check(self, request: Request, context: Context) -> list[Violation]:
        view = View(request, context)
        # An app sends the same tools and options again and again, so those are checked once.
        rest = {key: key in _HISTORY or value for key, value in request.body.items()}
        parsed = request.model, list(request.tools), request.history_known
        try:
            key = marshal.dumps((rest, parsed), 2)
        except ValueError as error:  # later Pythons parse deeper than they marshal
            raise RecursionError from error
        if (found := self._known.get(key)) is None:
            found = breaches(self._of_options, view)
            if len(self._known) >= _CACHED:
                self._known.clear()
            if len(key) < _CACHED_BYTES:
                self._known[key] = found
        return found + breaches(self._of_history, view)
