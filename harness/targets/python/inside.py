"""Our end of the line to the code that we have inside one run of a command."""

from __future__ import annotations

import os
import pickle
import socket
import tempfile
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tooldrill.harness.judge.evidence import Observation
from tooldrill.harness.spy.child import startup, wire
from tooldrill.harness.spy.hooks import REAL, Stub
from tooldrill.harness.targets import shell
from tooldrill.harness.targets.base import Launch
from tooldrill.harness.targets.environment import Changes
from tooldrill.mockserver.model import Incoming, Tool
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange

from . import records

_ANSWER_SECONDS = 10  # the server waits this long for the spy, and then does without it


def variables(role: str, channel: socket.socket) -> Changes:
    """Those that make Python enter our code first, and find its end of the channel."""
    path = filter(None, [os.path.dirname(startup.__file__), os.environ.get("PYTHONPATH")])
    given = f"{role}:{channel.fileno()}:{os.fstat(channel.fileno()).st_ino}"
    return {"PYTHONPATH": os.pathsep.join(path), wire.VARIABLE: given}


class Inside:
    def __init__(self, launch: Launch, own: Collection[str], *, spy: bool, learn: bool) -> None:
        """With `learn`, the run reports its imports."""
        self._stack = stack = ExitStack()
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tooldrill-")))
        self._channel, self.far_end = map(stack.enter_context, socket.socketpair())
        self._channel.settimeout(_ANSWER_SECONDS)
        self._watched: frozenset[str] = frozenset()
        self._sought: set[str] = set()  # once each: one found later would have runs that we missed
        self._listening = spy
        orders = {"folder": str(self._folder), "own": set(own), "spy": spy, "learn": learn}
        stubs = {name: _packed(stub) for name, stub in launch.stubs.items()}
        wire.send(self._channel, {**orders, "varying": [shell.VARIABLE], "stubs": stubs})
        if spy:
            launch.session.on_request, launch.session.on_tools = self._count, self._offer

    @property
    def entered(self) -> bool:
        """Whether Python has run our code."""
        return (self._folder / wire.CLOCK).exists()

    def imports(self) -> tuple[list[str], set[str]] | None:
        """The libraries' modules in order, and the modules that must be imported afresh."""
        return next(records.read(self._folder / wire.IMPORTS), None)

    def add_to(self, seen: Observation) -> Observation:
        runs = records.tool_runs(self._folder / wire.RUNS)
        return replace(seen, watched=self._watched, tool_runs=runs)

    def close(self) -> None:
        self._listening = False
        self._stack.close()

    def _count(self, incoming: Incoming, exchange: Exchange) -> None:
        try:
            os.truncate(self._folder / wire.CLOCK, exchange.number)
        except OSError:  # we never got in, or the run is over
            self._listening = False

    def _offer(self, tools: Mapping[str, Tool]) -> None:
        wanted = {
            name: list(values.as_dict(values.as_dict(tool.parameters).get("properties")))
            for name, tool in tools.items()
            if name not in self._sought
        }
        if not (wanted and self._listening):
            return
        self._sought.update(wanted)
        try:
            wire.send(self._channel, wanted)
            self._watched = frozenset(wire.receive(self._channel)[0])
        except (OSError, EOFError):  # the app has closed it, or has become another program
            self._listening, self._watched = False, frozenset()


def _packed(stub: Stub) -> bytes:
    return pickle.dumps({k: v for k, v in vars(stub).items() if v is not REAL}, wire.PROTOCOL)
