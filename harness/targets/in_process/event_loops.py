"""Tells whether the app runs on an event loop, which may be closed before the next test.

A library that shares one HTTP client would keep its connection, and fail on it in the next loop. So
such an app's connections are not kept alive.
"""

from __future__ import annotations

import threading

from . import stacks

_RUNNERS = ("asyncio.base_events", "asyncio.runners", "trio._core._run", "uvloop")


def is_running() -> bool:
    """Say whether a loop runs on any thread but the caller's, which is the server's."""
    own = threading.get_ident()
    return any(
        stacks.module_of(frame) in _RUNNERS
        for thread, frames in stacks.by_thread().items()
        if thread != own
        for frame in frames
    )
