"""Gemini's bytes on the wire: headers, events and the error envelope."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from tooldrill.mockserver.model import ApiError, Wire
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

from . import proto

EVENT_STREAM = "text/event-stream"
_JSON = "application/json; charset=UTF-8"
_RPC = "type.googleapis.com/google.rpc"
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    500: "INTERNAL",
    501: "UNIMPLEMENTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def plain(body: Any, status: int = 200) -> Wire:
    return Wire(status, {"content-type": _JSON}, [values.encode(values.dumps(body))])


def stream(chunks: Sequence[dict[str, Any]], *, as_array: bool) -> Wire:
    """Write one frame for each chunk, which is a whole reply object. No event marks the end."""
    texts = [values.encode(values.dumps(chunk)) for chunk in chunks]
    if not as_array:
        return Wire(200, {"content-type": EVENT_STREAM}, [b"data: %s\r\n\r\n" % t for t in texts])
    frames = [(b"\n,\r\n" if index else b"[") + text for index, text in enumerate(texts)]
    frames[-1] += b"\n]"
    return Wire(200, {"content-type": _JSON}, frames)


def envelope(error: ApiError) -> dict[str, Any]:
    details: list[dict[str, str]] = []
    if error.code:
        domain = "tooldrill" if error.is_ours else "googleapis.com"
        details.append({"@type": f"{_RPC}.ErrorInfo", "reason": error.code, "domain": domain})
    if error.status == 429:  # there is no Retry-After
        details.append({"@type": f"{_RPC}.RetryInfo", "retryDelay": f"{error.wait:g}s"})
    status = _STATUSES.get(error.status, "UNKNOWN")
    inner = {"code": error.status, "message": error.message, "status": status}
    return {"error": {**inner, "details": details} if details else inner}


def render_error(error: ApiError) -> Wire:
    return plain(envelope(error), error.status)


def bare_error(error: ApiError) -> bytes:
    """Write an error inside a stream as Gemini does: on several lines, with no `data:`."""
    return json.dumps(envelope(error), indent=2).encode() + b"\n"


def read_error(body: bytes, status: int) -> ApiError:
    text = body.decode("utf-8", "replace")
    for document in dicts(proto.repeated(values.read(text))):
        if document.get("error"):
            return error_in(document, status)
    return ApiError(text, status=status)


def error_in(document: dict[str, Any], status: int) -> ApiError:
    inner = as_dict(document["error"])
    reasons = (as_str(detail.get("reason")) for detail in dicts(inner.get("details")))
    message = str(inner.get("message") or document["error"])
    return ApiError(
        message, None, next(filter(None, reasons), None), status, as_str(inner.get("status"))
    )
