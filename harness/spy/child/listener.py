"""The spy inside a command: it is told each request's tools, and writes down their runs."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import pickle
import socket
from collections.abc import Callable, Collection, Mapping

from ..hooks import Spy, Stub, ToolRun
from ..lookup import CannotWatch
from . import wire
from .finding import find


class Listener:
    def __init__(
        self,
        channel: socket.socket,
        folder: str,
        is_own: Callable[[str], bool],
        stubs: Mapping[str, bytes],
    ) -> None:
        """Each stub is its fields, pickled."""
        self._channel, self._is_own, self._stubs = channel, is_own, stubs
        self._clock, self._runs = (os.path.join(folder, name) for name in (wire.CLOCK, wire.RUNS))
        self._spy = Spy(self._requests, self._write)
        self._to_quote: dict[int, ToolRun] = {}

    def start(self) -> None:
        atexit.register(self._write_quotes)
        _thread.start_new_thread(self._listen, ())  # one that `threading` does not list or await

    def _listen(self) -> None:
        with contextlib.suppress(OSError, EOFError), self._channel:
            while True:
                tools, _ = wire.receive(self._channel)
                with contextlib.suppress(Exception):  # an app's odd object only costs it the spy
                    self._watch(tools)
                wire.send(self._channel, self._spy.names)

    def _watch(self, tools: Mapping[str, Collection[str]]) -> None:
        for name, targets in find(tools, self._is_own).items():
            for target in targets:
                with contextlib.suppress(CannotWatch):
                    self._spy.watch(target, name)
            if targets and name in self._stubs:
                self._spy.stub(name, Stub(**pickle.loads(self._stubs[name])))

    def _requests(self) -> int:
        try:
            return os.stat(self._clock).st_size
        except OSError:
            return 0

    def _write(self, run: ToolRun, *, quotes: bool = False) -> None:
        with contextlib.suppress(Exception):  # the tool must go on whatever happens to its record
            if wire.append(self._runs, (os.getpid(), dict(vars(run))), quotes=quotes):
                self._to_quote[run.number] = run

    def _write_quotes(self) -> None:
        for run in list(self._to_quote.values()):
            self._write(run, quotes=True)
