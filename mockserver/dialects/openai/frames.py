"""OpenAI's bytes on the wire: headers, events and the error envelope."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tooldrill.mockserver.dialects import retry_headers
from tooldrill.mockserver.model import ApiError, Wire
from tooldrill.mockserver.support import ids, values


def _headers(content_type: str) -> dict[str, str]:
    return {
        "content-type": content_type,
        "openai-version": "2020-10-01",
        "openai-processing-ms": "1",
        "x-request-id": f"req_{ids.hexadecimal(32)}",
    }


def plain(body: Any, status: int = 200) -> Wire:
    return Wire(status, _headers("application/json"), [values.encode(values.dumps(body))])


def stream(frames: Sequence[bytes]) -> Wire:
    return Wire(200, _headers("text/event-stream; charset=utf-8"), frames)


def frame(event: dict[str, Any]) -> bytes:
    """Write one event. In the Responses API, its type is also its name."""
    name = f"event: {event['type']}\n" if "type" in event else ""
    return values.encode(f"{name}data: {values.dumps(event)}\n\n")


def envelope(error: ApiError) -> dict[str, Any]:
    said = {"message": error.message, "type": error.type or "invalid_request_error"}
    return {"error": {**said, "param": error.param, "code": error.code, **(error.details or {})}}


def render_error(error: ApiError) -> Wire:
    wire = plain(envelope(error), error.status)
    if error.status == 429 or error.status >= 500:
        wire.headers.update(retry_headers.of(error))
    return wire


def read_error(body: dict[str, Any], status: int) -> ApiError:
    """Parse an error in OpenAI's envelope, or in that of a compatible server."""
    inner = values.as_dict(body.get("error")) or body
    message = inner.get("message") or body.get("error") or body.get("detail") or "(no message)"
    param, code = (values.as_str(inner.get(key)) or None for key in ("param", "code"))
    return ApiError(str(message), param, code, status, values.as_str(inner.get("type")))
