"""The scripts that try valid calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations

from tooldrill.mockserver import dialects
from tooldrill.mockserver.faults import CannotApply, failures
from tooldrill.mockserver.model import Tool
from tooldrill.mockserver.scenario import CallSpec, FaultSpec, Step
from tooldrill.mockserver.schema import validation
from tooldrill.mockserver.support.values import as_dict

from .stage import ANSWER, Stage

_DISTINCT = 12  # calls before an endless model starts to repeat itself
_AWKWARD = 'it\'s "quoted", a\\b {} 100 東京'
_LITERALS = ("null", "true", "007", "None")
_EMOJI = 4200  # past the usual limits on a result, in characters, UTF-16 units or bytes
_PAIRS = 3  # of a reading and a writing tool


def chain(*sizes: int) -> Callable[[Stage], list[Step]]:
    return lambda stage: [*stage.rounds(sizes), ANSWER]


def single_call(stage: Stage) -> list[Step]:
    return stage.ending_with(Step(calls=(stage.calls.call(),)))


def endless(stage: Stage) -> list[Step]:
    stage.need(2)
    return [*(stage.round() for _ in range(_DISTINCT)), replace(stage.round(), repeat=None)]


def endless_handoffs(stage: Stage) -> list[Step]:
    """This set's part of the round trip."""
    own_set = stage.tool_set
    trip = own_set.round_trip()
    if not trip:
        raise CannotApply("no chosen hand-offs lead back to this agent")
    if any(each.names in own_set.route.calls for each in trip):
        raise CannotApply("it is tried from an earlier agent")
    if any(each.has_no_cap for each in trip):
        raise CannotApply("the app has no cap")
    return [stage.handing_off(trip[own_set])]


def every_tool(stage: Stage) -> list[Step]:
    stage.need(1)
    if len(stage.looping.tools) < 3:
        raise CannotApply("other drills already call each chosen tool")
    return _in_rounds(stage, [stage.looping.call(tool) for tool in stage.looping.tools])


def parallel(stage: Stage, *, same: bool) -> list[Step]:
    stage.need(1)
    _need_parallel(stage)
    maker = stage.looping
    first, tool = maker.call(), maker.tools[0] if same else None
    return [Step(calls=(first, maker.call(tool), *(() if same else (maker.call(),)))), ANSWER]


def handoff_beside_call(stage: Stage) -> list[Step]:
    handoffs = stage.tool_set.handoffs
    if not handoffs:
        raise CannotApply("no chosen tool hands off")
    _need_parallel(stage)
    if stage.request.chosen:
        raise CannotApply("the app forces one call")
    name = next(iter(handoffs))
    handoff = stage.leaving.call(stage.leaving.tool(name))
    calls: tuple[CallSpec, ...]
    if stage.loops:
        calls = (stage.looping.call(), handoff, stage.looping.call())
    else:
        calls = (handoff, stage.leaving.call(stage.leaving.tool(list(handoffs)[-1])))
    # Results are owed only where the next agent gets the history.
    return [Step(calls=calls), *([ANSWER] if handoffs[name] and stage.loops else [])]


def awkward_text(stage: Stage) -> list[Step]:
    return _with_texts(stage, [lambda text: f"{text} {_AWKWARD}"])


def literal_strings(stage: Stage) -> list[Step]:
    return _with_texts(stage, [_instead(literal) for literal in _LITERALS])


def long_arguments(stage: Stage) -> list[Step]:
    # One is a place further on than the other, so any cut falls inside a character of one.
    return _with_texts(stage, [_followed_by(pad + "🌧" * _EMOJI) for pad in (" ", " -")])


def no_arguments(stage: Stage) -> list[Step]:
    def make(tool: Tool) -> list[CallSpec]:
        if tool.custom or stage.request.form.in_text or (tool.parameters or {}).get("required"):
            raise CannotApply("every chosen tool needs an argument")
        return [CallSpec(tool.name)]

    if stage.request.object_arguments:
        return stage.ending_with(Step(calls=tuple(stage.calls.first(make))))
    dialects.fault_for(stage.request, "empty_string")
    calls = tuple(stage.calls.first(make))
    empty = Step(calls=calls, fault=FaultSpec("empty_string"))
    # The same call with `{}` shows whether the app declines this tool, or only the empty string.
    return [empty, Step(calls=calls), ANSWER] if stage.has_room(2) else stage.ending_with(empty)


def read_write_read(stage: Stage) -> list[Step]:
    """Which tool writes is not known. One with another's keys, and more, is the likeliest."""
    stage.need(3)
    calls = [stage.looping.call(tool) for tool in stage.looping.tools[:40]]
    pairs = sorted(permutations(calls, 2), key=lambda pair: _unlikeness(*pair))
    if not pairs:
        raise CannotApply("it needs two tools")
    best = [pair for pair in pairs if _unlikeness(*pair) == _unlikeness(*pairs[0])]
    reads: dict[str, CallSpec] = {}
    writes: dict[str, CallSpec] = {}
    for read, write in best[: _PAIRS if stage.request.parallel else 1]:
        if read.name not in writes and write.name not in reads:
            given = as_dict(write.args)
            same = {key: value for key, value in as_dict(read.args).items() if key in given}
            schema = stage.looping.tool(write.name).parameters or {}
            if same and not validation.problems(schema, given | same):
                write = replace(write, args=given | same)
            reads[read.name], writes[write.name] = read, write
    reading, writing = Step(calls=tuple(reads.values())), Step(calls=tuple(writes.values()))
    # With the same keys either may be the one that writes, so each is also asked twice.
    either = as_dict(best[0][0].args).keys() == as_dict(best[0][1].args).keys()
    return [reading, writing, reading, *[writing] * (either and stage.has_room(4)), ANSWER]


def late_overflow(stage: Stage) -> list[Step]:
    """Twice, and in wide rounds, so that a cut by count lands inside one."""
    overflow = FaultSpec(
        dialects.fault_for(stage.request, failures.CONTEXT_OVERFLOW.name).name, None
    )
    *early, last = stage.rounds([2, 5, 3, 7])
    if len(early) > 1:
        last = replace(last, fault=overflow)
    return [*early, last, replace(ANSWER, fault=overflow)]


def retry_after_break(stage: Stage) -> list[Step]:
    stage.need(2)
    for fault in (failures.STREAM_ABORT, failures.STREAM_CUT):
        stage.looping.struck(fault.name)
    in_text = replace(
        stage.round(), say="Let me look into that.", fault=FaultSpec(failures.STREAM_ABORT.name)
    )
    in_call = replace(stage.round(2), fault=FaultSpec(failures.STREAM_CUT.name))
    return [*[stage.round()] * stage.has_room(3), in_text, in_call, ANSWER]


def _need_parallel(stage: Stage) -> None:
    if not stage.request.parallel:
        raise CannotApply("the request allows no parallel calls")


def _in_rounds(stage: Stage, calls: Sequence[CallSpec]) -> list[Step]:
    size = -(-len(calls) // (stage.cap or 2)) if stage.request.parallel else 1
    return [*(Step(calls=tuple(calls[i : i + size])) for i in range(0, len(calls), size)), ANSWER]


def _with_texts(stage: Stage, changes: Sequence[Callable[[str], str]]) -> list[Step]:
    """A call for each change of one argument, each in a round of its own if there is room."""
    stage.need(1)

    def make(tool: Tool) -> list[CallSpec]:
        calls = [stage.looping.call(tool) for _ in changes]
        for key in stage.looping.free_texts(tool):
            changed = [
                replace(call, args={**call.args, key: change(call.args[key])})
                for call, change in zip(calls, changes, strict=True)
                if isinstance(as_dict(call.args).get(key), str)
            ]
            if valid := [
                c for c in changed if not validation.problems(tool.parameters or {}, c.args)
            ]:
                return valid
        raise CannotApply("it needs a tool with an argument that takes any text")

    calls = stage.looping.first(make)
    if stage.has_room(len(calls)) or not stage.request.parallel:
        return [*(Step(calls=(call,)) for call in calls[: stage.cap]), ANSWER]
    return _in_rounds(stage, calls)


def _instead(text: str) -> Callable[[str], str]:
    return lambda _: text


def _followed_by(more: str) -> Callable[[str], str]:
    return lambda text: text + more


def _unlikeness(read: CallSpec, write: CallSpec) -> int:
    """0 for the likeliest pair of a tool that reads and one that writes."""
    reads, writes = as_dict(read.args).keys(), as_dict(write.args).keys()
    if reads & writes:
        return 0 if reads < writes else 1 if len(reads) <= len(writes) else 3
    return 2 if len(reads) < len(writes) else 4
