"""Checking that an upstream's successful reply is complete."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import ApiError, Request
from tooldrill.mockserver.support import sse, values
from tooldrill.mockserver.support.values import as_dict, as_str

from . import bodies
from .interactions import Interaction

_CUT = "broke off before the end of its reply."
_ERROR = "began a reply, and then sent an error: "


def flaw(record: Interaction, request: Request | None, *, measured: bool) -> str:
    """Say what is wrong with a reply, if anything. A `measured` one had a length or chunks."""
    body, kind = record.response, record.headers.get("content-type", "")
    streamed = sse.is_stream(body) and (request is not None or "event-stream" in kind)
    if request is not None:
        answer = dialects.read(request, record.status, body, Memory(partial=True))
        if isinstance(answer, ApiError):
            return _ERROR + values.clip(answer.message, 300)
        if answer is None and not streamed:
            start = values.clip(body[:10_000].decode("utf-8", "replace"))
            return f"answered {record.status} with what is no whole reply of a model: {start!r}"
        if answer is None or not answer.complete:
            return _CUT
        if answer.finish == "error":  # as gateways end a reply whose provider failed
            return _ERROR + "its reason to finish is `error`."
    if streamed:
        events = list(_events(body))
        if events and (error := values.loaded(events[-1]).get("error")):
            return _ERROR + values.clip(as_str(as_dict(error).get("message")) or str(error), 300)
        if any(map(_is_torn, events[-1:])) or any(p.breaks_off(body) for p in dialects.PROVIDERS):
            return _CUT
        return "sent an event that is not valid JSON." if any(map(_is_torn, events)) else ""
    if not measured and "json" in kind and bodies.parsed(body) is None:
        return _CUT if any(map(_is_torn, body.splitlines())) else ""  # or it is JSON Lines
    return ""


def _events(stream: bytes) -> Iterator[bytes]:
    """Yield the data of each event, and any error that follows them as bare JSON."""
    for frame in sse.frames(stream):
        if data := frame.data:
            yield data
        elif (bare := b"".join(frame.lines).strip()).startswith(b"{"):
            yield bare


def _is_torn(text: bytes) -> bool:
    return text.startswith(b"{") and bodies.parsed(text) is None
