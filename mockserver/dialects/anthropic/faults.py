"""The faults that only Anthropic has, has in a form of its own, or cannot have."""

from __future__ import annotations

import re
from dataclasses import replace

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.faults import NEUTRAL, failures
from tooldrill.mockserver.faults.fault import CannotApply, Fault, with_json
from tooldrill.mockserver.faults.syntax import halved, with_arguments
from tooldrill.mockserver.model import ApiError, Reply, Request, Wire

from . import declared, frames, models, server_tools, thinking
from .reading import Block
from .turn_rules import overflow
from .writing import WithBlocks

_USUAL = {fault.name: fault for fault in NEUTRAL}
_OVERLOADED = ApiError("Overloaded", status=529)
_RATE_LIMITED = (
    "This request would exceed your organization's rate limit of 30,000 input tokens per minute. "
    "Reduce the prompt length or the maximum tokens requested, or try again later."
)
_FRAGMENT = re.compile(rb'_delta","(text|partial_json)":"[^"]')


def _beginning(wire: Wire) -> list[bytes]:
    """Return a stream's frames up to the first fragment of its text or its call."""
    chunks = wire.frames
    first = next((i for i, chunk in enumerate(chunks) if _FRAGMENT.search(chunk)), 1)
    return chunks[: first + 1]


def _never_another_value(request: Request, reply: Reply, index: int) -> Reply:
    raise CannotApply("with Anthropic, an `input` that is whole is always an object")


def _last_call_cut_off(request: Request, reply: Reply, index: int) -> Reply:
    return with_arguments(halved, "length")(request, reply, index or len(reply.calls) - 1)


def _thinking_unasked(request: Request, reply: Reply, index: int) -> Reply:
    if thinking.mode(request):
        raise CannotApply("the request says whether the model may think")
    if not models.is_from(request.model, models.THINKS_UNASKED):
        raise CannotApply("only models from the 5 series on think unasked")
    return replace(reply, reasoning=True)


def _redacted_thinking(request: Request, reply: Reply, index: int) -> Reply:
    if not thinking.is_on(request):
        raise CannotApply("the request does not ask for thinking")
    return WithBlocks.added(reply, thinking.redacted_block())


def _search(request: Request) -> Block:
    if call := server_tools.search(request):
        return call
    raise CannotApply("the request offers neither web search nor tool search")


def _beside_a_search(request: Request, reply: Reply, index: int) -> Reply:
    return WithBlocks.added(reply, call := _search(request), server_tools.result(call))


def _paused(request: Request, reply: Reply, index: int) -> Reply:
    return WithBlocks.added(Reply(finish="pause_turn"), _search(request))


def _not_enforced(request: Request, reply: Reply, index: int) -> Reply:
    tool = request.tools.get(reply.calls[index].name)
    if tool is None or not tool.strict:
        raise CannotApply("the tool is not strict")
    if not (tool.parameters or {}).get("required"):
        raise CannotApply("the tool needs no argument")
    return with_arguments(lambda _: "{}", "schema_enforcement_failed")(request, reply, index)


def _empty_text_block(request: Request, reply: Reply, index: int) -> Reply:
    return WithBlocks.added(reply, {"type": "text", "text": ""})


TABLE = [
    replace(declared.THINKING_UNASKED, reply=_thinking_unasked),
    replace(declared.REDACTED_THINKING, reply=_redacted_thinking),
    replace(declared.SERVER_TOOL, reply=_beside_a_search),
    replace(declared.PAUSE_TURN, reply=_paused),
    replace(declared.SCHEMA_NOT_ENFORCED, reply=_not_enforced),
    replace(declared.EMPTY_TEXT_BLOCK, reply=_empty_text_block),
    Fault(
        "finish_without_calls",
        "The stop reason is `tool_use`, and there is only text.",
        "no_answer",
        "turn",
        needs=with_json,
        needs_calls=0,
        reply=lambda *_: Reply("Let me check that.", finish="tool_use"),
        on_answer=True,
    ),
    replace(_USUAL["one_bad_call"], reply=_last_call_cut_off),
    *(
        replace(_USUAL[name], reply=_never_another_value)
        for name in ("not_an_object", "json_null", "double_encoded", "python_tool")
    ),
    *failures.rate_limits(lambda _, wait: ApiError(_RATE_LIMITED, status=429, wait=wait)),
    failures.worded(failures.SERVER_ERROR, ApiError("Internal server error", status=500)),
    failures.worded(failures.OVERLOADED, _OVERLOADED),
    failures.worded(failures.BAD_KEY, ApiError("invalid x-api-key", status=401)),
    failures.worded(
        failures.CONTEXT_OVERFLOW,
        lambda request: overflow(request, max(1, tokens.estimate(request) - 1)),
    ),
    failures.worded(
        failures.http_failure("request_too_large", "413: the request has too many bytes."),
        ApiError("Request exceeds the maximum size", status=413),
    ),
    failures.worded(
        failures.http_failure("no_credits", "400: the account has no credits."),
        ApiError(
            "Your credit balance is too low to access the Anthropic API. Please go to Plans & "
            "Billing to upgrade or purchase credits."
        ),
    ),
    replace(failures.STREAM_CUT, wire=lambda _, __, wire: frames.stream(_beginning(wire))),
    replace(
        failures.STREAM_ABORT,
        wire=lambda _, __, wire: replace(wire, chunks=_beginning(wire), abort=True),
    ),
    replace(
        failures.STREAM_ERROR,
        wire=lambda _, __, wire: frames.stream(
            [*_beginning(wire), frames.error_frame(_OVERLOADED)]
        ),
        says=_OVERLOADED.message,
    ),
]
