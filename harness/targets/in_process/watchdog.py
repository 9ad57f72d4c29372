"""Ends an app that runs in the test's own thread, when it hangs or will not stop asking."""

from __future__ import annotations

import ctypes
import os
import signal
import threading
from functools import cache

from tooldrill import _clock
from tooldrill.harness.judge.evidence import Outcome
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.support import threads

from . import stacks

_TICK_SECONDS = 0.05
_GRACE_SECONDS = 0.3
_IMPORT_SECONDS = 120  # how long imports may go on past the timeout
_SIGNAL = getattr(signal, "SIGURG", None)  # rarely used, and ignored when it comes late
_armed: list[Watchdog] = []


class Stopped(SystemExit):
    """Ends the app. As a SystemExit, it gets past `except Exception`, uvloop and gevent."""


class Watchdog:
    def __init__(self, session: Session, timeout: float) -> None:
        self.outcome: Outcome | None = None  # set once it has stopped the app
        self._session, self._timeout = session, timeout
        self._thread = threads.real("get_ident")()
        self._count, self._since = session.count, _clock.now()
        self._last_stop = self._importing = 0.0
        self._ticked = self._since
        self._refused: float | None = None
        self._handler = None
        # Only a signal wakes a thread from a sleep or a read, and only the main thread gets one.
        self._signal = _SIGNAL if threading.current_thread() is threading.main_thread() else None
        if self._signal:
            self._handler = signal.signal(self._signal, self._raise)
        _armed.append(self)
        _start()

    def close(self) -> None:
        if self in _armed:
            _armed.remove(self)
            if self._signal:
                signal.signal(self._signal, self._handler or signal.SIG_DFL)

    def _raise(self, *_: object) -> None:
        if self.outcome and self in _armed:
            raise Stopped(self.outcome.summary)

    def tick(self, now: float) -> None:
        session = self._session
        if session.count != self._count or session.busy:
            self._count, self._since = session.count, now
        step, self._ticked = now - self._ticked, now
        modules = self._modules()
        # Start-up is not a hang, and an import that is cut short would break the tests that follow.
        if "importlib._bootstrap" in modules and self._importing < _IMPORT_SECONDS:
            self._importing += step
            self._since = min(now, self._since + step)
            return
        if session.stop.is_set():
            self._refused = self._refused or now
        if self._refused and now > self._refused + _GRACE_SECONDS:
            outcome = Outcome("stopped", "it would not stop asking")
        elif now > self._since + self._timeout:
            outcome = Outcome(
                "hung", f"no request and no end in the timeout of {self._timeout:g} s"
            )
        else:
            return
        if any(name in ("bdb", "pdb") or "pydevd" in name for name in modules):
            self._since, self._refused = now, None
        elif now > self._last_stop + 1:  # again and again, for an app that catches everything
            self.outcome, self._last_stop = outcome, now
            if self._signal:
                signal.pthread_kill(self._thread, self._signal)
            else:
                thread = ctypes.c_ulong(self._thread)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Stopped))

    def _modules(self) -> set[str]:
        """Return the modules on the app's stack."""
        return set(map(stacks.module_of, stacks.by_thread().get(self._thread, ())))


@cache
def _start() -> None:
    def watch() -> None:
        while not pause.acquire(timeout=_TICK_SECONDS):
            for watchdog in list(_armed):
                watchdog.tick(_clock.now())

    pause = threads.real("allocate_lock")()  # tests patch time.sleep
    pause.acquire()
    threads.real("start_new_thread")(watch, ())  # a busy app would starve a greenlet


def _after_fork() -> None:
    """Reset this module in a fork, which has neither the watching thread nor the parent's runs."""
    _armed.clear()
    _start.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
