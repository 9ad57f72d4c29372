"""The rules of one API, in the order in which the real one applies them: shape before sense."""

from __future__ import annotations

import marshal
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

from tooldrill.mockserver.dialects.openai.compatible import COMPATIBLE, LACKED_BY_ALL
from tooldrill.mockserver.dialects.rules import Context, Rule, Violation, breaches
from tooldrill.mockserver.model import ApiError, Request

from . import by_server, context_limit, described, options, tool_schemas, whole_request
from .rule import Declared
from .view import HISTORY, View

_CACHED, _CACHED_BYTES = 64, 2**18


def _rules_in(api: str, *modules: ModuleType) -> list[Rule]:
    declared = (value for module in modules for value in vars(module).values())
    return [d.rule for d in declared if isinstance(d, Declared) and d.api in (api, "both")]


class RuleBook:
    def __init__(
        self, api: str, of_shape: ModuleType, of_sense: ModuleType, of_servers: Sequence[Rule] = ()
    ) -> None:
        """The modules hold the API's own rules about the history."""
        self._of_options = _rules_in(api, options, tool_schemas)
        self._of_shape = _rules_in(api, of_shape)
        self._described = _rules_in(api, described)
        self._of_sense = _rules_in(api, of_sense, whole_request, context_limit)
        self.rules = [*self._of_options, *self._of_shape, *self._described, *self._of_sense]
        self._of_servers = of_servers
        self.rules += of_servers
        self._known: dict[bytes, tuple[list[Violation], list[ApiError]]] = {}

    def check(self, request: Request, context: Context) -> list[Violation]:
        if (row := COMPATIBLE.get(request.provider)) is None:
            return self._check(View(request, context))
        off = {*context.off, *LACKED_BY_ALL, *row.lacks}
        view = View(request, replace(context, off=off))
        found = (each for each in self._check(view) if each.rule.name not in off)
        added = breaches(self._of_servers, view)
        return [*by_server.inherited(row, request, found), *by_server.own(row, request, added)]

    def _check(self, view: View) -> list[Violation]:
        in_history = described.in_history(view)  # first: later requests rely on its being done
        found, misshapen = self._check_options(view)
        found = found + breaches(self._of_shape, view)
        if misshapen := misshapen + in_history:
            others = [*self._of_options, *self._of_shape]
            view.memo["described"] = described.unclaimed(misshapen, view, others)
            found += breaches(self._described, view)
        return found + breaches(self._of_sense, view)

    def _check_options(self, view: View) -> tuple[list[Violation], list[ApiError]]:
        """Check tools and options once, since an app sends the same ones again and again."""
        request = view.request
        rest = {
            key: value is not None if key in HISTORY else value
            for key, value in request.body.items()
        }
        parsed = request.model, list(request.tools), request.history_known, dict(request.kept)
        try:
            key = marshal.dumps((rest, parsed), 2)
        except ValueError as error:  # later Pythons parse deeper than they marshal
            raise RecursionError from error
        if (found := self._known.get(key)) is None:
            found = breaches(self._of_options, view), described.in_options(view)
            if len(self._known) >= _CACHED:
                self._known.clear()
            if len(key) < _CACHED_BYTES:
                self._known[key] = found
        return found
