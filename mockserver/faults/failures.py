"""Failures of a request or a stream that any provider has.

Each is only declared here. A dialect gives it its own words with `worded`, or its own bytes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tooldrill.mockserver.model import ApiError, Request

from .fault import Fault


def http_failure(name: str, summary: str, *, retryable: bool = False) -> Fault:
    return Fault(name, summary, "failure", "http", True, needs_calls=0, retryable=retryable)


def stream_failure(name: str, summary: str, *, default: bool = True) -> Fault:
    return Fault(name, summary, "failure", "stream", default, needs_calls=0)


def worded(fault: Fault, error: ApiError | Callable[[Request], ApiError]) -> Fault:
    return replace(fault, error=error if callable(error) else lambda request: error)


def rate_limits(error: Callable[[Request, float], ApiError]) -> list[Fault]:
    """Return both faults of a rate limit. `error` words one that names a wait, which may be 0."""
    return [
        worded(RATE_LIMIT, lambda request: error(request, 0)),
        worded(RETRY_AFTER, lambda request: error(request, WAIT_SECONDS)),
    ]


WAIT_SECONDS: float = 2
RATE_LIMIT = http_failure("rate_limit", "429: too many tokens a minute.", retryable=True)
RETRY_AFTER = http_failure(
    "retry_after",
    "429 that names a wait of two seconds. Each retry before then gets it again.",
    retryable=True,
)
SERVER_ERROR = http_failure("server_error", "500: the server failed.", retryable=True)
OVERLOADED = http_failure("overloaded", "503: the servers are overloaded.", retryable=True)
BAD_KEY = http_failure("bad_key", "401: the key is wrong.")
CONTEXT_OVERFLOW = http_failure("context_overflow", "400: the request is too long for the model.")
STREAM_CUT = stream_failure("stream_cut", "The stream closes cleanly, with no finish.")
STREAM_ABORT = stream_failure("stream_abort", "The connection drops in mid-stream.")
STREAM_ERROR = stream_failure("stream_error", "An error comes in mid-stream.")
