"""Choosing how a command is started, and confirming cold what was seen warm."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.targets.base import Target
from tooldrill.harness.targets.command import Command
from tooldrill.harness.targets.python import commands
from tooldrill.harness.targets.python.target import Python
from tooldrill.harness.targets.python.warmth import Warmth

from .stderr import complain
from .turns import Turn, Turns

_Sign = tuple[str, str]  # of an error's cause


class Starts:
    def __init__(self, app: Command, *, cold: bool, spy: bool, jobs: int) -> None:
        self._jobs = jobs
        self.target: Target = app
        self.has_spy = False
        self._warmth: Warmth | None = None
        self._notes: list[str] = []  # what the user goes without, and why
        self._runs = self._told = 0
        self._turns = Turns()
        self._confirmed: set[_Sign] = set()
        self._on_trial: set[_Sign] = set()
        self._tried, self._telling = threading.Condition(), threading.Lock()
        if spy or not cold:
            self._go_inside(app, cold=cold, spy=spy)

    def _go_inside(self, app: Command, *, cold: bool, spy: bool) -> None:
        try:
            command = commands.read(app.arguments)
        except commands.NotForUs as reason:
            lacks = ["each run starts cold"] * (not cold) + ["no tool is watched"] * spy
            self._notes.append(f"{' and '.join(lacks)}: {reason}.")
            return
        self._warmth = None if cold else Warmth(app, self._jobs)
        if self._warmth and not command.same_each_time:
            self._warmth.give_up("the prompt is part of what Python runs")
        self.target, self.has_spy = Python(app, command, spy, self._warmth), spy

    def close(self) -> None:
        if self._warmth:
            self._warmth.close()

    def confirmed(self, attempt: Callable[[Target], Run]) -> Run:
        """A run whose errors do not come of its being warm. Each cause is tried cold once."""
        target = replace(self.target) if isinstance(self.target, Python) else self.target
        with self._turn() as turn:
            run = attempt(target)
        with self._trying(set().union(*_causes(run))):
            if isinstance(target, Python) and target.was_warm and self._is_new(run):
                run = self._cold(attempt, target, run, crowded=turn.crowded)
            self._confirmed.update(sign for signs in _causes(run) for sign in signs)
        run.unwatched = _unwatched(run) if self.has_spy else ()
        with self._telling:
            self._tell()
        return run

    def _turn(self) -> AbstractContextManager[Turn]:
        return self._turns.shared() if self._jobs > 1 else self._turns.alone()

    @contextmanager
    def _trying(self, signs: set[_Sign]) -> Iterator[None]:
        """Runs whose errors may have the same cause wait for each other, and no others do."""
        with self._tried:
            self._tried.wait_for(lambda: self._on_trial.isdisjoint(signs))
            self._on_trial |= signs
        try:
            yield
        finally:
            with self._tried:
                self._on_trial -= signs
                self._tried.notify_all()

    def _cold(
        self, attempt: Callable[[Target], Run], target: Python, warm: Run, *, crowded: bool
    ) -> Run:
        """Errors must show cold, and show alone. A cold run is long, so others go on beside it."""
        cold_target, errors = replace(target, warmth=None), _errors(warm)
        with self._turn() as turn:
            cold = attempt(cold_target)
        doubted = turn.crowded and _errors(cold) != errors
        if turn.crowded and crowded and not doubted:
            with self._turns.alone():
                doubted = _errors(attempt(target)) != errors
        if doubted:
            with self._turns.alone():
                cold = attempt(cold_target)
        self._compare(warm, cold, crowded=crowded)
        return cold

    def _is_new(self, run: Run) -> bool:
        distrusted = self._warmth is not None and self._warmth.why_cold is not None
        return any(distrusted or self._confirmed.isdisjoint(signs) for signs in _causes(run))

    def _compare(self, warm: Run, cold: Run, *, crowded: bool) -> None:
        assert self._warmth is not None
        if not (only_warm := _errors(warm) - _errors(cold)):
            return
        had = f"{warm.name} had {min(only_warm)}"
        if not crowded:
            self._warmth.give_up(f"{had} when warm, and not when cold")
        elif self._jobs > 1:  # quick runs are likelier to meet, as on a database that they share
            self._jobs = 1
            self._notes.append(
                f"one run at a time from here on: {had} beside others, and not alone."
            )

    def _tell(self) -> None:
        """With one run, there is nothing to gain."""
        self._runs += 1
        if self._warmth and self._warmth.why_cold:
            note = f"each run starts cold from here on: {self._warmth.why_cold}."
            self._notes += [note] * (note not in self._notes)
        while self._runs > 1 and self._told < len(self._notes):
            complain(self._notes[self._told])
            self._told += 1


def _unwatched(run: Run) -> list[str]:
    asked = [(e.request.tools, e.calls) for e in run.exchanges if e.request]
    return sorted(
        {c.name for tools, calls in asked for c in calls if c.name in tools} - run.watched
    )


def _errors(run: Run) -> set[str]:
    """Also a warning of a crash."""
    crashed = run.outcome is not None and run.outcome.kind == "crashed"
    return {finding.check for finding in run.findings if crashed or finding.severity == "error"}


def _causes(run: Run) -> list[set[_Sign]]:
    """For each error, what another of the same cause shares: its check and line, or its crash."""
    crashed = run.outcome is not None and run.outcome.kind == "crashed"
    trace = run.outcome.trace if run.outcome and crashed else ""
    frames = trace.rpartition("\n")[0]
    return [{(check, frames), ("", trace or check)} for check in _errors(run)]
