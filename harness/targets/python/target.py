"""The target for a Python command."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass

from tooldrill.harness.judge.evidence import Observation
from tooldrill.harness.targets.base import Launch, Running
from tooldrill.harness.targets.command import Command

from .commands import PythonCommand
from .spy_connection import SpyConnection, startup_variables
from .template_pool import TemplatePool


@dataclass(frozen=True, slots=True)
class Python:
    """Runs a Python command. With `templates`, each run after the first is forked if it can be."""

    app: Command
    command: PythonCommand
    spy: bool
    templates: TemplatePool | None = None

    def start(self, launch: Launch) -> Running:
        connection = SpyConnection(self.command.own, watches=self.spy)
        if self.spy:
            connection.follow(launch)
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            templates = None if launch.cold else self.templates
            process = templates and templates.start(launch, connection.address)
            process = process or self.app.start_with(launch, startup_variables(connection.address))
            on_failure.pop_all()
        return _Run(process, connection, templates)


@dataclass(slots=True)
class _Run:
    process: Running
    connection: SpyConnection
    templates: TemplatePool | None

    def finish(self) -> Observation:
        try:
            seen = self.connection.add_to(self.process.finish())
            if self.templates:
                self.templates.learn(entered=self.connection.entered)
            return seen
        finally:
            self.connection.close()
