"""The templates of one command. There is one for each run that goes on at once."""

from __future__ import annotations

import threading
from collections import defaultdict
from contextlib import ExitStack

from tooldrill.harness.targets.base import Launch, Running
from tooldrill.harness.targets.command import Command

from .commands import PythonCommand
from .template import Broken, Template

_VARIES = "the prompt or the chat's id is part of what Python runs"


class TemplatePool:
    def __init__(self, app: Command, command: PythonCommand) -> None:
        self.why_cold = None if command.same_each_time else _VARIES
        self._app, self._command, self._lock = app, command, threading.Lock()
        self._can_enter = False
        self._limit: int | None = None  # how many of the app's first imports can be shared
        # By the providers that are served, since those decide the app's variables.
        self._idle: dict[tuple[str, ...], list[Template]] = defaultdict(list)
        self._all: list[Template] = []

    def start(self, launch: Launch, address: str) -> Running | None:
        """Fork a run, or return None if it must be cold. The spy reaches us at `address`."""
        with self._lock:
            if self.why_cold or not self._can_enter:
                return None
            idle = self._idle[tuple(launch.session.source.providers)]
            template = idle.pop() if idle else None
        try:
            template = template or self._new(launch)
            with ExitStack() as stack:
                stack.callback(idle.append, template)
                return template.start(launch, address, stack)
        except Broken as error:
            self.why_cold = self.why_cold or str(error)
            return None

    def learn(self, *, entered: bool) -> None:
        """Take note of a cold run. A template that we did not get inside would run the app."""
        self._can_enter |= entered
        if not self._can_enter:
            self.why_cold = "tooldrill did not get inside its Python, which must be 3.9 or later"

    def close(self) -> None:
        while self._all:
            self._all.pop().close()

    def _new(self, launch: Launch) -> Template:
        while True:
            self._all.append(template := Template(self._app, launch))
            unshareable = template.import_ahead(self._command, self._limit)
            if unshareable is None:
                return template
            self._limit = unshareable
            template.close()
