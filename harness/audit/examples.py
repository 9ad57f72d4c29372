"""Calls for an audit that are taken from a scenario or a cassette."""

from __future__ import annotations

import os
from typing import Any

from tooldrill.harness.files import convert, loading
from tooldrill.mockserver import scenario
from tooldrill.mockserver.scenario import BadReference, references
from tooldrill.mockserver.scenario.script import UNSET, CallSpec, Scenario
from tooldrill.mockserver.support.errors import UsageError


def read_examples(path: str | os.PathLike[str]) -> tuple[list[CallSpec], str | None]:
    """A scenario's or a cassette's good calls, and its prompt."""
    file = loading.load(os.fspath(path))
    found = [file] if isinstance(file, Scenario) else convert.scenarios(file)
    calls = []
    results: dict[str, Any] = {}
    for call in (call for each in found for step in each.steps for call in step.calls):
        if call.raw_args is None and not call.fault:
            calls.append(CallSpec(call.name, _literal(call.args, results)))
        if call.returns is not UNSET and not references.names(call.returns):
            results[call.name] = results[call.label or call.name] = scenario.fill(call.returns, {})
    if not calls:
        raise UsageError(f"{file.name} has no call to take")
    return calls, found[0].prompt


def _literal(args: Any, results: dict[str, Any]) -> Any:
    """Arguments that stand by themselves. Those that need an unknown result are left out."""
    if not isinstance(args, dict):
        return _literal({"": args}, results).get("", {})
    known = {}
    for key, value in args.items():
        try:
            known[key] = scenario.fill(value, results)
        except BadReference:
            continue
    return known
