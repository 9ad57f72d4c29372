"""Calls for an audit that are taken from a scenario or a cassette."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from tooldrill.harness.files import convert, loading
from tooldrill.mockserver import scenario
from tooldrill.mockserver.scenario import BadReference, references
from tooldrill.mockserver.scenario.results import asks_for_part
from tooldrill.mockserver.scenario.script import UNSET, CallSpec, Scenario
from tooldrill.mockserver.support.errors import UsageError

from .calls import Choice


def with_examples(choice: Choice, path: str | os.PathLike[str]) -> tuple[Choice, str | None]:
    """Add a file's good calls and side answers to the choice. Also returns the file's prompt."""
    file = loading.load(os.fspath(path))
    found = [file] if isinstance(file, Scenario) else convert.scenarios(file)
    calls = []
    results: dict[str, Any] = {}
    for call in (call for each in found for step in each.steps for call in step.calls):
        if call.raw_args is None and not call.fault:
            calls.append(CallSpec(call.name, _literal(call.args, results)))
        is_value = call.returns is not UNSET and not asks_for_part(call.returns)
        if is_value and not references.names(call.returns):
            results[call.name] = results[call.label or call.name] = scenario.fill(call.returns, {})
    if not calls:
        raise UsageError(f"{file.name} has no call to take")
    answers = [each.otherwise for each in found if each.otherwise is not None]
    answer_tool = choice.answer_tool or found[0].answer_tool
    return replace(choice, examples=calls, answers=answers, answer_tool=answer_tool), found[
        0
    ].prompt


def _literal(args: Any, results: dict[str, Any]) -> Any:
    """Fill in the references in arguments, and leave out those that need an unknown result."""
    if not isinstance(args, dict):
        return _literal({"": args}, results).get("", {})
    known = {}
    for key, value in args.items():
        try:
            known[key] = scenario.fill(value, results)
        except BadReference:
            continue
    return known
