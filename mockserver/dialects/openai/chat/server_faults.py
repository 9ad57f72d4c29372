"""What only compatible servers do. A server's row names those that are its own."""

from __future__ import annotations

from dataclasses import replace

from tooldrill.mockserver.dialects.openai import frames
from tooldrill.mockserver.faults.fault import CannotApply, Fault, with_ids
from tooldrill.mockserver.model import ApiError, Reply, Request, Wire
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_list

from . import writing

_INVALID = "Tool call validation failed: tool call validation failed"
_NOT_CALLED = "Tool choice is required, but model did not call a tool"
_FINISH = b'"finish_reason":"error"'


def _failed_generation(request: Request, message: str, generation: str) -> Wire:
    error = ApiError(message, code="tool_use_failed", details={"failed_generation": generation})
    if not request.stream:
        return frames.render_error(error)
    opening = writing.stream(request, Reply(), ['{"role":"assistant","content":null}']).frames[0]
    body = {"error": {**frames.envelope(error)["error"], "status_code": error.status}}
    return frames.stream([opening, b"event: error\n" + frames.frame(body)])


def _tool_use_failed(request: Request, reply: Reply, wire: Wire) -> Wire:
    name = reply.calls[0].name
    schema = as_dict(request.tools[name].parameters) if name in request.tools else {}
    if not (required := as_list(schema.get("required"))):
        raise CannotApply("the tool has no required argument")
    message = (
        f"{_INVALID}: parameters for tool {name} did not match schema: errors: [missing "
        f"properties: {', '.join(map(repr, required))}]"
    )
    return _failed_generation(request, message, values.dumps({"name": name, "arguments": {}}))


def _must_call(request: Request, reply: Reply, index: int) -> Reply:
    if request.choice not in ("required", "named"):
        raise CannotApply("the request does not force a call")
    return reply


def _finish_error(request: Request, reply: Reply, wire: Wire) -> Wire:
    native = _FINISH + b',"native_finish_reason":"MALFORMED_FUNCTION_CALL"'
    return replace(wire, chunks=[frame.replace(_FINISH, native) for frame in wire.frames])


def _named_ids(request: Request, reply: Reply, index: int) -> Reply:
    numbered = enumerate(reply.calls, sum(len(message.calls) for message in request.messages))
    return replace(reply, calls=[replace(c, id=f"functions.{c.name}:{n}") for n, c in numbered])


TABLE = [
    Fault(
        "tool_use_failed",
        "400: the server holds back a call that breaks its schema. In a stream it follows a 200.",
        "failure",
        "http",
        needs=with_ids,
        wire=_tool_use_failed,
        says=_INVALID,
    ),
    Fault(
        "tool_not_called",
        "400: a call was forced, and the model wrote text. In a stream it follows a 200.",
        "failure",
        "http",
        needs=with_ids,
        reply=_must_call,
        wire=lambda request, reply, wire: _failed_generation(request, _NOT_CALLED, "Let me see."),
        says=_NOT_CALLED,
    ),
    Fault(
        "finish_error",
        "A 200 finishes with `error`, and has no content: the model wrote a malformed call.",
        "no_answer",
        "turn",
        needs=with_ids,
        needs_calls=0,
        reply=lambda *_: Reply(finish="error"),
        wire=_finish_error,
    ),
    Fault(
        "named_ids",
        "Ids are the tool's name and a count, as in `functions.search:0`.",
        "odd_call",
        "batch",
        needs=with_ids,
        reply=_named_ids,
    ),
]
