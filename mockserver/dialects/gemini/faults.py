"""The faults that only Gemini has, or has in words of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.faults import failures, syntax, transport
from tooldrill.mockserver.faults.fault import CannotApply
from tooldrill.mockserver.model import ApiError, Reply, Request, Wire

from . import declared, frames, writing
from .turn_rules import overflow

_OVERLOADED = ApiError("The model is overloaded. Please try again later.", status=503)
_INTERNAL = ApiError(
    "An internal error has occurred. Please retry or report in "
    "https://developers.generativeai.google/guide/troubleshooting",
    status=500,
)
_BAD_KEY = ApiError("API key not valid. Please pass a valid API key.", code="API_KEY_INVALID")


def _rate_limit(request: Request, wait: float) -> ApiError:
    return ApiError(
        "You exceeded your current quota, please check your plan and billing details. For more "
        "information on this error, head to: https://ai.google.dev/gemini-api/docs/rate-limits. "
        "To monitor your current usage, head to: https://ai.dev/rate-limit. \n* Quota exceeded "
        "for metric: generativelanguage.googleapis.com/generate_content_paid_tier_input_token_"
        f"count, limit: 1000000, model: {request.model}\nPlease retry in {wait or 0.001:g}s.",
        status=429,
        wait=wait,
    )


def _beginning(request: Request, reply: Reply) -> Wire:
    """Write a stream's first chunk. It has no call, since a call arrives whole and may be run."""
    first = writing.opening(request, reply)[:1] or [{"text": ""}]
    wire = writing.written(request, reply, [writing.candidate(first)] * 2)
    return replace(wire, chunks=wire.frames[:1])


def _ending_in_error(request: Request, reply: Reply, wire: Wire) -> Wire:
    error = frames.bare_error(_OVERLOADED)
    ending = b"\n,\r\n%s]" % error if writing.is_array(request) else error
    return replace(wire, chunks=[*_beginning(request, reply).frames, ending])


def _torn(request: Request, reply: Reply, wire: Wire) -> Wire:
    (frame,) = _beginning(request, reply).frames
    return replace(wire, chunks=[frame[: len(frame) // 2]])


def _finish_alone(request: Request, reply: Reply, wire: Wire) -> Wire:
    *earlier, last = writing.streamed(request, reply)
    content = last.pop("content", None)
    return writing.written(
        request, reply, [*earlier, *[{"content": content}] * bool(content), last]
    )


def _one_chunk(request: Request, reply: Reply, wire: Wire) -> Wire:
    parts = [*writing.opening(request, reply), *writing.call_parts(request, reply)]
    last = writing.streamed(request, reply)[-1]
    return writing.written(request, reply, [{**last, **writing.candidate(parts)}])


def _blocked(request: Request, reply: Reply, wire: Wire) -> Wire:
    feedback = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
    return writing.with_usage(request, reply, [feedback])


def _without_ids(request: Request, reply: Reply, index: int) -> Reply:
    return replace(reply, calls=[replace(call, id="") for call in reply.calls])


def _instead(finish: str) -> Callable[[Request, Reply, int], Reply]:
    return lambda request, reply, index: Reply(finish=finish)


def _never_broken(request: Request, reply: Reply, index: int) -> Reply:
    raise CannotApply(
        "Gemini sends a call whole, with an object for arguments. Its form of a broken call is "
        f"the fault {declared.MALFORMED_CALL.name}"
    )


TABLE = [
    *failures.rate_limits(_rate_limit),
    replace(failures.SERVER_ERROR, error=lambda request: _INTERNAL),
    replace(failures.OVERLOADED, error=lambda request: _OVERLOADED),
    replace(failures.BAD_KEY, summary="400: the key is wrong.", error=lambda request: _BAD_KEY),
    replace(
        failures.CONTEXT_OVERFLOW,
        error=lambda request: overflow(request, max(1, tokens.estimate(request) - 1)),
    ),
    replace(failures.STREAM_CUT, wire=lambda request, reply, wire: _beginning(request, reply)),
    replace(
        failures.STREAM_ABORT,
        wire=lambda request, reply, wire: replace(_beginning(request, reply), abort=True),
    ),
    replace(failures.STREAM_ERROR, wire=_ending_in_error, says=_OVERLOADED.message),
    replace(declared.TORN_CHUNK, wire=_torn),
    replace(declared.MALFORMED_CALL, reply=_instead(writing.MALFORMED)),
    replace(declared.UNEXPECTED_CALL, reply=_instead("UNEXPECTED_TOOL_CALL")),
    replace(declared.PROMPT_BLOCKED, reply=_instead("content_filter"), wire=_blocked),
    replace(declared.NO_IDS, reply=_without_ids),
    replace(declared.ONE_CHUNK, wire=_one_chunk),
    replace(declared.FINISH_ALONE, wire=_finish_alone),
    replace(transport.KEEP_ALIVE, default=False),  # Google's own SDKs cannot read comments
    *(replace(fault, reply=_never_broken) for fault in syntax.TABLE),
]
