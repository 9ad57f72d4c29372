"""Streams that are awkward, or that break off."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, zip_longest
from typing import Any

from .. import values
from ..dialects import chat_replies, frames
from ..model import Call, DialectName, Reply, Request, Wire
from .fault import CannotApply, Fault
from .http import SERVER_ERROR

_Fragment = dict[str, Any]
_Deltas = Iterator[list[_Fragment]]  # the `tool_calls` of each delta
_CHAT: tuple[DialectName, ...] = ("tools", "functions", "react")
_ALL: tuple[DialectName, ...] = (*_CHAT, "responses")


def _header(index: int, call: Call, **function: str) -> _Fragment:
    named = {"name": call.name, "arguments": "", **function}
    return {"index": index, "id": call.id, "type": "function", "function": named}


def _rest(index: int, call: Call, **function: str) -> list[_Fragment]:
    pieces = frames.pieces(call.arguments, ())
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
    grown = accumulate(frames.pieces(call.arguments, ()))
    return [_header(index, call), *({"index": index, "function": {"arguments": a}} for a in grown)]


def _fragmented(
    name: str, summary: str, deltas: Callable[[Sequence[Call]], _Deltas], needs_calls: int = 1
) -> Fault:
    def strike(request: Request, reply: Reply, wire: Wire) -> Wire:
        opening = {"role": "assistant", "content": reply.text}
        all_deltas = [opening, *({"tool_calls": calls} for calls in deltas(reply.calls))]
        return chat_replies.stream(request, reply, map(values.dumps, all_deltas))

    return Fault(name, summary, "harmless", "stream", False, ("tools",), needs_calls, wire=strike)


def _empty_chunks(request: Request, reply: Reply, wire: Wire) -> Wire:
    if request.api != "chat":
        raise CannotApply("the Responses API has no choices")
    *chunks, done = frames.chunks_of(wire)
    empty = frames.frame({**next(frames.events(chunks[0])), "choices": []})
    return frames.stream(
        [empty, *chunks, *([] if b'"choices":[]' in chunks[-1] else [empty]), done]
    )


def _split_utf8(request: Request, reply: Reply, wire: Wire) -> Wire:
    pieces = re.split(rb"(?<=[\xc2-\xf4])", b"".join(frames.chunks_of(wire)), maxsplit=8)
    if len(pieces) == 1:
        raise CannotApply("the reply is all ASCII")
    return replace(wire, chunks=pieces, paced=True)


def _split_surrogates(request: Request, reply: Reply, wire: Wire) -> Wire:
    units = (reply.text or "").encode("utf-16-le", "surrogatepass")
    if request.api != "chat" or reply.calls or len(units) == 2 * len(reply.text or ""):
        raise CannotApply("the reply is not a text with an emoji or the like")
    halves = [
        units[i : i + 2].decode("utf-16-le", "surrogatepass") for i in range(0, len(units), 2)
    ]
    deltas = [{"role": "assistant", "content": ""}, *({"content": half} for half in halves)]
    return chat_replies.stream(request, reply, map(values.dumps, deltas))


def _beginning(request: Request, wire: Wire) -> list[bytes]:
    """A stream up to its first fragment."""
    chunks = frames.chunks_of(wire)
    for index, chunk in enumerate(chunks[:-2]):
        if re.search(rb'"(delta|content|arguments|input)":"[^"]', chunk):
            return chunks[: index + 1]
    return chunks[:1]


def _error_event(*, flat: bool) -> Callable[[Request, Reply, Wire], Wire]:
    def strike(request: Request, reply: Reply, wire: Wire) -> Wire:
        begun, event = _beginning(request, wire), frames.envelope(SERVER_ERROR)
        if request.api == "responses":
            fields = {**event["error"], "code": "server_error"}
            event = {**(fields if flat else {"error": fields}), "type": "error"}
            event["sequence_number"] = len(begun)
        return frames.stream([*begun, frames.frame(event)])

    return strike


def _response_failed(request: Request, reply: Reply, wire: Wire) -> Wire:
    begun = _beginning(request, wire)
    response = next(frames.events(begun[0]))["response"]
    response.update(
        status="failed", error={"code": "server_error", "message": SERVER_ERROR.message}
    )
    event = {"type": "response.failed", "response": response, "sequence_number": len(begun)}
    return frames.stream([*begun, frames.frame(event)])


def _legal(name: str, summary: str, dialects: tuple[DialectName, ...], **hooks: Any) -> Fault:
    return Fault(name, summary, "harmless", "stream", True, dialects, 0, **hooks)


def _broken(
    name: str,
    summary: str,
    wire: Callable[[Request, Reply, Wire], Wire],
    dialects: tuple[DialectName, ...] = _ALL,
    *,
    default: bool = True,
) -> Fault:
    return Fault(name, summary, "failure", "stream", default, dialects, 0, wire=wire)


TABLE = [
    _legal(
        "tiny_chunks",
        "Each fragment is one character, so equal ones follow each other.",
        _ALL,
        reply=lambda request, reply, index: replace(reply, cuts=[1]),
    ),
    _legal("empty_chunks", "The first and last chunks have no choices.", _CHAT, wire=_empty_chunks),
    _legal("split_utf8", "A character is split between two reads.", _ALL, wire=_split_utf8),
    _broken(
        "stream_cut",
        "The stream closes cleanly, with no finish.",
        lambda request, reply, wire: frames.stream(_beginning(request, wire)),
    ),
    _broken(
        "stream_abort",
        "The connection drops in mid-stream.",
        lambda request, reply, wire: replace(wire, chunks=_beginning(request, wire), abort=True),
    ),
    _broken("stream_error", "An error comes in mid-stream.", _error_event(flat=False)),
    _broken(
        "stream_error_flat",
        "An error event comes in mid-stream, in the flat form of the SDK's types.",
        _error_event(flat=True),
        ("responses",),
        default=False,
    ),
    _broken(
        "response_failed", "The stream ends in `response.failed`.", _response_failed, ("responses",)
    ),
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
        dialects=("tools", "functions"),
        needs_calls=0,
        wire=_split_surrogates,
    ),
]
