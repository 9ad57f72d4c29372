"""Hypothesis strategies for tool arguments and whole conversations."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hypothesis import assume
from hypothesis import strategies as st

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects import FAULTS, at_provider
from tooldrill.mockserver.faults import NEUTRAL, CannotApply, flaw_of, strike
from tooldrill.mockserver.model import Call, Reply, Request, Tool
from tooldrill.mockserver.scenario import FaultSpec, Scenario, Step
from tooldrill.mockserver.schema import patterns, samples, validation
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import UsageError, nearest
from tooldrill.mockserver.support.values import as_dict, as_list

from .calls import CallMaker, Choice
from .questions import PLAIN_ANSWER
from .stage import ANSWER

_Schema = dict[str, Any]
_DEPTH = 4
# With one of these, most values that are drawn freely would be invalid.
_NARROW = {"multipleOf", "format", "contentEncoding", "contentMediaType", "contains"}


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
    """A request such as most apps send, for a script that is written before the app has asked."""
    dialect, by_name = dialects.DEFAULT, {tool.name: tool for tool in tools}
    return Request(dialect.name, dialect.forms[0], {}, tools=by_name, stream=True)


def arguments(tool: Mapping[str, Any]) -> st.SearchStrategy[Any]:
    """Valid arguments, for a JSON Schema or for a tool's definition in any dialect.

    They range over all that the schema allows, so stub a tool that could do harm with them.
    """
    schema = _schema_of(tool)
    return _values(schema, schema, 0).map(
        lambda value: samples.sample(schema, 0) if validation.problems(schema, value) else value
    )


def _values(schema: Any, root: _Schema, depth: int) -> st.SearchStrategy[Any]:
    schema = samples.resolved(schema, root)
    if depth > 2 * _DEPTH:
        return st.none()
    if "const" in schema or schema.get("enum"):
        return st.sampled_from(schema.get("enum") or [schema["const"]])
    if options := schema.pop("anyOf", None) or schema.pop("oneOf", None):
        merged = [samples.merge(schema, as_dict(option)) for option in options]
        return st.sampled_from(merged).flatmap(lambda option: _values(option, root, depth + 1))
    kinds = st.sampled_from(samples.kinds_of(schema))
    return kinds.flatmap(lambda kind: _of_kind(kind, schema, root, depth))


def _of_kind(kind: str, schema: _Schema, root: _Schema, depth: int) -> st.SearchStrategy[Any]:
    def inner(child: Any) -> st.SearchStrategy[Any]:
        return _values(child, root, depth + 1)

    made_up = st.integers(0, 999).map(lambda n: samples.part({**schema, "type": kind}, root, n))
    if kind == "null" or _NARROW & schema.keys():
        return made_up
    if kind == "object":
        declared, required = as_dict(schema.get("properties")), as_list(schema.get("required"))
        if not declared or "minProperties" in schema:
            return made_up
        optional = {
            k: inner(v) for k, v in declared.items() if k not in required and depth < _DEPTH
        }
        return st.fixed_dictionaries(
            {k: inner(declared.get(k)) for k in required}, optional=optional
        )
    if kind == "array" and (first := schema.get("prefixItems") or as_list(schema.get("items"))):
        return st.tuples(*map(inner, first)).map(list)
    if kind == "array":
        least = schema.get("minItems", 0)
        most = min(schema.get("maxItems", math.inf), least + (3 if depth < _DEPTH else 0))
        if not most:
            return st.builds(list)
        lists = st.lists(inner(schema.get("items")), min_size=least, max_size=most)
        return _or_else(lists, {"uniqueItems": schema.get("uniqueItems") is True}, made_up)
    if kind in ("integer", "number"):
        lows, highs = samples.bounds(schema)
        low, high = max(lows)[0] if lows else None, min(highs)[0] if highs else None
        if kind == "integer":
            least, most = (None if v is None else int(v) for v in (low, high))
            return _or_else(st.integers(least, most), schema, made_up)
        return _or_else(
            st.floats(low, high, allow_nan=False, allow_infinity=False), schema, made_up
        )
    if kind == "boolean":
        return st.booleans()
    if "pattern" in schema:
        return _matching(schema, made_up)
    return st.text(min_size=schema.get("minLength", 0), max_size=schema.get("maxLength"))


def _matching(schema: _Schema, made_up: st.SearchStrategy[Any]) -> st.SearchStrategy[Any]:
    pattern = patterns.in_python(schema["pattern"])
    if re.search(r"\(\?<?[=!]|\\[bB]", pattern):
        return made_up  # Hypothesis meets these only by throwing most of its draws away
    try:
        drawn = st.from_regex(re.compile(pattern, re.ASCII))
    except (re.error, ValueError):
        return made_up
    return _or_else(drawn, schema, made_up)


def _or_else(
    drawn: st.SearchStrategy[Any], schema: _Schema, made_up: st.SearchStrategy[Any]
) -> st.SearchStrategy[Any]:
    """One invalid part must not cost the whole value its variety."""
    return drawn.flatmap(lambda v: made_up if validation.problems(schema, v) else st.just(v))


def malformed_arguments(tool: Mapping[str, Any]) -> st.SearchStrategy[str]:
    """Strings for `raw_args`: valid arguments with one fault of syntax or of meaning."""
    request = _offering([Tool("tool", _schema_of(tool))])
    faults = [f for f in NEUTRAL if f.group in ("syntax", "schema")]

    @st.composite
    def spoiled(draw: st.DrawFn) -> str:
        reply = Reply(calls=[Call("", "tool", values.dumps(draw(arguments(tool))))])
        try:
            (call,) = strike(draw(st.sampled_from(faults)), request, reply, 0).calls
        except CannotApply:
            (call,) = strike(FAULTS["truncated_json"], request, reply, 0).calls
        assume(flaw_of(call, request))
        return call.arguments

    return spoiled()


def conversations(
    tools: Sequence[Mapping[str, Any]], *, max_rounds: int = 4, faults: Iterable[str] | None = None
) -> st.SearchStrategy[Scenario]:
    """Scenarios for `drill.play`: rounds of harmless calls to these tools, and then an answer.

    `tools` are definitions as the app sends them. `faults` names those that may strike: by default
    the audit's usual ones that an app can get past, and with `()` none.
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
    names = _passing_faults(request.provider) if faults is None else list(faults)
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
                    struck = maker.struck(name)
                    calls, fault = [*struck, *calls[len(struck) :]], FaultSpec(name)
                except CannotApply:
                    pass
            steps.append(Step(calls=tuple(calls), fault=fault))
        return Scenario((*steps, ANSWER), otherwise=PLAIN_ANSWER, generated=True)

    return scenarios()


def _passing_faults(provider: str) -> list[str]:
    return [
        name
        for name, fault in FAULTS.items()
        if at_provider(fault, provider).default
        and fault.retryable
        and fault.effect not in ("endless", "no_answer")
        and not fault.on_answer
    ]
