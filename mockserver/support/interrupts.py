"""Treating a request to terminate as Ctrl-C, so that a run can report what it has."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# `timeout` and some CI runners signal a process and then its group. That is one request to stop.
_ECHO_SECONDS = 2.0
_DEFAULTS = (signal.SIG_DFL, signal.default_int_handler)


@contextmanager
def as_ctrl_c(*names: str, then: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Make these signals call `then` and raise KeyboardInterrupt, unless they have a handler."""
    last = -_ECHO_SECONDS
    clock = time.monotonic  # a test may patch the module's

    def interrupt(number: int, frame: object) -> None:
        nonlocal last
        if clock() - last >= _ECHO_SECONDS:
            last = clock()
            then()
            raise KeyboardInterrupt

    def restore() -> None:
        for number, handler in earlier.items():
            if signal.getsignal(number) is interrupt:
                signal.signal(number, handler)

    on_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names if on_main and hasattr(signal, name)]
    earlier = {n: signal.signal(n, interrupt) for n in numbers if signal.getsignal(n) in _DEFAULTS}
    if hasattr(os, "register_at_fork"):  # a test's own child must die of SIGTERM as it always did
        os.register_at_fork(after_in_child=restore)
    try:
        yield
    finally:
        restore()
