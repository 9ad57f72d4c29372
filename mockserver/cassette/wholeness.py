"""Whether an upstream's successful reply came to its end."""

from __future__ import annotations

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
        if answer.finish == "error":  # as gateways end a reply whose provider failed
            return _ERROR + "its reason to finish is `error`."
    if streamed:
        last = _last_event(body)
        if error := values.loaded(last).get("error"):
            return _ERROR + values.clip(as_str(as_dict(error).get("message")) or str(error), 300)
        cut = _is_torn(last) or any(p.breaks_off(body) for p in dialects.PROVIDERS)
        return _CUT if cut else ""
    if not measured and "json" in kind and bodies.parsed(body) is None:
        return _CUT if any(map(_is_torn, body.splitlines())) else ""  # or it is JSON Lines
    return ""


def _last_event(stream: bytes) -> bytes:
    """Its data. An error may also follow the events as bare JSON."""
    last = b""
    for frame in sse.frames(stream):
        bare = b"".join(frame.lines).strip()
        last = frame.data or (bare if bare.startswith(b"{") else last)
    return last


def _is_torn(text: bytes) -> bool:
    return text.startswith(b"{") and bodies.parsed(text) is None
