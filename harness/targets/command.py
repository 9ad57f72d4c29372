"""Running an app as a command, and ending it with all its children."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO, Any, Protocol, TextIO

import psutil

from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.settings import Settings
from tooldrill.mockserver import facts
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.support import redact
from tooldrill.mockserver.support.errors import UsageError

from . import environment, exits, shell
from .base import Launch, Running
from .pointing import Pointing

_NO_PROMPT = "If it takes its question as an argument, add {prompt} to the command."
_OUTPUT_BYTES = 64 * 1024
_ERROR_BYTES = 16 * 1024 * 1024  # Node.js prints all that an error holds after its frames
MARK = "TOOLDRILL_RUN"
GRACE_SECONDS = 1.0  # for an app that was refused to end by itself

cancelled = threading.Event()  # set on Ctrl-C, so that commands on other threads end too


@dataclass(frozen=True, slots=True)
class Command:
    """The target that starts a process for each run. Runs may go on at once."""

    arguments: Sequence[str]
    server: Server
    settings: Settings
    attached: bool = False  # it has our standard input, and we show what it writes

    def start(self, launch: Launch) -> Running:
        return self.start_with(launch, {}, ())

    def start_with(
        self, launch: Launch, variables: environment.Changes, descriptors: Sequence[int]
    ) -> Running:
        """The app also inherits these."""
        with ExitStack() as stack:
            pointing, _, mark = self.point(launch, stack)
            child = self.spawn(launch, {**pointing.variables, **variables}, mark, descriptors)
            stack.callback(end, child, mark)
            return Process(self, launch, child, pointing, stack)

    def point(self, launch: Launch, stack: ExitStack) -> tuple[Pointing, str, str]:
        """Open a port for the session. Also gives its URL, and a mark for the app's processes."""
        url = stack.enter_context(self.server.port_for(launch.session))
        settings = launch.serving(self.settings)
        pointing = Pointing(self.server, url, self.arguments, settings, recording=launch.recording)
        stack.callback(pointing.close)
        return pointing, url, os.urandom(8).hex()

    def spawn(
        self, launch: Launch, variables: environment.Changes, mark: str, descriptors: Sequence[int]
    ) -> Child:
        arguments = shell.with_prompt(shell.located(self.arguments), launch.prompt)
        env = environment.whole({**variables, shell.VARIABLE: launch.prompt, MARK: mark})
        if self.attached:
            env["PYTHONUNBUFFERED"] = "1"  # a person may be waiting for what it prints
        try:
            return subprocess.Popen(
                list(map(_native, arguments)),
                env={name: _native(value) for name, value in env.items()},
                stdin=None if launch.stdin is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=descriptors,
            )
        except OSError as error:
            raise UsageError(f"cannot run {arguments[0]}: {error.strerror}") from None


class Child(Protocol):
    """What we need of `subprocess.Popen`."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None
    stderr: IO[bytes] | None

    def wait(self) -> int: ...

    def kill(self) -> None: ...


class Process:
    """One run of a command. It takes over `stack`, which must end the child."""

    def __init__(
        self, command: Command, launch: Launch, child: Child, pointing: Pointing, stack: ExitStack
    ) -> None:
        self._command, self._launch, self._child, self._pointing = command, launch, child, pointing
        self._out, self._err = bytearray(), bytearray()
        assert child.stdout and child.stderr
        streams, redactor = (sys.stdout, sys.stderr), launch.session.redactor
        shown = [_Shown(stream, redactor) if command.attached else None for stream in streams]
        self._readers = [
            collect(child.stdout, self._out, _OUTPUT_BYTES, shown[0]),
            collect(child.stderr, self._err, _ERROR_BYTES, shown[1]),
        ]
        if child.stdin:
            _start(_feed, child.stdin, launch.stdin)
        self._cleanup = stack.pop_all()

    def finish(self) -> Observation:
        with self._cleanup:
            ended = self._wait()
            found = self._pointing.facts()
        for reader in self._readers:
            reader.join(1)
        stdout, stderr = (data.decode("utf-8", "replace") for data in (self._out, self._err))
        if ended is None:
            script = _script_in(self._command.arguments)
            outcome = exits.of_exit(self._child.wait(), stdout, stderr, script)
        else:
            outcome = replace(ended, trace=exits.tail_of(stderr), output=stdout)
        has_prompt = any(shell.PLACEHOLDER in part for part in self._command.arguments)
        if outcome.kind in ("crashed", "gave_up") and self._launch.prompt and not has_prompt:
            found = [*found, (facts.Detour(_NO_PROMPT), None)]
        return Observation(outcome, facts=found)

    def _wait(self) -> Outcome | None:
        """None when the app ended by itself."""
        timeout, session = self._launch.timeout, self._launch.session
        deadline, refused, started = time.monotonic() + timeout, None, False
        waiter = _start(self._child.wait)
        while waiter.is_alive():
            waiter.join(0.05)
            now = time.monotonic()
            if cancelled.is_set():
                raise KeyboardInterrupt
            if session.count and not started:  # start-up has a timeout of its own
                deadline, started = now + timeout, True
            if session.stop.is_set() and now > (refused := refused or now) + GRACE_SECONDS:
                return Outcome("stopped", "it would not stop asking")
            if now > deadline and waiter.is_alive():
                return Outcome("hung", f"no end in the timeout of {timeout:g} s")
        return None


def _script_in(arguments: Sequence[str]) -> str:
    """What follows `-c`, which a traceback names but may not quote."""
    return next((code for flag, code in pairwise(arguments) if flag == "-c"), "")


def _native(text: str) -> Any:
    """As UTF-8, which an ASCII locale would otherwise refuse."""
    return text if os.name == "nt" else text.encode("utf-8", "surrogateescape")


def _start(function: Any, *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _feed(pipe: IO[bytes], text: str) -> None:
    with contextlib.suppress(OSError), pipe:  # the app need not read it
        pipe.write(text.encode("utf-8", "replace"))


def collect(
    pipe: IO[bytes], tail: bytearray, kept: int = _OUTPUT_BYTES, shown: _Shown | None = None
) -> threading.Thread:
    """Keep the end of what comes down a pipe, on a thread of its own."""
    return _start(_collect, pipe, tail, kept, shown)


class _Shown:
    """The app's output on our terminal, less its secrets."""

    def __init__(self, stream: TextIO, redactor: redact.Redactor) -> None:
        self._stream, self._relay = stream.buffer, redact.Relay(redactor)

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # as under `| head`, which must not spoil a recording
            self._stream.write(self._relay.feed(data))
            self._stream.flush()


def _collect(pipe: IO[bytes], tail: bytearray, kept: int, shown: _Shown | None) -> None:
    with pipe:
        while data := os.read(pipe.fileno(), _OUTPUT_BYTES):
            tail += data
            del tail[:-kept]
            if shown:
                shown.write(data)
    if shown:
        shown.write(b"")


def end(child: Child, mark: str, spared: Collection[int] = ()) -> None:
    """A child that has left the group, or lost its parent, still carries our mark."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    born = psutil.Process().create_time()
    for other in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if other.pid in spared or other.create_time() < born:
                continue
            if other.environ().get(MARK) == mark:
                other.kill()
    child.kill()
    child.wait()
