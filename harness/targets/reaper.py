"""Finds and kills the processes of a run.

Run as a script, this is the reaper. It reads from tooldrill which processes there are. Its input
ends when tooldrill does, however that comes about, and it then ends those that are left.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time
from dataclasses import dataclass, field

import psutil

MARK = "TOOLDRILL_RUN"
ENDING_SECONDS = 2  # between SIGTERM and SIGKILL


@dataclass
class Members:
    """Lists the processes of one run.

    A process belongs if it has the mark in its environment, is in one of the groups, or has a
    parent that belongs. The last rule finds an MCP server, which may have its own session and none
    of our variables.
    """

    mark: str
    is_service: bool = False
    groups: list[int] = field(default_factory=list)
    # When each began, by its id as text. The time tells it from a later one with the same id.
    known: dict[str, float] = field(default_factory=dict)
    since: float = field(default_factory=lambda: psutil.Process().create_time())

    def add(self, pid: int) -> None:
        with contextlib.suppress(psutil.Error):
            self.known[str(pid)] = psutil.Process(pid).create_time()

    def add_descendants(self) -> bool:
        """Add the children of the known processes, and say whether any was new."""
        before, found = len(self.known), set[psutil.Process]()
        for process in self._alive():
            with contextlib.suppress(psutil.Error):
                found.update(() if process in found else process.children(recursive=True))
        for process in found:
            self.add(process.pid)
        return len(self.known) > before

    def end(self) -> None:
        if self.is_service and sys.platform != "win32":
            self._ask_to_end()
        self._kill()

    def _ask_to_end(self) -> None:
        """Send SIGTERM and wait. Only the service itself can end a container that it started."""
        self.add_descendants()
        self._signal_groups(signal.SIGTERM)
        deadline = time.monotonic() + ENDING_SECONDS
        while self._alive() and time.monotonic() < deadline:
            time.sleep(0.02)

    def _kill(self) -> None:
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error):
                other = psutil.Process(pid)
                if other.create_time() >= self.since and other.environ().get(MARK) == self.mark:
                    self.add(pid)
        self.add_descendants()
        if sys.platform != "win32":
            self._signal_groups(signal.SIGKILL)
        for process in self._alive():
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _signal_groups(self, number: int) -> None:
        for group in self.groups:
            with contextlib.suppress(OSError):
                os.killpg(group, number)

    def _alive(self) -> list[psutil.Process]:
        alive = []
        for pid, began in list(self.known.items()):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(int(pid))
                if process.create_time() == began and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive


def main() -> None:
    left: dict[str, Members] = {}
    for line in sys.stdin:
        with contextlib.suppress(ValueError):  # tooldrill was killed in the middle of this line
            mark, members = json.loads(line)
            left.pop(mark, None)
            if members:
                left[mark] = Members(**members)
    for members in left.values():
        members.end()


if __name__ == "__main__":
    main()
