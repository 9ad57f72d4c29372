"""The script that tries one fault."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from tooldrill.mockserver import dialects
from tooldrill.mockserver.faults import CannotApply, Fault, strike
from tooldrill.mockserver.model import Reply
from tooldrill.mockserver.scenario import FaultSpec, Step

from .stage import ANSWER, Stage


def family_of(fault: Fault) -> str:
    if fault.effect == "endless":
        return "terminate"
    if fault.effect == "bad_call" or fault.group == "syntax":
        return "arguments"
    odd_stream = fault.group == "stream"
    return "recover" if odd_stream or fault.effect in ("failure", "no_answer") else "dispatch"


def with_fault(fault: Fault, times: int | None, stage: Stage) -> list[Step]:
    if fault.default and not dialects.fault_for(stage.request, fault.name).default:
        raise CannotApply("this provider never does it, so only a scenario can ask for it")
    spec = FaultSpec(fault.name, times)
    # A failure comes in mid-chain, where starting again does harm.
    lead = [stage.round()] if stage.has_room(1) else []
    if fault.on_answer:
        strike(dialects.fault_for(stage.request, fault.name), stage.request, Reply(ANSWER.say), 0)
        return [*lead, replace(ANSWER, fault=spec)]
    if fault.effect == "bad_call" and times:
        return _bad_calls(spec, stage)
    struck = Step(calls=tuple(stage.calls.struck(fault.name)), fault=spec)
    if fault.effect == "failure":
        if fault.group != "http":
            return [struck, ANSWER] if stage.loops else [struck]
        if stage.has_room(2):
            return [*lead, struck, ANSWER]
        return [*lead, replace(ANSWER, fault=spec)] if lead else [struck]
    if times is None or fault.effect == "endless":
        if stage.cap is not None or fault.effect == "endless":
            stage.need(2)
        return [struck]
    if fault.needs_calls > 1 or fault.group == "batch":
        stage.need(1)
    return stage.ending_with(struck)


def _bad_calls(spec: FaultSpec, stage: Stage) -> list[Step]:
    """The fault strikes first, and again after each good round: once for each kind of tool."""
    fault = dialects.FAULTS[spec.name]
    if fault.needs_calls > 1:
        stage.need(1)
    kinds = stage.calls.struck_kinds(spec.name)
    steps = [Step(calls=tuple(kinds[0]), fault=spec)]
    if not stage.loops:
        return [*steps, ANSWER if stage.cap == 0 else Step(calls=(stage.calls.call(),))]
    for calls in kinds[1:] or [stage.calls.struck(spec.name)]:
        if stage.has_room(len(steps) + 2):
            steps += [stage.round(), Step(calls=tuple(calls), fault=spec)]
    if stage.has_room(len(steps) + 1):
        steps.append(stage.round())
    # Loops often read the tool that ends them on a path of its own. It may end this run too.
    if fault.group != "name" and fault.needs_calls <= 1 and stage.has_room(len(steps) + 1):
        with suppress(CannotApply):
            steps.append(Step(calls=tuple(stage.answering().struck(spec.name)), fault=spec))
    return [*steps, ANSWER]
