"""The target for a Python command."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass

from tooldrill.harness.judge.evidence import Observation
from tooldrill.harness.targets.base import Launch, Running
from tooldrill.harness.targets.command import Command

from . import inside
from .commands import PythonCommand
from .inside import Inside
from .template import Broken
from .warmth import Warmth


@dataclass(slots=True)
class Python:
    """Runs may go on at once. With `warmth`, all but the first are forked if they can be."""

    app: Command
    command: PythonCommand
    spy: bool
    warmth: Warmth | None = None
    was_warm: bool = False  # whether any run has been forked

    def start(self, launch: Launch) -> Running:
        warmth = self.warmth
        template = warmth and warmth.take(launch)
        learn = bool(warmth and not warmth.why_cold)
        line = Inside(launch, self.command.own, spy=self.spy, learn=learn)
        with ExitStack() as on_failure, line.far_end:
            on_failure.callback(line.close)
            process: Running | None = None
            if warmth and template:
                with ExitStack() as stack:
                    stack.callback(warmth.give_back, template)
                    try:
                        process, self.was_warm = template.start(launch, line.far_end, stack), True
                    except Broken as error:
                        warmth.give_up(str(error))
            if process is None:
                variables = inside.variables("app", line.far_end)
                process = self.app.start_with(launch, variables, [line.far_end.fileno()])
            on_failure.pop_all()
        return _Run(process, line, warmth)


@dataclass(slots=True)
class _Run:
    process: Running
    line: Inside
    warmth: Warmth | None

    def finish(self) -> Observation:
        try:
            seen = self.line.add_to(self.process.finish())
            if self.warmth and (imports := self.line.imports()):
                self.warmth.learn(*imports)
            elif self.warmth and not self.line.entered:
                self.warmth.give_up(
                    "tooldrill did not get inside its Python, which must be 3.9 or later"
                )
            return seen
        finally:
            self.line.close()
