"""A process that has run the app's first imports, and the runs that are forked from it."""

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

from tooldrill.harness.spy.child import wire
from tooldrill.harness.targets import command, shell
from tooldrill.harness.targets.base import Launch
from tooldrill.harness.targets.command import Command, Process
from tooldrill.harness.targets.process_tree import ProcessTree

from .commands import PythonCommand
from .spy_connection import startup_variables

_DRAIN_SECONDS = 0.02  # for the last request of an app that was killed to be turned away


class Broken(Exception):
    """The template has died, or does not answer."""


class Template:
    """Serves one run at a time.

    Its port, key and other variables never change, so a library may read them as it is imported.
    """

    def __init__(self, app: Command, launch: Launch) -> None:
        """Start the process. `launch` is needed only for a session with which to open the port."""
        self._app, self._timeout = app, launch.timeout
        self._said = bytearray()
        with ExitStack() as stack:
            self._routing, url = app.route(launch, stack)
            self._url, self._port = url, urlsplit(url).port or 0
            self._sessions = app.server.sessions.by_port
            self._sessions.pop(self._port)
            stack.callback(self._sessions.setdefault, self._port, launch.session)
            self._channel, far_end = map(stack.enter_context, socket.socketpair())
            address = f"template:{far_end.fileno()}:{os.fstat(far_end.fileno()).st_ino}"
            variables = {**self._routing.variables, **startup_variables(address)}
            blank = Launch(launch.session, launch.timeout, stdin="")
            process, _ = app.spawn(blank, variables, stack, [far_end.fileno()])
            far_end.close()
            assert process.stdin and process.stdout and process.stderr
            process.stdin.close()
            for pipe in (process.stdout, process.stderr):
                command.collect(pipe, self._said)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def import_ahead(self, app: PythonCommand, limit: int | None) -> int | None:
        """Run the app's first imports. If one cannot be shared, return its number.

        This template must then be closed.
        """
        self._send((app.form, app.main, limit))
        unshareable: int | None = self._answer()
        return unshareable

    def start(self, launch: Launch, address: str, stack: ExitStack) -> Process:
        """Fork a run, which takes over `stack`."""
        arguments = shell.with_values(self._app.arguments, launch.prompt, launch.chat_id, self._url)
        stack.enter_context(self._serving(launch))
        with ExitStack() as far_ends:
            pipes = [os.pipe() for _ in range(3)]
            theirs = [pipes[0][0], pipes[1][1], pipes[2][1]]
            for descriptor in theirs:
                far_ends.callback(os.close, descriptor)
            ours = open(pipes[0][1], "wb"), open(pipes[1][0], "rb"), open(pipes[2][0], "rb")  # noqa: SIM115
            tree = ProcessTree()
            variables = {**shell.variables(launch.prompt, launch.chat_id), **tree.variables}
            self._send((arguments, variables, address), theirs)
            child = _Fork(self._channel, self._answer(), *ours)
        command.adopt(child, tree, stack)
        return Process(self._app, launch, child, tree, self._routing, stack)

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
            if descriptors:
                socket.send_fds(self._channel, [b"."], descriptors)
            wire.send(self._channel, message)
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
            return wire.receive(self._channel)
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
                    self._code = wire.receive(self._channel)
                except (OSError, EOFError):
                    self._code = -signal.SIGKILL
            return self._code

    def kill(self) -> None:
        if self._code is None:
            with contextlib.suppress(OSError):
                os.kill(self.pid, signal.SIGKILL)
