"""Real threads, even in a process where gevent has replaced Python's with greenlets."""

from __future__ import annotations

import _thread
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


def real(name: str) -> Any:
    """Return a function of `_thread`, as it was before any patching."""
    monkey = sys.modules.get("gevent.monkey")
    return monkey.get_original("_thread", name) if monkey else getattr(_thread, name)


def pool(workers: int | None = None, name: str = "") -> ThreadPoolExecutor:
    """Make a pool for the server's thread. Under gevent, it does the work in the caller.

    Its workers would be greenlets of the server's thread, which no other thread could join.
    """
    patched = real("start_new_thread") is not _thread.start_new_thread
    return (_AtOnce if patched else ThreadPoolExecutor)(workers, name)


class _AtOnce(ThreadPoolExecutor):
    """Does the work in the caller's thread."""

    def submit(self, work: Callable[..., Any], /, *given: Any, **named: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(work(*given, **named))
        except Exception as error:
            future.set_exception(error)
        return future
