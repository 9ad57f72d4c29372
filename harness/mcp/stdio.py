"""Connects a `Relay` to standard input and output, and to the server's process."""

from __future__ import annotations

import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import psutil

from . import jsonrpc
from .own_server import OwnServer
from .relay import Relay

_STDIN, _STDOUT = 0, 1
_PR_SET_PDEATHSIG = 1
_WAKE_SECONDS = 0.2
_LAST_OUTPUT_SECONDS = 1  # a child of the server's may keep its output open after it has ended


class _Pipe:
    """Takes whole lines from any thread. A reader that has gone is noticed elsewhere."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._lock = descriptor, threading.Lock()

    def write(self, line: bytes) -> None:
        with self._lock, suppress(OSError):
            while line:
                line = line[os.write(self._descriptor, line) :]


def _read_host(relay: Relay) -> None:
    # Python cannot exit while a thread is reading `sys.stdin`, so this opens its own reader.
    with suppress(OSError), open(_STDIN, "rb", closefd=False) as lines:
        for line in lines:
            relay.from_host(line)
    relay.finish_held_calls()


def serve_own_tools() -> int:
    server = OwnServer()

    def to_server(line: bytes) -> None:
        requests = jsonrpc.messages_in(line)
        replies = list(map(server.answer, requests or ()))
        if requests is None and line.strip():
            replies.append(jsonrpc.failure({}, jsonrpc.PARSE_ERROR, "Parse error"))
        for reply in filter(None, replies):
            relay.from_server(jsonrpc.line_of(reply))

    relay = Relay(_Pipe(_STDOUT).write, to_server, lambda: os._exit(1))
    _read_host(relay)
    return 0


def _wait_for(server: subprocess.Popen[bytes]) -> int:
    """Wait in short steps. If another thread gets a signal, this one must wake to handle it."""
    waiter = threading.Thread(target=server.wait, daemon=True)
    waiter.start()
    while waiter.is_alive():
        waiter.join(_WAKE_SECONDS)
    return server.wait()


def _dying_with_us() -> Callable[[], object] | None:
    """Return what a child must call so that a host's SIGKILL, which only we get, ends it too."""
    if sys.platform != "linux":
        return None
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL))


def run_server(command: Sequence[str]) -> int:
    """Run a server behind the relay. Return its exit code, or end by the signal that ended it."""

    def die() -> None:
        with suppress(psutil.Error):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
        os._exit(1)

    reading, writing = os.pipe()
    relay = Relay(_Pipe(_STDOUT).write, _Pipe(writing).write, die)
    named = f"The MCP server `{shlex.join(command)}`"
    try:
        # Only `which` finds a launcher such as npx.cmd on Windows.
        program = shutil.which(command[0]) or command[0]
        env = relay.server_environment()
        server = subprocess.Popen(
            command,
            executable=program,
            env=env,
            stdin=reading,
            stdout=subprocess.PIPE,
            preexec_fn=_dying_with_us(),
        )
    except OSError as error:
        relay.report("no_start", f"{named} cannot be started: {error.strerror}.")
        return 2
    os.close(reading)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: server.send_signal(number))

    def read_host() -> None:
        _read_host(relay)
        os.close(writing)

    def read_server() -> None:
        for line in server.stdout or ():
            with relaying:
                relay.from_server(line)

    relaying = threading.Lock()
    reader = threading.Thread(target=read_server, daemon=True)
    threading.Thread(target=read_host, daemon=True).start()
    reader.start()
    code = _wait_for(server)
    reader.join(_LAST_OUTPUT_SECONDS)
    while relaying.locked():  # the host is slow to read
        reader.join(_LAST_OUTPUT_SECONDS)
    relay.server_has_ended()
    if code > 0 and not relay.server_has_spoken:
        relay.report("no_start", f"{named} ended with exit code {code} before it sent a message.")
    if code < 0:
        _end_by_signal(-code)
    return code


def _end_by_signal(number: int) -> None:
    """End as the server did, since a host may tell a signal from an exit code."""
    import resource  # Windows lacks it, and has no such ending

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our core file would replace the server's
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
