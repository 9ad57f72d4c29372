"""Turns with an odd shape."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .. import values
from ..dialects import frames
from ..model import DialectName, Reply, Request, Wire
from .fault import WITH_JSON, CannotApply, Fault

_CHAT: tuple[DialectName, ...] = ("tools", "functions")
_Message = dict[str, Any]


def _changed(**fields: Any) -> Callable[[Request, Reply, int], Reply]:
    return lambda request, reply, index: replace(reply, **fields)


def _with_text(*, last: bool) -> Callable[[Request, Reply, int], Reply]:
    return lambda request, reply, index: replace(
        reply, text=reply.text or "Let me check that.", text_last=last
    )


def _instead(name: str, summary: str, reply: Reply, *, default: bool = True) -> Fault:
    """A fault that sends this reply in the step's place."""
    dialects = _CHAT if reply.finish == "tool_calls" else WITH_JSON
    return Fault(
        name, summary, "no_answer", "turn", default, dialects, 0, reply=lambda *_: replace(reply)
    )


def _as_text(request: Request, reply: Reply, index: int) -> Reply:
    call = reply.calls[index]
    body = values.dumps({"name": call.name, "arguments": values.read(call.arguments)})
    return Reply(f"<tool_call>{body}</tool_call>")


def _without_tools(request: Request, reply: Reply, index: int) -> Reply:
    if request.tools and request.choice != "none":
        raise CannotApply("the request offers tools")
    return reply


def _editing(change: Callable[[_Message], object]) -> Callable[[Request, Reply, Wire], Wire]:
    """Change a plain reply's message, or the first delta of a stream."""

    def strike(request: Request, reply: Reply, wire: Wire) -> Wire:
        first, *rest = frames.chunks_of(wire)
        body = frames.loaded(first.removeprefix(b"data: "))
        change(body["choices"][0]["delta" if request.stream else "message"])
        return frames.stream([frames.frame(body), *rest]) if request.stream else frames.plain(body)

    return strike


def _arguments_as(convert: Callable[[str], Any]) -> Callable[[Request, Reply, Wire], Wire]:
    def change(message: _Message) -> None:
        for call in message["tool_calls"]:
            if "function" in call:
                call["function"]["arguments"] = convert(call["function"]["arguments"])

    def strike(request: Request, reply: Reply, wire: Wire) -> Wire:
        if request.stream:
            raise CannotApply("the request is streamed")
        return _editing(change)(request, reply, wire)

    return strike


def _only_text(request: Request, reply: Reply, index: int) -> Reply:
    if reply.calls:
        raise CannotApply("the step has calls")
    return reply


def _harmless(name: str, summary: str, dialects: tuple[DialectName, ...], **hooks: Any) -> Fault:
    return Fault(name, summary, "harmless", "turn", dialects=dialects, **hooks)


TABLE = [
    _harmless(
        "text_with_calls",
        "Text comes with the calls.",
        WITH_JSON,
        default=True,
        reply=_with_text(last=False),
    ),
    _harmless(
        "text_after_calls", "Text follows the calls.", ("responses",), reply=_with_text(last=True)
    ),
    _harmless(
        "finish_stop",
        "A reply with calls finishes with `stop`.",
        _CHAT,
        default=True,
        reply=_changed(finish="stop"),
    ),
    _harmless(
        "reasoning_item",
        "A reasoning item comes first, whatever the model, and must be sent back.",
        ("responses",),
        needs_calls=0,
        reply=_changed(reasoning=True),
    ),
    _harmless(
        "reasoning_content",
        "The message has `reasoning_content`, which some providers want echoed.",
        ("tools",),
        wire=_editing(lambda message: message.update(reasoning_content="I need a tool.")),
    ),
    _harmless(
        "empty_tool_calls",
        "A text answer has `tool_calls: []`, which the API refuses when echoed.",
        ("tools",),
        needs_calls=0,
        reply=_only_text,
        wire=_editing(lambda message: message.update(tool_calls=[])),
    ),
    _instead("empty_answer", "The reply has no text and no calls.", Reply()),
    _instead(
        "reasoning_only",
        "Reasoning uses up the token limit, and leaves an empty reply.",
        Reply("", finish="length"),
    ),
    _instead("refusal", "The model refuses.", Reply(refusal="I can't help with that.")),
    _instead("content_filter", "A filter empties the reply.", Reply(finish="content_filter")),
    _instead(
        "finish_without_calls",
        "The reply finishes with `tool_calls`, and has none.",
        Reply(finish="tool_calls"),
        default=False,
    ),
    Fault(
        "call_as_text",
        "The call is written as text.",
        "no_answer",
        "turn",
        False,
        WITH_JSON,
        reply=_as_text,
    ),
    Fault("same_call_forever", "The model makes the same call for ever.", "endless", "turn", True),
    Fault(
        "call_without_tools",
        "A call comes though the request allows none.",
        "odd_call",
        "turn",
        dialects=WITH_JSON,
        reply=_without_tools,
    ),
    Fault(
        "null_arguments",
        "`arguments` is null on the wire.",
        "bad_call",
        "syntax",
        dialects=("tools",),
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
        dialects=("tools",),
        wire=_arguments_as(values.read),
    ),
]
