"""Streams of chat completions that are awkward, or that break off."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, zip_longest
from typing import Any

from tooldrill.mockserver.dialects.openai import frames
from tooldrill.mockserver.dialects.openai.broken_streams import broken_streams
from tooldrill.mockserver.dialects.openai.http_faults import SERVER_ERROR
from tooldrill.mockserver.faults.fault import CannotApply, Fault, with_ids, with_json
from tooldrill.mockserver.model import Call, Reply, Request, Wire
from tooldrill.mockserver.support import sse, values

from . import writing

_Fragment = dict[str, Any]
_Deltas = Iterator[list[_Fragment]]  # the `tool_calls` of each delta


def _header(index: int, call: Call, **function: str) -> _Fragment:
    named = {"name": call.name, "arguments": "", **function}
    return {"index": index, "id": call.id, "type": "function", "function": named}


def _rest(index: int, call: Call, **function: str) -> list[_Fragment]:
    pieces = sse.pieces(call.arguments, ())
    return [{"index": index, "function": {**function, "arguments": piece}} for piece in pieces]


def _each_call(make: Callable[[int, Call], list[_Fragment]]) -> Callable[[Sequence[Call]], _Deltas]:
    return lambda calls: ([f] for index, call in enumerate(calls) for f in make(index, call))


def _whole_calls(calls: Sequence[Call]) -> _Deltas:
    for call in calls:
        fragment = _header(0, call, arguments=call.arguments)
        del fragment["index"]
        yield [fragment]


def _interleaved(calls: Sequence[Call]) -> _Deltas:
    lanes = [[_header(index, call), *_rest(index, call)] for index, call in enumerate(calls)]
    return ([fragment] for fragment in chain(*zip_longest(*lanes)) if fragment)


def _index_twice(calls: Sequence[Call]) -> _Deltas:
    for index, call in enumerate(calls):
        rest = _rest(index, call)
        yield [_header(index, call), *rest[:1]]
        yield from ([fragment] for fragment in rest[1:])


def _name_in_two(at: int) -> Callable[[int, Call], list[_Fragment]]:
    return lambda index, call: [
        _header(index, call, name=call.name[:at]),
        {"index": index, "function": {"name": call.name[at:]}},
        *_rest(index, call),
    ]


def _cumulative(index: int, call: Call) -> list[_Fragment]:
    grown = accumulate(sse.pieces(call.arguments, ()))
    return [_header(index, call), *({"index": index, "function": {"arguments": a}} for a in grown)]


def _fragmented(
    name: str, summary: str, deltas: Callable[[Sequence[Call]], _Deltas], needs_calls: int = 1
) -> Fault:
    def apply(request: Request, reply: Reply, wire: Wire) -> Wire:
        opening = {"role": "assistant", "content": reply.text}
        all_deltas = [opening, *({"tool_calls": calls} for calls in deltas(reply.calls))]
        return writing.stream(request, reply, map(values.dumps, all_deltas))

    return Fault(name, summary, "harmless", "stream", False, with_ids, needs_calls, wire=apply)


def _empty_chunks(request: Request, reply: Reply, wire: Wire) -> Wire:
    *chunks, done = wire.frames
    empty = frames.frame({**next(sse.events(chunks[0])), "choices": []})
    return frames.stream(
        [empty, *chunks, *([] if b'"choices":[]' in chunks[-1] else [empty]), done]
    )


def _split_surrogates(request: Request, reply: Reply, wire: Wire) -> Wire:
    units = (reply.text or "").encode("utf-16-le", "surrogatepass")
    if reply.calls or len(units) == 2 * len(reply.text or ""):
        raise CannotApply("the reply is not a text with an emoji or the like")
    halves = [
        units[i : i + 2].decode("utf-16-le", "surrogatepass") for i in range(0, len(units), 2)
    ]
    deltas = [{"role": "assistant", "content": ""}, *({"content": half} for half in halves)]
    return writing.stream(request, reply, map(values.dumps, deltas))


TABLE = [
    Fault(
        "empty_chunks",
        "The first and last chunks have no choices.",
        "harmless",
        "stream",
        True,
        needs_calls=0,
        wire=_empty_chunks,
    ),
    *broken_streams(lambda sent: frames.envelope(SERVER_ERROR)),
    _fragmented(
        "index_always_zero",
        "Every call has the index 0.",
        _each_call(lambda index, call: [_header(0, call), *_rest(0, call)]),
        2,
    ),
    _fragmented("no_index", "Each call comes whole, with no index.", _whole_calls),
    _fragmented("interleaved", "The fragments of two calls take turns.", _interleaved, 2),
    _fragmented("index_twice", "One chunk has two fragments of the same call.", _index_twice),
    _fragmented(
        "name_repeated",
        "Every fragment repeats the name.",
        _each_call(lambda index, call: [_header(index, call), *_rest(index, call, name=call.name)]),
    ),
    _fragmented("name_split", "The name comes in two fragments.", _each_call(_name_in_two(3))),
    _fragmented("late_name", "The name comes a chunk after the id.", _each_call(_name_in_two(0))),
    _fragmented(
        "cumulative_arguments", "Each fragment repeats those before it.", _each_call(_cumulative)
    ),
    _fragmented(
        "empty_fields",
        "Later fragments have an empty id and name.",
        _each_call(lambda i, c: [_header(i, c), *({**f, "id": ""} for f in _rest(i, c, name=""))]),
    ),
    Fault(
        "split_surrogates",
        "An emoji's two UTF-16 halves come in two fragments.",
        "harmless",
        "stream",
        needs=with_json,
        needs_calls=0,
        wire=_split_surrogates,
        on_answer=True,
    ),
]
