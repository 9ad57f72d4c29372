"""Looking at what other threads are doing."""

from __future__ import annotations

import gc
import sys
from types import FrameType


def tops() -> dict[int, FrameType]:
    """The innermost frame of each thread, by its id."""
    # Python 3.11 may collect garbage in here, while it holds the lock on the list of threads.
    # If a finaliser then lets in a thread that wants that lock, the process hangs for good.
    was_on = gc.isenabled()
    gc.disable()
    try:
        return sys._current_frames()
    finally:
        if was_on:
            gc.enable()
