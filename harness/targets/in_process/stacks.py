"""Reads the stacks of other threads."""

from __future__ import annotations

import gc
import os
import sys
import traceback
from _thread import RLock  # gevent leaves this one real
from types import FrameType

_looking = RLock()


def by_thread() -> dict[int, list[FrameType]]:
    """Return the frames of each thread, innermost first."""
    # Python 3.11 may collect garbage half-way through making a frame's object. If a finaliser then
    # lets another thread run, the process hangs, or crashes on a frame that has gone.
    with _looking:
        was_on = gc.isenabled()
        gc.disable()
        try:
            return {
                thread: [frame for frame, _ in traceback.walk_stack(top)]
                for thread, top in sys._current_frames().items()
            }
        finally:
            if was_on:
                gc.enable()


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


if hasattr(os, "register_at_fork"):  # a child must not begin with the lock held, or no collector
    os.register_at_fork(
        before=_looking.acquire,
        after_in_parent=_looking.release,
        after_in_child=_looking.release,
    )
