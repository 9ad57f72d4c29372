"""The first turns after which the history that an app keeps must still be valid."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tooldrill.mockserver import dialects
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import FaultSpec, Step

from . import call_drills
from .fault_drills import with_fault
from .stage import ANSWER, Stage


def good_turn(stage: Stage) -> list[Step]:
    if not stage.has_room(1):
        return call_drills.single_call(stage)
    return [stage.round(2), ANSWER]


def to_the_cap(stage: Stage) -> list[Step]:
    if stage.tool_set.has_no_cap:
        raise CannotApply("the app has no cap")
    return call_drills.endless(stage)


def failing(name: str, times: int | None) -> Callable[[Stage], list[Step]]:
    return partial(with_fault, dialects.FAULTS[name], times)


def bad_call(stage: Stage) -> list[Step]:
    stage.need(1)
    has_json_text = not (stage.request.form.in_text or stage.request.object_arguments)
    name = "truncated_json" if has_json_text else "unknown_tool"
    return [Step(calls=tuple(stage.looping.struck(name)), fault=FaultSpec(name)), ANSWER]
