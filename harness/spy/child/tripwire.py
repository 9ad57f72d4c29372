"""Keeps a stubbed tool from running before its stub is in place.

The spy finds the tools at a process's first request. An app that resumes a stored chat may run the
chat's open calls sooner. An earlier process has shown where those functions are defined, so until
they have their stubs, Python's profiling hook checks each function that is about to start.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Collection, Mapping
from types import FrameType
from typing import Any, NoReturn

from ..attaching import Definition, definition_of


class Tripwire:
    def __init__(
        self, tools: Mapping[str, Collection[Definition]], report: Callable[[str], object]
    ) -> None:
        """`report` gets the name of a tool that was about to run. The process then ends."""
        self._tools = {place: tool for tool, places in tools.items() for place in places}
        self._names = {name for _, _, name in self._tools}
        self._report = report

    def arm(self) -> None:
        """Call this on the main thread, before any of the app's code has run."""
        if self._tools:
            threading.setprofile(self._check)
            sys.setprofile(self._check)
            sys.addaudithook(self._notice_other_profiler)

    def release(self, stubbed: Collection[str]) -> None:
        """Stop checking for these tools, which now have their stubs."""
        self._tools = {place: tool for place, tool in self._tools.items() if tool not in stubbed}

    def _check(self, frame: FrameType, event: str, argument: object) -> None:
        if not self._tools:
            sys.setprofile(None)
        elif frame.f_code.co_name in self._names and event == "call":
            if tool := self._tools.get(definition_of(frame.f_code)):
                self._trip(tool)

    def _notice_other_profiler(self, event: str, arguments: Any) -> None:
        """End the process if our hook is replaced, since a tool could then run unnoticed."""
        if event == "sys.setprofile" and (tools := self._tools):
            is_new_thread = sys._getframe(1).f_globals is vars(threading)
            if not (is_new_thread and vars(threading)["_profile_hook"] == self._check):
                self._trip(next(iter(tools.values())))

    def _trip(self, tool: str) -> NoReturn:
        # The app could catch an exception, and Python would have removed our hook by then.
        try:
            self._report(tool)
            os.write(2, f"tooldrill ended this process, since {tool} had no stub yet.\n".encode())
        finally:
            os._exit(1)
