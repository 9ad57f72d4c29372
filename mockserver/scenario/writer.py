"""A scenario as the text of its file."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tooldrill.mockserver.support import yamlfile
from tooldrill.mockserver.support.errors import UsageError

from .references import map_strings
from .script import KILL_SIGNALS, UNSET, CallSpec, FaultSpec, Scenario, Step
from .steps import describe


def dump(scenario: Scenario, clean: Callable[[str], str] = str) -> str:
    top = _given(
        prompt=scenario.prompt,
        stdin=scenario.stdin,
        dialect=scenario.dialect,
        allow=list(scenario.allow) or None,
        otherwise=scenario.otherwise,
        answer_tool=scenario.answer_tool,
        context_limit=scenario.context_limit,
        rules_off=list(scenario.rules_off) or None,
        routes=dict(scenario.routes) or None,
    )
    others = _given(others=list(map(_script, scenario.others)) or None)
    return yamlfile.dump(map_strings(top | _script(scenario) | others, clean))


def _script(script: Scenario) -> dict[str, Any]:
    return _given(
        when=script.when and script.when.entries,
        sequence=script.sequence or None,
        optional=script.optional or None,
        steps=list(map(_step, script.steps)),
    )


def _given(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _times(count: int | None) -> int | str | None:
    return "forever" if count is None else count if count > 1 else None


def _step(step: Step) -> dict[str, Any]:
    if step.function:
        raise UsageError(f"the step {describe(step)} is a function, which no file can hold")
    data = _given(user=step.user, say=step.say)
    if len(step.calls) == 1 and not (step.fault and step.calls[0].fault):
        data.update(_call(step.calls[0]))
    elif step.calls:
        data["calls"] = list(map(_call, step.calls))
    if kill := step.kill:
        data.update({key: kill.point for key, name in KILL_SIGNALS.items() if name == kill.signal})
    return data | _given(
        fault=_fault(step.fault),
        repeat=_times(step.repeat),
        delay=step.delay or None,
        pace=step.pace or None,
        finish=step.finish,
        usage=step.usage and dict(step.usage),
        expect=step.expect and step.expect.entries,
    )


def _call(call: CallSpec) -> dict[str, Any]:
    args = None if call.args == {} else call.args
    data = _given(call=call.name, args=args, raw_args=call.raw_args, **{"as": call.label})
    if call.returns is not UNSET:
        data["returns"] = call.returns
    return data | _given(runs=call.runs, mcp=call.mcp, fault=_fault(call.fault))


def _fault(fault: FaultSpec | None) -> Any:
    if fault is None or (fault.times == 1 and not fault.options):
        return fault and fault.name
    return _given(name=fault.name, times=_times(fault.times), **fault.options)
