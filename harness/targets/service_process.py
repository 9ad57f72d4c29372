"""A service's process: its port, its output and its end."""

from __future__ import annotations

import os
import shlex
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tooldrill.mockserver.support.errors import UsageError

from . import command, environment, shell
from .preload.process import URL_VARIABLE
from .process_tree import ProcessTree

PORT = "{port}"
_TICK_SECONDS = 0.02
_OUTPUT_BYTES = 2**20  # the most that is read at once
_SHOWN_LINES = 20


def words_of(line: str) -> list[str]:
    try:
        words = shlex.split(line, posix=os.name != "nt")
    except ValueError as error:
        raise UsageError(f"--service is not a command line: {error}") from None
    if not words:
        raise UsageError("--service needs the command that starts the service")
    return words


class ServiceProcess:
    def __init__(self, line: str, variables: environment.Changes) -> None:
        """`line` is for the shell."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        line = line.replace(shell.BASE_URL, variables.get(URL_VARIABLE) or "")
        self._line, self.tree = line.replace(PORT, str(self.port)), ProcessTree(is_service=True)
        own = {"PORT": str(self.port), "PYTHONUNBUFFERED": "1", **self.tree.variables}
        with ExitStack() as stack:
            # A file, unlike a pipe, tells exactly what was written before a request came.
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            self._log = Path(folder, "output")
            with self._log.open("ab") as log:
                self._child = subprocess.Popen(
                    self._line,
                    shell=True,
                    env=environment.whole({**variables, **own}),
                    stdin=subprocess.PIPE,  # kept open, since some servers end when it closes
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            stack.enter_context(self._child)
            command.adopt(self._child, self.tree, stack)
            self.end = stack.pop_all().close

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def exit_code(self) -> int | None:
        return self._child.poll()

    @property
    def output_size(self) -> int:
        return self._log.stat().st_size

    def output(self, start: int = 0, end: int | None = None) -> str:
        end = self.output_size if end is None else end
        with self._log.open("rb") as log:
            start = log.seek(max(start, end - _OUTPUT_BYTES))
            return log.read(end - start).decode("utf-8", "replace")

    def wait_for_port(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._listens():
            if self.exit_code is not None:
                raise self._failure(
                    f"ended with exit code {self.exit_code} before it opened port {self.port}."
                )
            if time.monotonic() > deadline:
                raise self._failure(
                    f"did not open port {self.port} in {timeout:g} s. Have it listen on {PORT}, "
                    "which is also in the variable PORT. If it is only slow, raise --timeout."
                )
            time.sleep(_TICK_SECONDS)

    def _listens(self) -> bool:
        for host in ("127.0.0.1", "::1"):
            with suppress(OSError), socket.create_connection((host, self.port), 1):
                return True
        return False

    def _failure(self, what: str) -> UsageError:
        lines = self.output().splitlines()[-_SHOWN_LINES:]
        shown = "Its output:" + "".join(f"\n  {line}" for line in lines)
        return UsageError(
            f"the service `{self._line}` {what} {shown if lines else 'It printed nothing.'}"
        )
