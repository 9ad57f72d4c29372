"""Running an app as a command, and ending it with all its children."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import psutil

from tooldrill.mockserver.errors import UsageError

from . import outcome, shell
from .evidence import Outcome

_TAIL_BYTES = 64 * 1024
_MARK = "TOOLDRILL_RUN"
GRACE_SECONDS = 1.0  # for an app that was refused to end by itself

cancelled = threading.Event()  # set on Ctrl-C, so that commands on other threads end too


@dataclass(frozen=True, slots=True)
class Command:
    arguments: Sequence[str]
    timeout: float
    gives_up_with: Collection[int] = ()
    attached: bool = False  # it has our standard input, and we show what it writes

    def run(
        self, variables: Mapping[str, str], prompt: str, stdin: str | None, stop: threading.Event
    ) -> Outcome:
        """`stdin` of None leaves the app our own."""
        arguments = shell.with_prompt(self.arguments, prompt)
        mark = os.urandom(8).hex()
        env = {**os.environ, **variables, shell.VARIABLE: prompt, _MARK: mark}
        if self.attached:
            env["PYTHONUNBUFFERED"] = "1"  # a person may be waiting for what it prints
        try:
            child = subprocess.Popen(
                list(map(_native, arguments)),
                env={name: _native(value) for name, value in env.items()},
                stdin=None if stdin is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"cannot run {arguments[0]}: {error.strerror}") from None
        assert child.stdout and child.stderr
        out, err = bytearray(), bytearray()
        readers = [
            _start(_collect, child.stdout, out, self.attached and sys.stdout.buffer),
            _start(_collect, child.stderr, err, self.attached and sys.stderr.buffer),
        ]
        if child.stdin:
            _start(_feed, child.stdin, stdin)
        try:
            ended = self._wait(child, stop)
        finally:
            _end(child, mark)
        for reader in readers:
            reader.join(1)
        stdout, stderr = (data.decode("utf-8", "replace") for data in (out, err))
        if ended is None:
            return outcome.of_exit(child.returncode, stdout, stderr, self.gives_up_with)
        return Outcome(ended.kind, ended.summary, "", "\n".join(stderr.splitlines()[-8:]), stdout)

    def _wait(self, child: subprocess.Popen[bytes], stop: threading.Event) -> Outcome | None:
        deadline, refused = time.monotonic() + self.timeout, None
        waiter = _start(child.wait)
        while waiter.is_alive():
            waiter.join(0.05)
            now = time.monotonic()
            if cancelled.is_set():
                raise KeyboardInterrupt
            if stop.is_set() and now > (refused := refused or now) + GRACE_SECONDS:
                return Outcome("stopped", "it would not stop asking")
            if now > deadline and waiter.is_alive():
                return Outcome("hung", f"no end after {self.timeout:g} s")
        return None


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


def _collect(pipe: IO[bytes], tail: bytearray, shown: IO[bytes] | None) -> None:
    with pipe:
        while data := os.read(pipe.fileno(), _TAIL_BYTES):
            tail += data
            del tail[:-_TAIL_BYTES]
            if shown:
                shown.write(data)
                shown.flush()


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
