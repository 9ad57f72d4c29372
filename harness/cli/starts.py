"""Choosing how a command is started, and confirming cold what was seen warm."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace

from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.targets.base import Target
from tooldrill.harness.targets.command import Command
from tooldrill.harness.targets.python import commands
from tooldrill.harness.targets.python.target import Python
from tooldrill.harness.targets.python.warmth import Warmth

from .stderr import complain


class Starts:
    def __init__(self, app: Command, *, cold: bool, spy: bool) -> None:
        self.target: Target = app
        self.has_spy = False
        self._warmth: Warmth | None = None
        self._note = ""  # what the user goes without, and why
        self._runs, self._told = 0, False
        self._confirmed: set[tuple[str, str]] = set()
        self._confirming, self._telling = threading.Lock(), threading.Lock()
        if spy or not cold:
            self._go_inside(app, cold=cold, spy=spy)

    def _go_inside(self, app: Command, *, cold: bool, spy: bool) -> None:
        try:
            command = commands.read(app.arguments)
        except commands.NotForUs as reason:
            lacks = ["each run starts cold"] * (not cold) + ["no tool is watched"] * spy
            self._note = f"{' and '.join(lacks)}: {reason}."
            return
        self._warmth = None if cold else Warmth(app)
        if self._warmth and not command.same_each_time:
            self._warmth.give_up("the prompt is part of what Python runs")
        self.target, self.has_spy = Python(app, command, spy, self._warmth), spy

    def close(self) -> None:
        if self._warmth:
            self._warmth.close()

    def confirmed(self, attempt: Callable[[Target], Run]) -> Run:
        """A run whose errors do not come of its being warm. Each cause is tried cold once."""
        target = replace(self.target) if isinstance(self.target, Python) else self.target
        run = attempt(target)
        if not run.ok:
            with self._confirming:
                if isinstance(target, Python) and target.was_warm and self._is_new(run):
                    run = self._again(run, attempt(replace(target, warmth=None)))
                self._confirmed.update(sign for signs in _causes(run) for sign in signs)
        with self._telling:
            self._tell()
        return run

    def _is_new(self, run: Run) -> bool:
        distrusted = self._warmth is not None and self._warmth.why_cold is not None
        return any(distrusted or self._confirmed.isdisjoint(signs) for signs in _causes(run))

    def _again(self, warm: Run, cold: Run) -> Run:
        assert self._warmth is not None
        if only_warm := _errors(warm) - _errors(cold):
            self._warmth.give_up(f"{warm.name} had {min(only_warm)} when warm, and not when cold")
        return cold

    def _tell(self) -> None:
        """With one run, there is nothing to gain."""
        self._runs += 1
        if self._warmth and self._warmth.why_cold:
            self._note = f"each run starts cold from here on: {self._warmth.why_cold}."
        if self._note and self._runs > 1 and not self._told:
            self._told = True
            complain(self._note)


def _errors(run: Run) -> set[str]:
    return {finding.check for finding in run.findings if finding.severity == "error"}


def _causes(run: Run) -> list[set[tuple[str, str]]]:
    """For each error, what another of the same cause shares: its check and line, or its crash."""
    crashed = run.outcome is not None and run.outcome.kind == "crashed"
    trace = run.outcome.trace if run.outcome and crashed else ""
    frames = trace.rpartition("\n")[0]
    return [{(check, frames), ("", trace or check)} for check in _errors(run)]
