"""Bytes on the wire: JSON replies, server-sent events and their headers."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

from .. import ids, values
from ..model import ApiError, Wire

DONE = b"data: [DONE]\n\n"
_LINE_END = re.compile(rb"\r\n|\r|\n")  # not splitlines(), which also splits inside text
_PIECE = 8  # characters in a fragment
_PIECES = 200  # at most, so that a long text costs no more than its bytes


def _headers(content_type: str) -> dict[str, str]:
    return {
        "content-type": content_type,
        "openai-version": "2020-10-01",
        "openai-processing-ms": "1",
        "x-request-id": ids.request_id(),
    }


def plain(body: Any, status: int = 200) -> Wire:
    return Wire(status, _headers("application/json"), [values.encode(values.dumps(body))])


def stream(frames: Sequence[bytes]) -> Wire:
    return Wire(200, _headers("text/event-stream; charset=utf-8"), frames)


def frame(event: dict[str, Any]) -> bytes:
    """One event. Those of the Responses API have a type, which also names the event."""
    name = f"event: {event['type']}\n" if "type" in event else ""
    return values.encode(f"{name}data: {values.dumps(event)}\n\n")


def pieces(text: str, cuts: Sequence[int]) -> list[str]:
    """Split a text into the fragments of a stream."""
    if not cuts:
        size = max(_PIECE, len(text) // _PIECES)
        return [text[at : at + size] for at in range(0, len(text), size)]
    parts, at, sizes = [], 0, cycle(cuts)
    while at < len(text):
        parts.append(text[at : (at := at + next(sizes))])
    return parts


def envelope(error: ApiError) -> dict[str, Any]:
    details = {"message": error.message, "type": error.type}
    return {"error": {**details, "param": error.param, "code": error.code}}


def render_error(error: ApiError) -> Wire:
    wire = plain(envelope(error), error.status)
    if error.status == 429 or error.status >= 500:
        wire.headers["retry-after-ms"] = "1"  # with 0, the SDK would back off as usual
    return wire


def read_error(body: dict[str, Any], status: int) -> ApiError:
    """An error in OpenAI's envelope, or in one of other providers'."""
    inner = values.as_dict(body.get("error")) or body
    message = inner.get("message") or body.get("error") or body.get("detail") or "(no message)"
    param, code = (values.as_str(inner.get(key)) or None for key in ("param", "code"))
    return ApiError(str(message), param, code, status, values.as_str(inner.get("type")))


def is_stream(body: bytes) -> bool:
    """Cassettes often have the wrong content type, so only the bytes can tell."""
    return body.lstrip().startswith((b"data:", b"event:", b":", b"id:"))


def loaded(body: bytes) -> dict[str, Any]:
    try:
        return values.as_dict(json.loads(body))
    except (ValueError, RecursionError):
        return {}


def events(body: bytes) -> Iterator[dict[str, Any]]:
    """The JSON objects in a stream."""
    for line in _LINE_END.split(body):
        if line.startswith(b"data:") and (event := loaded(line[5:])):
            yield event


def chunks_of(wire: Wire) -> list[bytes]:
    """The frames of a reply of our own."""
    assert isinstance(wire.chunks, Sequence)
    return list(wire.chunks)
