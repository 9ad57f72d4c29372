"""A process that has imported the app's libraries, and the runs that are forked from it."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Any
from urllib.parse import urlsplit

import psutil

from tooldrill.harness.spy.child import wire
from tooldrill.harness.targets import command, shell
from tooldrill.harness.targets.base import Launch
from tooldrill.harness.targets.command import Command, Process

from . import inside

_DRAIN_SECONDS = 0.02  # for the last request of an app that was killed to be turned away


class Broken(Exception):
    """The template has died, or does not answer."""


class Template:
    """Serves one run at a time.

    Its port, key and other variables never change, so a library may read them as it is imported.
    """

    def __init__(self, app: Command, launch: Launch) -> None:
        """`launch` lends a session, with which to open the port."""
        self._app, self._timeout = app, launch.timeout
        self._asked_for = self._unanswered = 0
        self._said = bytearray()
        with ExitStack() as stack:
            self._pointing, url, self._mark = app.point(launch, stack)
            self._port = urlsplit(url).port or 0
            self._sessions = app.server.sessions.by_port
            self._sessions.pop(self._port)
            stack.callback(self._sessions.setdefault, self._port, launch.session)
            self._channel, far_end = map(stack.enter_context, socket.socketpair())
            variables = {**self._pointing.variables, **inside.variables("template", far_end)}
            blank = Launch(launch.session, launch.timeout, stdin="")
            process = app.spawn(blank, variables, self._mark, [far_end.fileno()])
            stack.callback(command.end, process, self._mark)
            far_end.close()
            assert process.stdin and process.stdout and process.stderr
            process.stdin.close()
            for pipe in (process.stdout, process.stderr):
                command.collect(pipe, self._said)
            own = psutil.Process(self._answer())
            self._spared = {own.pid, *(parent.pid for parent in own.parents())}
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def load(self, names: Sequence[str], afresh: set[str]) -> None:
        """Begin to import these modules. The list only ever grows."""
        if new := names[self._asked_for :]:
            self._send(("import", new, afresh))
            self._asked_for, self._unanswered = len(names), self._unanswered + 1

    def loaded(self) -> set[str]:
        """Wait for the imports. Gives the modules that were unfit; with any, close this."""
        answers = [self._answer() for _ in range(self._unanswered)]
        self._unanswered = 0
        return set().union(*answers)

    def start(self, launch: Launch, channel: socket.socket, stack: ExitStack) -> Process:
        """The run takes over `stack`."""
        arguments = shell.with_prompt(self._app.arguments, launch.prompt)
        stack.enter_context(self._serving(launch))
        with ExitStack() as far_ends:
            pipes = [os.pipe() for _ in range(3)]
            theirs = [pipes[0][0], pipes[1][1], pipes[2][1]]
            for descriptor in theirs:
                far_ends.callback(os.close, descriptor)
            ours = open(pipes[0][1], "wb"), open(pipes[1][0], "rb"), open(pipes[2][0], "rb")  # noqa: SIM115
            order = "fork", arguments, {shell.VARIABLE: launch.prompt}
            self._send(order, [*theirs, channel.fileno()])
            child = _Fork(self._channel, self._answer(), *ours)
        stack.callback(command.end, child, self._mark, self._spared)
        return Process(self._app, launch, child, self._pointing, stack)

    @contextlib.contextmanager
    def _serving(self, launch: Launch) -> Iterator[None]:
        self._sessions[self._port] = launch.session
        try:
            yield
        finally:
            del self._sessions[self._port]
            if launch.session.stop.is_set():
                time.sleep(_DRAIN_SECONDS)

    def _send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        try:
            wire.send(self._channel, message, descriptors)
        except OSError:
            raise self._broken() from None

    def _answer(self) -> Any:
        deadline = time.monotonic() + self._timeout
        while not select.select([self._channel], [], [], 0.05)[0]:
            if command.cancelled.is_set():
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                raise Broken(f"importing its libraries took over {self._timeout:g} s")
        try:
            return wire.receive(self._channel)[0]
        except (OSError, EOFError):
            raise self._broken() from None

    def _broken(self) -> Broken:
        last = self._said.decode("utf-8", "replace").strip().rpartition("\n")[2]
        return Broken(f"the process that holds its libraries ended{f' ({last})' if last else ''}")


class _Fork:
    """The template's child, as if it were ours. The template tells us how it ends."""

    def __init__(
        self,
        channel: socket.socket,
        pid: int,
        stdin: IO[bytes],
        stdout: IO[bytes],
        stderr: IO[bytes],
    ) -> None:
        self.pid = pid
        self.stdin: IO[bytes] | None = stdin
        self.stdout: IO[bytes] | None = stdout
        self.stderr: IO[bytes] | None = stderr
        self._code: int | None = None
        self._channel, self._waiting = channel, threading.Lock()

    def wait(self) -> int:
        with self._waiting:
            if self._code is None:
                try:
                    self._code = wire.receive(self._channel)[0]
                except (OSError, EOFError):
                    self._code = -signal.SIGKILL
            return self._code

    def kill(self) -> None:
        if self._code is None:
            with contextlib.suppress(OSError):
                os.kill(self.pid, signal.SIGKILL)
