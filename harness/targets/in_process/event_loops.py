"""Telling that the app runs on an event loop, which may be closed before the next test.

A library that shares one HTTP client would keep its connection, and fail on it in the next loop.
So such an app's connections are not kept alive.
"""

from __future__ import annotations

import threading
import traceback

from . import stacks

_RUNNERS = ("asyncio.base_events", "asyncio.runners", "trio._core._run", "uvloop")


def is_running() -> bool:
    """On any thread but the caller's, which is the server's."""
    own = threading.get_ident()
    return any(
        frame.f_globals.get("__name__") in _RUNNERS
        for thread, top in stacks.tops().items()
        if thread != own
        for frame, _ in traceback.walk_stack(top)
    )
