"""Hypothesis strategies for tool arguments and whole conversations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from hypothesis import assume
from hypothesis import strategies as st

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects import FAULTS, at_provider
from tooldrill.mockserver.faults import NEUTRAL, CannotApply, apply_fault, flaw_of
from tooldrill.mockserver.model import Call, Reply, Request, Tool
from tooldrill.mockserver.scenario import FaultSpec, Scenario, Step
from tooldrill.mockserver.schema import pattern_tree, samples, validation
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import UsageError, nearest
from tooldrill.mockserver.support.values import as_dict

from .builder import ANSWER
from .calls import CallMaker, Choice
from .questions import PLAIN_ANSWER

_Schema = dict[str, Any]
_Option = TypeVar("_Option")
_DEPTH = 4  # below it nothing is drawn, so that a recursive schema ends
# With one of these, most values that are drawn freely would be invalid.
_NARROW = {"multipleOf", "format", "contentEncoding", "contentMediaType"}


def _declared(spec: Mapping[str, Any]) -> _Schema:
    return as_dict(spec.get("parameters") or spec.get("input_schema"))


def _schema_of(tool: Mapping[str, Any]) -> _Schema:
    spec = as_dict(tool.get("function")) or dict(tool)
    is_definition = "name" in spec and "properties" not in spec
    schema = _declared(spec) or {"type": "object"} if is_definition else spec
    try:
        samples.sample(schema, 0)
    except samples.CannotSample as reason:
        raise UsageError(f"cannot make arguments for this tool: {reason}") from None
    return schema


def _offering(tools: Iterable[Tool]) -> Request:
    """Make a typical request, for a script that is written before the app has asked."""
    dialect, by_name = dialects.DEFAULT, {tool.name: tool for tool in tools}
    return Request(dialect.name, dialect.forms[0], {}, tools=by_name, stream=True)


def arguments(tool: Mapping[str, Any]) -> st.SearchStrategy[Any]:
    """Draw valid arguments, for a JSON Schema or for a tool's definition in any API's form.

    They range over all that the schema allows, so stub a tool that could do harm with them.
    """
    schema = _schema_of(tool)

    @st.composite
    def valid(draw: st.DrawFn) -> Any:
        with suppress(*samples.FAILURES):
            value = _DrawingSampler(schema, draw).whole()
            if not validation.problems(schema, value):
                return value
        return samples.sample(schema, 0)

    return valid()


class _DrawingSampler(samples.Sampler):
    """Leaves each choice to Hypothesis, which can then shrink it."""

    def __init__(self, schema: _Schema, draw: st.DrawFn) -> None:
        super().__init__(schema, 0)
        self._draw = draw

    def choose(self, options: Sequence[_Option], usual: _Option, depth: int) -> _Option:
        return self._draw(st.sampled_from(options)) if depth <= _DEPTH else usual

    def scalar(self, kind: str, schema: _Schema, name: str, depth: int) -> Any:
        if not _NARROW & schema.keys() and (strategy := _scalars(kind, schema)) is not None:
            # One invalid part must not cost the whole value its variety.
            if not validation.problems(schema, value := self._draw(strategy)):
                return value
        numbered = samples.Sampler(self._root, self._draw(st.integers(0, 999)))
        return numbered.scalar(kind, schema, name, depth)


def _scalars(kind: str, schema: _Schema) -> st.SearchStrategy[Any] | None:
    if kind in ("integer", "number"):
        lows, highs = samples.bounds(schema)
        low, high = max(lows)[0] if lows else None, min(highs)[0] if highs else None
        if kind == "number":
            return st.floats(low, high, allow_nan=False, allow_infinity=False)
        return st.integers(*(None if bound is None else int(bound) for bound in (low, high)))
    if kind != "string":
        return st.booleans() if kind == "boolean" else None
    if "pattern" not in schema:
        return st.text(min_size=schema.get("minLength", 0), max_size=schema.get("maxLength"))
    pattern = pattern_tree.in_python(schema["pattern"])
    if re.search(r"\(\?<?[=!]|\\[bB]", pattern):
        return None  # Hypothesis meets these only by throwing most of its draws away
    try:
        return st.from_regex(re.compile(pattern, re.ASCII))
    except (re.error, ValueError):
        return None


def malformed_arguments(tool: Mapping[str, Any]) -> st.SearchStrategy[str]:
    """Draw strings for `raw_args`: valid arguments with one fault of syntax or of meaning."""
    request = _offering([Tool("tool", _schema_of(tool))])
    faults = [f for f in NEUTRAL if f.group in ("syntax", "schema")]

    @st.composite
    def malformed(draw: st.DrawFn) -> str:
        reply = Reply(calls=[Call("", "tool", values.dumps(draw(arguments(tool))))])
        try:
            (call,) = apply_fault(draw(st.sampled_from(faults)), request, reply, 0).calls
        except CannotApply:
            (call,) = apply_fault(FAULTS["truncated_json"], request, reply, 0).calls
        assume(flaw_of(call, request))
        return call.arguments

    return malformed()


def conversations(
    tools: Sequence[Mapping[str, Any]], *, max_rounds: int = 4, faults: Iterable[str] | None = None
) -> st.SearchStrategy[Scenario]:
    """Draw scenarios for `drill.play`: rounds of harmless calls to these tools, then an answer.

    `tools` are definitions as the app sends them. `faults` names those that may be injected: by
    default the audit's usual ones that an app can get past, and with `()` none.
    """
    specs = [as_dict(tool.get("function")) or tool for tool in tools]
    request = _offering(
        Tool(name, _declared(spec) or None, strict=spec.get("strict") is True)
        for spec in specs
        if (name := values.as_str(spec.get("name")))
    )
    return conversations_with(request, Choice(all_tools=True), None, max_rounds, faults)


def conversations_with(
    request: Request,
    choice: Choice,
    only: Sequence[str] | None,
    max_rounds: int,
    faults: Iterable[str] | None,
) -> st.SearchStrategy[Scenario]:
    names = _recoverable_faults(request.provider) if faults is None else list(faults)
    for name in names:
        if name not in FAULTS:
            raise UsageError(f"there is no fault {name!r}. {nearest(name, FAULTS)}")
    try:
        CallMaker(request, choice, only).call()
    except CannotApply as reason:
        raise UsageError(str(reason)) from None

    @st.composite
    def scenarios(draw: st.DrawFn) -> Scenario:
        maker = CallMaker(request, choice, only)
        opening = tuple(maker.opening())
        steps = [Step(calls=opening)] if opening else []
        for _ in range(draw(st.integers(1, max(1, max_rounds - len(steps))))):
            most = 4 if request.parallel else 1
            chosen = draw(st.lists(st.sampled_from(maker.tools), min_size=1, max_size=most))
            calls, fault = [maker.call(tool) for tool in chosen], None
            if names and (name := draw(st.none() | st.sampled_from(names))):
                try:
                    faulty = maker.for_fault(name)
                    calls, fault = [*faulty, *calls[len(faulty) :]], FaultSpec(name)
                except CannotApply:
                    pass
            steps.append(Step(calls=tuple(calls), fault=fault))
        return Scenario((*steps, ANSWER), otherwise=PLAIN_ANSWER, generated=True)

    return scenarios()


def _recoverable_faults(provider: str) -> list[str]:
    return [
        name
        for name, fault in FAULTS.items()
        if at_provider(fault, provider).default
        and fault.retryable
        and fault.effect not in ("endless", "no_answer")
        and not fault.on_answer
    ]
