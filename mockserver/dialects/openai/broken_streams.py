"""Streams that break off, on either API."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tooldrill.mockserver.faults import failures
from tooldrill.mockserver.faults.fault import Fault
from tooldrill.mockserver.model import Reply, Request, Wire

from . import frames
from .http_faults import SERVER_ERROR


def beginning(wire: Wire) -> list[bytes]:
    """Return a stream's frames up to its first fragment."""
    chunks = wire.frames
    for index, chunk in enumerate(chunks[:-2]):
        if re.search(rb'"(delta|content|arguments|input)":"[^"]', chunk):
            return chunks[: index + 1]
    return chunks[:1]


def ending_in(event: Callable[[int], dict[str, Any]]) -> Callable[[Request, Reply, Wire], Wire]:
    """Make a fault that ends a stream with `event`, which gets the number of events so far."""

    def apply(request: Request, reply: Reply, wire: Wire) -> Wire:
        begun = beginning(wire)
        return frames.stream([*begun, frames.frame(event(len(begun)))])

    return apply


def broken_streams(error_event: Callable[[int], dict[str, Any]]) -> list[Fault]:
    return [
        replace(
            failures.STREAM_CUT, wire=lambda request, reply, wire: frames.stream(beginning(wire))
        ),
        replace(
            failures.STREAM_ABORT,
            wire=lambda request, reply, wire: replace(wire, chunks=beginning(wire), abort=True),
        ),
        replace(failures.STREAM_ERROR, wire=ending_in(error_event), says=SERVER_ERROR.message),
    ]
