"""The templates of one command, and what they import."""

from __future__ import annotations

import threading
from collections.abc import Sequence

from tooldrill.harness.targets.base import Launch
from tooldrill.harness.targets.command import Command

from .template import Broken, Template

_TRIES = 4  # each finds more of the modules that cannot be imported ahead
# These must patch the standard library before any other library has seen it.
_PATCHERS = ("gevent.monkey", "eventlet.patcher")


class Warmth:
    """Runs teach it what to import. There is a template for each run that goes on at once."""

    def __init__(self, app: Command, jobs: int) -> None:
        """`jobs` is how many runs are expected to go on at once."""
        self._jobs = jobs
        self.why_cold: str | None = None
        self._app, self._lock = app, threading.Lock()
        self._names: dict[str, None] | None = None  # in the order in which the app imports them
        self._afresh: set[str] = set()
        self._idle: list[Template] = []
        self._all: list[Template] = []

    def learn(self, names: Sequence[str], afresh: set[str]) -> None:
        with self._lock:
            self._names = {**(self._names or {}), **dict.fromkeys(names)}
            self._afresh = self._afresh | afresh
        if patcher := next((name for name in _PATCHERS if name in names), None):
            self.give_up(f"{patcher.partition('.')[0]} must be imported before other libraries")

    def give_up(self, reason: str) -> None:
        self.why_cold = self.why_cold or reason

    def take(self, launch: Launch) -> Template | None:
        """None where this run must be cold. Give it back afterwards."""
        if self._names is None or self.why_cold:
            return None
        try:
            for _ in range(_TRIES):
                template = self._any(launch)
                template.load(list(self._names), self._afresh)
                if not (unfit := template.loaded()):
                    return template
                self.learn((), unfit)
                template.close()
            self.give_up("its libraries cannot be imported ahead of it")
        except Broken as error:
            self.give_up(str(error))
        return None

    def give_back(self, template: Template) -> None:
        with self._lock:
            self._idle.append(template)

    def close(self) -> None:
        while self._all:
            self._all.pop().close()

    def _any(self, launch: Launch) -> Template:
        with self._lock:
            if not self._idle:  # the first time, all of them, so that they import side by side
                for _ in range(1 if self._all else self._jobs):
                    self._all.append(template := Template(self._app, launch))
                    template.load(list(self._names or ()), self._afresh)
                    self._idle.append(template)
            return self._idle.pop()
