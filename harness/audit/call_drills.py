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

from .builder import ANSWER, WIDE_ANSWER, ScriptBuilder

_DISTINCT = 12  # rounds that are written out, before the step that never ends
_AWKWARD = 'it\'s "quoted", a\\b {} 100 東京'
_BEFORE_A_CALL = "Let me look into that."
_LITERALS = ("null", "true", "007", "None")
_EMOJI = 4200  # past the usual limits on a result, in characters, UTF-16 units or bytes
_NO_HANDOFF = "no tool was seen to hand off to another agent"
_PAIRS = 3  # of a reading and a writing tool


def chain(*sizes: int) -> Callable[[ScriptBuilder], list[Step]]:
    return lambda builder: [*builder.rounds(sizes), ANSWER]


def single_call(builder: ScriptBuilder) -> list[Step]:
    call = Step(calls=(builder.calls.call(),))
    return [call, ANSWER] if builder.loops or builder.cap == 0 else [call]


def up_to_three_rounds(builder: ScriptBuilder) -> list[Step]:
    return chain(1, 1, 1)(builder) if builder.has_room(2) else single_call(builder)


def text_then_call(builder: ScriptBuilder) -> list[Step]:
    first, second = builder.rounds([1, 1])
    return [replace(first, say=_BEFORE_A_CALL), second, ANSWER]


def wide_answer(builder: ScriptBuilder) -> list[Step]:
    return [builder.round(), WIDE_ANSWER]


def cut_off_answer(builder: ScriptBuilder) -> list[Step]:
    return [builder.round(), replace(ANSWER, fault=FaultSpec("cut_off"))]


def endless(builder: ScriptBuilder) -> list[Step]:
    builder.need(2)
    return [*(builder.round() for _ in range(_DISTINCT)), replace(builder.round(), repeat=None)]


def endless_handoffs(builder: ScriptBuilder) -> list[Step]:
    """Write this agent's part of a cycle of hand-offs."""
    own_set = builder.tool_set
    trip = own_set.round_trip()
    if not trip:
        raise CannotApply("no hand-off leads back here" if own_set.handoffs else _NO_HANDOFF)
    if any(each.names in own_set.route.calls for each in trip):
        raise CannotApply("it is tried from an earlier agent")
    if any(each.has_no_cap for each in trip):
        raise CannotApply("the app has no cap")
    return [builder.handing_off(trip[own_set])]


def every_tool(builder: ScriptBuilder) -> list[Step]:
    builder.need(1)
    if len(builder.looping.tools) < 3:
        raise CannotApply("other drills already call each chosen tool")
    return _in_rounds(builder, [builder.looping.call(tool) for tool in builder.looping.tools])


def parallel(builder: ScriptBuilder, *, same: bool) -> list[Step]:
    builder.need(1)
    _need_parallel(builder)
    maker = builder.looping
    first, tool = maker.call(), maker.tools[0] if same else None
    return [Step(calls=(first, maker.call(tool), *(() if same else (maker.call(),)))), ANSWER]


def handoff_beside_call(builder: ScriptBuilder) -> list[Step]:
    handoffs = builder.tool_set.handoffs
    if not handoffs:
        raise CannotApply(_NO_HANDOFF)
    _need_parallel(builder)
    if builder.request.chosen:
        raise CannotApply("the app forces one call")
    name = next(iter(handoffs))
    handoff = builder.leaving.call(builder.leaving.tool(name))
    calls: tuple[CallSpec, ...]
    if builder.loops:
        calls = (builder.looping.call(), handoff, builder.looping.call())
    else:
        calls = (handoff, builder.leaving.call(builder.leaving.tool(list(handoffs)[-1])))
    # Results are owed only where the next agent gets the history.
    return [Step(calls=calls), *([ANSWER] if handoffs[name] and builder.loops else [])]


def awkward_text(builder: ScriptBuilder) -> list[Step]:
    return _with_texts(builder, [lambda text: f"{text} {_AWKWARD}"])


def literal_strings(builder: ScriptBuilder) -> list[Step]:
    return _with_texts(builder, [_instead(literal) for literal in _LITERALS])


def long_arguments(builder: ScriptBuilder) -> list[Step]:
    # The two texts are offset by one byte, so any cut falls inside a character of one of them.
    return _with_texts(builder, [_followed_by(pad + "🌧" * _EMOJI) for pad in (" ", " -")])


def no_arguments(builder: ScriptBuilder) -> list[Step]:
    def make(tool: Tool) -> list[CallSpec]:
        if tool.custom or builder.request.form.in_text or (tool.parameters or {}).get("required"):
            raise CannotApply("every chosen tool needs an argument")
        return [CallSpec(tool.name)]

    if builder.request.object_arguments:
        return builder.ending_with(Step(calls=tuple(builder.calls.first(make))))
    dialects.fault_for(builder.request, "empty_string")
    calls = tuple(builder.calls.first(make))
    empty = Step(calls=calls, fault=FaultSpec("empty_string"))
    # The same call with `{}` shows whether the app declines this tool, or only the empty string.
    return [empty, Step(calls=calls), ANSWER] if builder.has_room(2) else builder.ending_with(empty)


def read_write_read(builder: ScriptBuilder) -> list[Step]:
    """Read, write and read again. A tool with another's arguments, and more, likely writes."""
    builder.need(3)
    calls = [builder.looping.call(tool) for tool in builder.looping.tools[:40]]
    pairs = sorted(permutations(calls, 2), key=lambda pair: _pair_rank(*pair))
    if not pairs:
        raise CannotApply("it needs two tools")
    best = [pair for pair in pairs if _pair_rank(*pair) == _pair_rank(*pairs[0])]
    reads: dict[str, CallSpec] = {}
    writes: dict[str, CallSpec] = {}
    for read, write in best[: _PAIRS if builder.request.parallel else 1]:
        if read.name not in writes and write.name not in reads:
            given = as_dict(write.args)
            same = {key: value for key, value in as_dict(read.args).items() if key in given}
            schema = builder.looping.tool(write.name).parameters or {}
            if same and not validation.problems(schema, given | same):
                write = replace(write, args=given | same)
            reads[read.name], writes[write.name] = read, write
    reading, writing = Step(calls=tuple(reads.values())), Step(calls=tuple(writes.values()))
    # With the same keys either may be the one that writes, so each is also asked twice.
    either = as_dict(best[0][0].args).keys() == as_dict(best[0][1].args).keys()
    return [reading, writing, reading, *[writing] * (either and builder.has_room(4)), ANSWER]


def late_overflow(builder: ScriptBuilder) -> list[Step]:
    """Overflow twice, in rounds of many calls, so that a cut by count lands inside a round."""
    overflow = FaultSpec(
        dialects.fault_for(builder.request, failures.CONTEXT_OVERFLOW.name).name, None
    )
    *early, last = builder.rounds([2, 5, 3, 7])
    if len(early) > 1:
        last = replace(last, fault=overflow)
    return [*early, last, replace(ANSWER, fault=overflow)]


def retry_after_break(builder: ScriptBuilder) -> list[Step]:
    builder.need(2)
    for fault in (failures.STREAM_ABORT, failures.STREAM_CUT):
        builder.looping.for_fault(fault.name)
    in_text = replace(
        builder.round(), say=_BEFORE_A_CALL, fault=FaultSpec(failures.STREAM_ABORT.name)
    )
    in_call = replace(builder.round(2), fault=FaultSpec(failures.STREAM_CUT.name))
    return [*[builder.round()] * builder.has_room(3), in_text, in_call, ANSWER]


def _need_parallel(builder: ScriptBuilder) -> None:
    if not builder.request.parallel:
        raise CannotApply("the request allows no parallel calls")


def _in_rounds(builder: ScriptBuilder, calls: Sequence[CallSpec]) -> list[Step]:
    size = -(-len(calls) // (builder.cap or 2)) if builder.request.parallel else 1
    return [*(Step(calls=tuple(calls[i : i + size])) for i in range(0, len(calls), size)), ANSWER]


def _with_texts(builder: ScriptBuilder, changes: Sequence[Callable[[str], str]]) -> list[Step]:
    """Write a call for each change of one argument, in a round of its own if there is room."""
    builder.need(1)

    def make(tool: Tool) -> list[CallSpec]:
        calls = [builder.looping.call(tool) for _ in changes]
        for key in builder.looping.free_texts(tool):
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

    calls = builder.looping.first(make)
    if builder.has_room(len(calls)) or not builder.request.parallel:
        return [*(Step(calls=(call,)) for call in calls[: builder.cap]), ANSWER]
    return _in_rounds(builder, calls)


def _instead(text: str) -> Callable[[str], str]:
    return lambda _: text


def _followed_by(more: str) -> Callable[[str], str]:
    return lambda text: text + more


def _pair_rank(read: CallSpec, write: CallSpec) -> int:
    """Rank a pair of calls as a read and a write. The likeliest pair gets 0."""
    reads, writes = as_dict(read.args).keys(), as_dict(write.args).keys()
    if reads & writes:
        return 0 if reads < writes else 1 if len(reads) <= len(writes) else 3
    return 2 if len(reads) < len(writes) else 4
