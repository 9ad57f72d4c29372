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
    def apply(request: Request, reply: Reply, wire: Wire) -> Wire:
        # Every dialect's last frames carry the finish, and a plain reply is one frame.
        begun = wire.frames[: (len(wire.frames) - 1) // 3]
        return replace(wire, chunks=[b"".join(begun)], stall=seconds, abort=True)

    summary = "Nothing more comes until the client gives up."
    return Fault("stall", summary, "failure", "http", needs_calls=0, wire=apply)


def http(
    status: int = 502, message: str | None = None, headers: Mapping[str, str] | None = None
) -> Fault:
    words = phrases.get(status, "Error") if message is None else message
    wait = _named_wait(headers or {}) if status == 429 else 0
    return Fault(
        "http",
        "An error with the `status`, `message` and `headers` that you give. By default a 502.",
        "failure",
        "http",
        needs_calls=0,
        retryable=status in _PASSING or status >= 500,
        error=lambda request: ApiError(words, status=status, wait=wait),
        headers=headers,
    )


def _named_wait(headers: Mapping[str, str]) -> float:
    """Return the seconds that these headers ask for. A date asks for none that we could check."""
    given = {name.lower(): value.strip() for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", given.get(name, "")):
            return float(given[name]) * unit
    return 0


def with_headers(wire: Wire, headers: Mapping[str, str] | None) -> Wire:
    """Add the user's headers to a reply. A wait that they name replaces our own."""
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
