"""Whether an upstream's successful reply came to its end."""

from __future__ import annotations

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import ApiError, Request
from tooldrill.mockserver.support import sse, values

from . import bodies
from .interactions import Interaction

_CUT = "broke off before the end of its reply."
_ERROR = "began a reply, and then sent an error: "


def flaw(record: Interaction, request: Request | None, *, measured: bool) -> str:
    """What the upstream did wrong, or nothing. HTTP itself shows the end of a `measured` body."""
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
    if streamed:
        data = [frame.data for frame in sse.frames(body) if frame.data]
        if data and (error := values.loaded(data[-1]).get("error")):
            return _ERROR + values.clip(str(error), 300)
        return _CUT if data and _is_torn(data[-1]) else ""
    if not measured and "json" in kind and bodies.parsed(body) is None:
        return _CUT if any(map(_is_torn, body.splitlines())) else ""  # or it is JSON Lines
    return ""


def _is_torn(text: bytes) -> bool:
    return text.startswith(b"{") and bodies.parsed(text) is None
