"""Odd calls and messages that only chat completions can carry."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tooldrill.mockserver.dialects.openai import frames
from tooldrill.mockserver.faults.calls import copies, renamed
from tooldrill.mockserver.faults.fault import CannotApply, Fault, changed, with_ids, with_json
from tooldrill.mockserver.model import Call, Reply, Request, Wire
from tooldrill.mockserver.support import values

_ReplyEdit = Callable[[Request, Reply, int], Reply]
_Message = dict[str, Any]


def _wrapped(call: Call) -> str:
    use = {"recipient_name": f"functions.{call.name}", "parameters": values.read(call.arguments)}
    return values.dumps({"tool_uses": [use]})


def _renumbered(make: Callable[[Reply, int], str]) -> _ReplyEdit:
    return lambda request, reply, index: replace(
        reply, calls=[replace(call, id=make(reply, i)) for i, call in enumerate(reply.calls)]
    )


def _batch(name: str, summary: str, apply: _ReplyEdit, needs_calls: int = 1) -> Fault:
    return Fault(name, summary, "odd_call", "batch", False, with_ids, needs_calls, reply=apply)


def _editing(change: Callable[[_Message], object]) -> Callable[[Request, Reply, Wire], Wire]:
    """Change a plain reply's message, or the first delta of a stream."""

    def apply(request: Request, reply: Reply, wire: Wire) -> Wire:
        first, *rest = wire.frames
        body = values.loaded(first.removeprefix(b"data: "))
        change(body["choices"][0]["delta" if request.stream else "message"])
        return frames.stream([frames.frame(body), *rest]) if request.stream else frames.plain(body)

    return apply


def _arguments_as(convert: Callable[[str], Any]) -> Callable[[Request, Reply, Wire], Wire]:
    def change(message: _Message) -> None:
        for call in message["tool_calls"]:
            if "function" in call:
                call["function"]["arguments"] = convert(call["function"]["arguments"])

    def apply(request: Request, reply: Reply, wire: Wire) -> Wire:
        if request.stream:
            raise CannotApply("the request is streamed")
        return _editing(change)(request, reply, wire)

    return apply


def _only_text(request: Request, reply: Reply, index: int) -> Reply:
    if reply.calls:
        raise CannotApply("the step has calls")
    return reply


TABLE = [
    Fault(
        "parallel_wrapper",
        "The internal `multi_tool_use.parallel` leaks. The API refuses that name when echoed.",
        "bad_call",
        "name",
        needs=with_ids,
        reply=renamed("multi_tool_use.parallel", _wrapped),
    ),
    _batch("duplicate_ids", "Two calls share one id.", _renumbered(lambda r, i: r.calls[0].id), 2),
    _batch("reused_id", "Ids start again at `call_0`.", _renumbered(lambda r, i: f"call_{i}")),
    _batch("empty_id", "Calls have an empty id.", _renumbered(lambda r, i: "")),
    _batch(
        "long_id",
        "Ids are long, with dots and colons.",
        _renumbered(lambda r, i: f"functions.{r.calls[i].name}:{i}:{r.calls[i].id}"),
    ),
    _batch(
        "parallel_anyway",
        "Two calls come despite `parallel_tool_calls: false`.",
        copies(1, parallel=False),
    ),
    _batch(
        "too_many_calls",
        "129 calls come, one more than the API takes back.",
        copies(128, parallel=True),
    ),
    Fault(
        "finish_stop",
        "A reply with calls finishes with `stop`.",
        "harmless",
        "turn",
        True,
        with_json,
        reply=changed(finish="stop"),
    ),
    Fault(
        "reasoning_content",
        "The message has `reasoning_content`, which some providers want echoed.",
        "harmless",
        "turn",
        needs=with_ids,
        wire=_editing(lambda message: message.update(reasoning_content="I need a tool.")),
        echo="reasoning_content",
    ),
    Fault(
        "empty_tool_calls",
        "A text answer has `tool_calls: []`, which the API refuses when echoed.",
        "harmless",
        "turn",
        needs=with_ids,
        needs_calls=0,
        reply=_only_text,
        wire=_editing(lambda message: message.update(tool_calls=[])),
        on_answer=True,
    ),
    Fault(
        "finish_without_calls",
        "The reply finishes with `tool_calls`, and has none.",
        "no_answer",
        "turn",
        needs=with_json,
        needs_calls=0,
        reply=lambda *_: Reply(finish="tool_calls"),
        on_answer=True,
    ),
    Fault(
        "null_arguments",
        "`arguments` is null on the wire.",
        "bad_call",
        "syntax",
        needs=with_ids,
        reply=lambda request, reply, index: replace(
            reply, calls=[replace(c, flaw="syntax", meant=c.arguments) for c in reply.calls]
        ),
        wire=_arguments_as(lambda _: None),
    ),
    Fault(
        "object_arguments",
        "`arguments` is an object on the wire, not a string.",
        "odd_call",
        "syntax",
        needs=with_ids,
        wire=_arguments_as(values.read),
    ),
]
