"""The scripts for first turns, after which the app's history must still be valid."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tooldrill.mockserver import dialects
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import FaultSpec, Step
from tooldrill.mockserver.scenario.script import Kill

from . import call_drills
from .builder import ANSWER, ScriptBuilder
from .fault_drills import with_fault

LONG_CHAT = (1, 2, 0, 1, 3, 1, 1, 0, 2, 1, 0, 0, 1, 2, 1, 3, 1, 1)  # the calls in each turn


def good_turn(builder: ScriptBuilder) -> list[Step]:
    if not builder.has_room(1):
        return call_drills.single_call(builder)
    return [builder.round(2), ANSWER]


def plain_turn(builder: ScriptBuilder, turn: int) -> list[Step]:
    return call_drills.single_call(builder)


def short_turn(builder: ScriptBuilder, turn: int = 0) -> list[Step]:
    """Write one turn of a long chat. Lengths vary, so that some cut lands inside a round."""
    builder.need(1)
    calls = LONG_CHAT[turn]
    return [builder.round(calls), ANSWER] if calls else [ANSWER]


def to_the_cap(builder: ScriptBuilder) -> list[Step]:
    if builder.tool_set.has_no_cap:
        raise CannotApply("the app has no cap")
    return call_drills.endless(builder)


def failing(name: str, times: int | None) -> Callable[[ScriptBuilder], list[Step]]:
    return partial(with_fault, dialects.FAULTS[name], times)


def killed(kill: Kill, builder: ScriptBuilder) -> list[Step]:
    """Kill the app in a round. The answer is for one that finishes the turn after a restart."""
    if builder.profile.carries_chat_over:
        raise CannotApply("the app goes on with an earlier chat, though it gets a new {session}")
    if kill.point == "mid_stream" and not builder.request.stream:
        raise CannotApply("the app does not stream")
    return [replace(builder.round(2), kill=kill), ANSWER]


def bad_call(builder: ScriptBuilder) -> list[Step]:
    builder.need(1)
    has_json_text = not (builder.request.form.in_text or builder.request.object_arguments)
    name = "truncated_json" if has_json_text else "unknown_tool"
    return [Step(calls=tuple(builder.looping.for_fault(name)), fault=FaultSpec(name)), ANSWER]
