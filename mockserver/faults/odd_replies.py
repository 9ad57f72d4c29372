"""Replies with an odd shape."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tooldrill.mockserver.model import Reply, Request
from tooldrill.mockserver.support import values

from .fault import CannotApply, Fault, with_json


def with_text(*, last: bool) -> Callable[[Request, Reply, int], Reply]:
    return lambda request, reply, index: replace(
        reply, text=reply.text or "Let me check that.", text_last=last
    )


def _instead(name: str, summary: str, reply: Reply) -> Fault:
    """Make a fault that sends this reply in the step's place."""
    return Fault(
        name,
        summary,
        "no_answer",
        "turn",
        True,
        with_json,
        0,
        reply=lambda *_: replace(reply),
        on_answer=True,
    )


def _as_text(request: Request, reply: Reply, index: int) -> Reply:
    call = reply.calls[index]
    body = values.dumps({"name": call.name, "arguments": values.read(call.arguments)})
    return Reply(f"<tool_call>{body}</tool_call>")


def _without_tools(request: Request, reply: Reply, index: int) -> Reply:
    if request.tools and request.choice != "none":
        raise CannotApply("the request offers tools")
    return reply


TABLE = [
    Fault(
        "text_with_calls",
        "Text comes with the calls.",
        "harmless",
        "turn",
        True,
        with_json,
        reply=with_text(last=False),
    ),
    Fault(
        "line_separator",
        "The answer has U+2028, which some readers of a stream take for the end of a line.",
        "harmless",
        "stream",
        True,
        needs_calls=0,
        reply=lambda request, reply, index: replace(reply, text=f"\u2028{reply.text or ''}"),
        on_answer=True,
        elsewhere=True,
    ),
    _instead("empty_answer", "The reply has no text and no calls.", Reply()),
    _instead(
        "reasoning_only",
        "Reasoning uses up the token limit, and leaves an empty reply.",
        Reply("", finish="length"),
    ),
    _instead("refusal", "The model refuses.", Reply(refusal="I can't help with that.")),
    _instead("content_filter", "A filter empties the reply.", Reply(finish="content_filter")),
    Fault(
        "call_as_text",
        "The call is written as text.",
        "no_answer",
        "turn",
        False,
        with_json,
        reply=_as_text,
    ),
    Fault("same_call_forever", "The model makes the same call for ever.", "endless", "turn", True),
    Fault(
        "call_without_tools",
        "A call comes though the request allows none.",
        "odd_call",
        "turn",
        needs=with_json,
        reply=_without_tools,
        disobeys=True,
    ),
]
