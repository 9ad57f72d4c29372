"""Running an app as a command, and ending it with all its children."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO, Any, TextIO

import psutil

from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.settings import Settings
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.support.errors import UsageError

from . import environment, exits, shell
from .base import Launch, Running
from .pointing import Pointing

_OUTPUT_BYTES = 64 * 1024
_ERROR_BYTES = 16 * 1024 * 1024  # Node.js prints all that an error holds after its frames
_MARK = "TOOLDRILL_RUN"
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
        return _Process(self, launch)


class _Process:
    def __init__(self, command: Command, launch: Launch) -> None:
        self._command, self._launch = command, launch
        self._out, self._err = bytearray(), bytearray()
        with ExitStack() as stack:
            base_url = stack.enter_context(command.server.port_for(launch.session))
            self._pointing = Pointing(
                command.server,
                base_url,
                command.arguments,
                command.settings,
                recording=launch.recording,
            )
            stack.callback(self._pointing.close)
            mark = os.urandom(8).hex()
            self._child = child = self._spawn(self._pointing.variables, mark)
            stack.callback(_end, child, mark)
            shown = command.attached
            self._readers = [
                _start(_collect, child.stdout, self._out, _OUTPUT_BYTES, shown and sys.stdout),
                _start(_collect, child.stderr, self._err, _ERROR_BYTES, shown and sys.stderr),
            ]
            if child.stdin:
                _start(_feed, child.stdin, launch.stdin)
            self._cleanup = stack.pop_all()

    def _spawn(self, variables: environment.Changes, mark: str) -> subprocess.Popen[bytes]:
        launch = self._launch
        arguments = shell.with_prompt(self._command.arguments, launch.prompt)
        env = environment.whole({**variables, shell.VARIABLE: launch.prompt, _MARK: mark})
        if self._command.attached:
            env["PYTHONUNBUFFERED"] = "1"  # a person may be waiting for what it prints
        try:
            return subprocess.Popen(
                list(map(_native, arguments)),
                env={name: _native(value) for name, value in env.items()},
                stdin=None if launch.stdin is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"cannot run {arguments[0]}: {error.strerror}") from None

    def finish(self) -> Observation:
        with self._cleanup:
            ended = self._wait()
        for reader in self._readers:
            reader.join(1)
        stdout, stderr = (data.decode("utf-8", "replace") for data in (self._out, self._err))
        if ended is None:
            script = _script_in(self._command.arguments)
            outcome = exits.of_exit(self._child.returncode, stdout, stderr, script)
        else:
            outcome = replace(ended, trace=exits.tail_of(stderr), output=stdout)
        return Observation(outcome, facts=self._pointing.facts())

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


def _collect(pipe: IO[bytes], tail: bytearray, kept: int, shown: TextIO | None) -> None:
    with pipe:
        while data := os.read(pipe.fileno(), _OUTPUT_BYTES):
            tail += data
            del tail[:-kept]
            if shown:
                shown.buffer.write(data)
                shown.buffer.flush()


def _end(child: subprocess.Popen[bytes], mark: str) -> None:
    """A child that has left the group, or lost its parent, still carries our mark."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    born = psutil.Process().create_time()
    for other in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if other.create_time() >= born and other.environ().get(_MARK) == mark:
                other.kill()
    child.kill()
    child.wait()
