"""The spy inside a command: it is told each request's tools, and reports their runs.

Orders come down one lasting connection. Each report has a connection of its own, so that threads
and forks of the app need no lock, and no file is needed.
"""

from __future__ import annotations

import _socket  # `socket` may get patched, as by gevent
import _thread
import atexit
import contextlib
import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from .. import mcp_client, subprocesses
from ..attaching import ToolPlan, attach
from ..hooks import Stub, ToolRun
from ..spy import Spy
from . import code_origin, records, wire
from .tripwire import Tripwire

# `threading` does not list or await such a thread. These stay real after gevent has patched it.
_start_new_thread, _allocate_lock = _thread.start_new_thread, _thread.allocate_lock


class Listener:
    def __init__(self, port: int, token: bytes) -> None:
        self._address, self._token = ("127.0.0.1", port), token
        self._spy = Spy(self._requests, self._report, keeps_runs=False)
        self._spy.called = lambda: self._tell("called") or ()
        self._run = 0  # of the app's runs. A service has many
        self._channel = self._call("listen")
        self._orders = wire.receive(self._channel)
        self._is_own = partial(code_origin.is_own, packages=self._orders["own"])
        self._tripwire = Tripwire(self._orders["tripwires"], partial(self._tell, "tripped"))

    def start(self) -> None:
        if self._orders["mcp"]:
            mcp_client.install(self._orders["mcp"])
        if self._orders["is_service"]:  # such as gunicorn, whose workers are forks
            os.register_at_fork(after_in_child=self._start_again)
        # Registered before the app's own handlers, so it runs after them.
        atexit.register(self._stop)
        self._start_thread()
        self._tripwire.arm()

    def _start_again(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            self._channel.close()
            self._channel = self._call("listen")
            wire.receive(self._channel)
            self._start_thread()

    def _start_thread(self) -> None:
        self._process, self._listening = os.getpid(), _allocate_lock()
        self._listening.acquire()
        _start_new_thread(self._listen, ())

    def _stop(self) -> None:
        """Let go of the app. Our thread must end too, as its stack would keep modules alive."""
        self._spy.let_go()
        if os.getpid() == self._process:  # a fork shares the connection, and lacks the thread
            with contextlib.suppress(OSError):
                if self._channel.getpeername() == self._address:  # the app may have closed it
                    self._channel.shutdown(_socket.SHUT_RD)
                    self._listening.acquire(timeout=1)

    def _listen(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                order = wire.receive(self._channel)
                try:
                    answer: tuple[str, Any] = "found", self._attach(**order)
                except Exception as error:
                    answer = "broke", f"{type(error).__name__}: {error}"
                wire.send(self._channel, answer)
        self._listening.release()

    def _attach(self, run: int, tools: Mapping[str, Any], counts_processes: bool) -> Any:
        if run != self._run:
            self._run = run
            self._spy.next_run()
        wanted = {name: _unpacked(fields) for name, fields in tools.items()}
        found = attach(self._spy, wanted, self._is_own) if wanted else {}
        self._tripwire.release({name for name, each in found.items() if each.stubbed})
        processes = subprocesses.count() if counts_processes else 0
        return {name: vars(each) for name, each in found.items()}, processes

    def _requests(self) -> int:
        return self._tell("count") or 0

    def _report(self, run: ToolRun) -> None:
        self._tell("run", os.getpid(), dict(vars(run)))

    def _tell(self, *message: Any) -> Any:
        """Send a message to tooldrill, and return its answer.

        This never raises, since the tool must run even if its record is lost.
        """
        try:
            with contextlib.closing(self._call(*message)) as line:
                return wire.receive(line, records.loads)
        except Exception as error:
            with contextlib.suppress(OSError):
                if self._channel.getpeername() == self._address:  # the app may have closed it
                    wire.send(self._channel, ("failed", f"{type(error).__name__}: {error}"))
            return None

    def _call(self, *message: Any) -> Any:
        data, line = records.dumps(message), _socket.socket()
        try:
            line.settimeout(None)  # the app may have set a default
            line.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            line.connect(self._address)
            line.sendall(self._token)
            wire.send_bytes(line, data)
        except BaseException:
            line.close()
            raise
        return line


def _unpacked(fields: dict[str, Any]) -> ToolPlan:
    stubs = {key: Stub(**fields[key]) for key in ("stub", "fallback") if fields[key] is not None}
    return ToolPlan(**{**fields, **stubs})
