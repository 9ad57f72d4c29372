"""Anthropic's bytes on the wire: headers, events and the error envelope."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tooldrill.mockserver.dialects import retry_headers
from tooldrill.mockserver.model import ApiError, Wire
from tooldrill.mockserver.support import ids, values

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_FINAL = (400, 401, 403, 404, 413)


def new_id(prefix: str) -> str:
    return f"{prefix}_01{ids.letters(22)}"


def plain(body: Any, status: int = 200, request_id: str = "") -> Wire:
    headers = {"content-type": "application/json", "request-id": request_id or new_id("req")}
    return Wire(status, headers, [values.encode(values.dumps(body))])


def stream(frames: Sequence[bytes]) -> Wire:
    kind = "text/event-stream; charset=utf-8"
    return Wire(200, {"content-type": kind, "request-id": new_id("req")}, frames)


def frame(kind: str, **fields: Any) -> bytes:
    """Write one event. The real API pads its JSON with spaces, to hide its length."""
    data = values.dumps({"type": kind, **fields})
    return values.encode(f"event: {kind}\ndata: {data[:-1]}{' ' * (-len(data) % 8)}}}\n\n")


def _details(error: ApiError) -> dict[str, str]:
    usual = "api_error" if error.status >= 500 else "invalid_request_error"
    return {"type": error.type or _TYPES.get(error.status, usual), "message": error.message}


def render_error(error: ApiError) -> Wire:
    request_id = new_id("req")
    body = {"type": "error", "error": _details(error), "request_id": request_id}
    wire = plain(body, error.status, request_id)
    if error.status in _FINAL:
        wire.headers["x-should-retry"] = "false"
    else:
        wire.headers.update(retry_headers.of(error))
    return wire


def error_frame(error: ApiError) -> bytes:
    return frame("error", error={"details": None, **_details(error)})


def read_error(body: dict[str, Any], status: int) -> ApiError:
    inner = values.as_dict(body.get("error")) or body
    message = inner.get("message") or body.get("error") or "(no message)"
    return ApiError(str(message), status=status, type=values.as_str(inner.get("type")))
