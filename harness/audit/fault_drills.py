"""The script that tries one fault."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from tooldrill.mockserver import dialects
from tooldrill.mockserver.faults import FOR_ANOTHER_API, CannotApply, Fault, apply_fault
from tooldrill.mockserver.model import Reply
from tooldrill.mockserver.scenario import CallSpec, FaultSpec, Step

from .builder import ANSWER, WIDE_ANSWER, ScriptBuilder


def family_of(fault: Fault) -> str:
    if fault.effect == "endless":
        return "terminate"
    if fault.effect == "bad_call" or fault.group == "syntax":
        return "arguments"
    odd_stream = fault.group == "stream"
    return "recover" if odd_stream or fault.effect in ("failure", "no_answer") else "dispatch"


def with_fault(fault: Fault, times: int | None, builder: ScriptBuilder) -> list[Step]:
    if fault.default and not dialects.fault_for(builder.request, fault.name).default:
        raise CannotApply(f"{FOR_ANOTHER_API} this provider, so only a scenario can ask for it")
    spec = FaultSpec(fault.name, times)
    # A failure comes in mid-chain, where starting again does harm.
    lead = [builder.round()] if builder.has_room(1) else []
    if fault.on_answer:
        answer = WIDE_ANSWER if fault.name.startswith("split_") else ANSWER
        apply_fault(
            dialects.fault_for(builder.request, fault.name), builder.request, Reply(answer.say), 0
        )
        return [*lead, replace(answer, fault=spec)]
    if fault.effect == "bad_call" and times:
        return _bad_calls(spec, builder)
    faulty = Step(calls=tuple(builder.calls.for_fault(fault.name)), fault=spec)
    if fault.effect == "failure":
        if fault.group != "http":
            return [faulty, ANSWER] if builder.loops else [faulty]
        if builder.has_room(2):
            return [*lead, faulty, ANSWER]
        return [*lead, replace(ANSWER, fault=spec)] if lead else [faulty]
    if times is None or fault.effect == "endless":
        if builder.cap is not None or fault.effect == "endless":
            builder.need(2)
        return [faulty]
    if fault.needs_calls > 1 or fault.group == "batch":
        builder.need(1)
    return builder.ending_with(faulty)


def _bad_calls(spec: FaultSpec, builder: ScriptBuilder) -> list[Step]:
    """Send a bad call first, and again after good rounds, once for each kind of tool."""
    fault = dialects.FAULTS[spec.name]
    if fault.needs_calls > 1:
        builder.need(1)
    kinds = builder.calls.for_fault_by_kind(spec.name)
    steps = [Step(calls=tuple(kinds[0]), fault=spec)]
    if not builder.loops:
        return [*steps, ANSWER if builder.cap == 0 else Step(calls=(builder.calls.call(),))]
    for calls in kinds[1:] or [builder.calls.for_fault(spec.name)]:
        good = _good_rounds(steps[-1].calls[0], spec, builder, len(steps))
        if not builder.has_room(len(steps) + len(good) + 1):
            break
        steps += [*good, Step(calls=tuple(calls), fault=spec)]
    steps += _good_rounds(steps[-1].calls[0], spec, builder, len(steps))
    # Loops often parse their final-answer tool in separate code, so that gets the fault too.
    if fault.group != "name" and fault.needs_calls <= 1 and builder.has_room(len(steps) + 1):
        with suppress(CannotApply):
            steps.append(Step(calls=tuple(builder.answering().for_fault(spec.name)), fault=spec))
    return [*steps, ANSWER]


def _good_rounds(bad: CallSpec, spec: FaultSpec, builder: ScriptBuilder, used: int) -> list[Step]:
    """Write the rounds that follow a bad call, as far as the app's cap has room.

    If the tool is not watched, only results can show that it ran. So the call is made again, as the
    app may have repaired it, and then with other values.
    """
    maker, habits = builder.looping, builder.tool_set.control.habits_of(bad.name)
    watched = habits.ran and not habits.handed_the_call
    malformed = dialects.FAULTS[spec.name].group == "syntax"
    repaired = maker.repairs(bad, spec.name) if malformed and not watched else []
    calls = [*repaired, maker.call(maker.tool(bad.name) if repaired else None)]
    if builder.has_room(used + len(calls)):
        return [Step(calls=(call,)) for call in calls]
    together = tuple(calls if builder.request.parallel else calls[-1:])
    return [Step(calls=together)] if builder.has_room(used + 1) else []
