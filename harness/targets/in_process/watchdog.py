"""Ending an app that runs in the test's own thread, when it hangs or will not stop asking."""

from __future__ import annotations

import ctypes
import signal
import sys
import threading
import traceback
from functools import cache

from tooldrill import _clock
from tooldrill.harness.judge.evidence import Outcome
from tooldrill.mockserver.session import Session

_TICK_SECONDS = 0.05
_GRACE_SECONDS = 0.3
_SIGNAL = getattr(signal, "SIGURG", None)  # rarely used, and ignored when it comes late
_armed: list[Watchdog] = []


class Stopped(BaseException):
    """Not an Exception, so that a loop which catches those cannot swallow it."""


class Watchdog:
    def __init__(self, session: Session, timeout: float) -> None:
        self.outcome: Outcome | None = None  # set once it has struck
        self._session, self._timeout = session, timeout
        self._thread = threading.get_ident()
        self._count, self._since = session.count, _clock.now()
        self._struck = 0.0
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
        if session.stop.is_set():
            self._refused = self._refused or now
        if self._refused and now > self._refused + _GRACE_SECONDS:
            outcome = Outcome("stopped", "it would not stop asking")
        elif now > self._since + self._timeout:
            outcome = Outcome("hung", f"no request and no end for {self._timeout:g} s")
        else:
            return
        if self._in_debugger():
            self._since, self._refused = now, None
        elif now > self._struck + 1:  # again and again, for an app that catches everything
            self.outcome, self._struck = outcome, now
            if self._signal:
                signal.pthread_kill(self._thread, self._signal)
            else:
                thread = ctypes.c_ulong(self._thread)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Stopped))

    def _in_debugger(self) -> bool:
        top = sys._current_frames().get(self._thread)
        modules = (str(f.f_globals.get("__name__")) for f, _ in traceback.walk_stack(top))
        return any(name in ("bdb", "pdb") or "pydevd" in name for name in modules)


@cache
def _start() -> None:
    def watch() -> None:
        while True:
            pause.wait(_TICK_SECONDS)
            for watchdog in list(_armed):
                watchdog.tick(_clock.now())

    pause = threading.Event()  # tests patch time.sleep
    threading.Thread(target=watch, name="tooldrill-watchdog", daemon=True).start()
