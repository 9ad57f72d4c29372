"""What the server, or a gateway before it, does to any provider's reply."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from http.client import responses as phrases

from tooldrill.mockserver.model import ApiError, Reply, Request, Wire
from tooldrill.mockserver.support import limits

from .fault import CannotApply, Fault

_COMMENT = b": keep-alive\n\n"
_PASSING = (408, 409, 429)  # and each 5xx


def _keep_alive(request: Request, reply: Reply, wire: Wire) -> Wire:
    if not wire.headers.get("content-type", "").startswith("text/event-stream"):
        raise CannotApply("the stream is not one of server-sent events")
    first, *rest = wire.frames
    return replace(wire, chunks=[_COMMENT, first, *([_COMMENT] if rest else []), *rest])


def stall(seconds: float = limits.DELAY_SECONDS) -> Fault:
    def strike(request: Request, reply: Reply, wire: Wire) -> Wire:
        # Every dialect's last frames carry the finish, and a plain reply is one frame.
        begun = wire.frames[: (len(wire.frames) - 1) // 3]
        return replace(wire, chunks=[b"".join(begun)], stall=seconds, abort=True)

    summary = "Nothing more comes until the client gives up."
    return Fault("stall", summary, "failure", "http", needs_calls=0, wire=strike)


def http(
    status: int = 502, message: str | None = None, headers: Mapping[str, str] | None = None
) -> Fault:
    words = phrases.get(status, "Error") if message is None else message
    return Fault(
        "http",
        "An error with the `status`, `message` and `headers` that you give. By default a 502.",
        "failure",
        "http",
        needs_calls=0,
        retryable=status in _PASSING or status >= 500,
        error=lambda request: ApiError(words, status=status),
        headers=headers,
    )


def with_headers(wire: Wire, headers: Mapping[str, str] | None) -> Wire:
    """A wait that the user gave must not be outranked by the short one that we suggest."""
    given = {name.lower(): value for name, value in (headers or {}).items()}
    waits = re.compile("retry-after").match
    own = {k: v for k, v in wire.headers.items() if not (waits(k) and any(map(waits, given)))}
    return replace(wire, headers=own | given)


KEEP_ALIVE = Fault(
    "keep_alive",
    "The stream has comment lines, as gateways and other providers send.",
    "harmless",
    "stream",
    True,
    needs_calls=0,
    wire=_keep_alive,
    elsewhere=True,
)
TABLE = [KEEP_ALIVE, stall(), http()]
WITH_OPTIONS: dict[str, Callable[..., Fault]] = {"stall": stall, "http": http}
