"""Tracks all the processes of one run of an app, and ends them even if tooldrill is killed."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading
from functools import cache
from typing import IO

from . import reaper
from .reaper import Members

_telling = threading.Lock()


class ProcessTree:
    """Give `variables` to the first process, and pass its id to `started`."""

    def __init__(self, *, is_service: bool = False) -> None:
        self._members = Members(os.urandom(8).hex(), is_service)
        self.variables = {reaper.MARK: self._members.mark}
        _tell(self._members.mark, vars(self._members))

    def started(self, pid: int) -> None:
        """Note the first process, which must lead a group of its own."""
        self._members.groups.append(pid)
        self._members.add(pid)
        _tell(self._members.mark, vars(self._members))

    def note_children(self) -> None:
        """Note the children that there are now, while their parents still show whose they are."""
        if self._members.add_descendants():
            _tell(self._members.mark, vars(self._members))

    def end(self) -> None:
        self._members.end()
        _tell(self._members.mark, None)


def _tell(mark: str, members: object) -> None:
    with _telling:
        pipe = _reapers_input(os.getpid())
        with contextlib.suppress(OSError):  # someone has killed it, and we still end what we start
            pipe.write(json.dumps([mark, members]).encode() + b"\n")


@cache
def _reapers_input(owner: int) -> IO[bytes]:
    """Start the reaper in a session of its own, so that a signal to our group does not end it."""
    process = subprocess.Popen(
        [sys.executable, "-P", reaper.__file__],
        bufsize=0,
        env={name: value for name, value in os.environ.items() if name != reaper.MARK},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin

    @atexit.register
    def dismiss() -> None:
        if os.getpid() == owner:  # and not a fork of it
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=reaper.ENDING_SECONDS + 1)

    return process.stdin
