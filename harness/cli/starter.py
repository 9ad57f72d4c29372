"""Chooses how a command is started, and repeats alone a run that failed beside others."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.targets.base import Target
from tooldrill.harness.targets.command import Command
from tooldrill.harness.targets.python import commands
from tooldrill.harness.targets.python.target import Python
from tooldrill.harness.targets.python.template_pool import TemplatePool

from .run_lock import RunLock, Slot
from .stderr import complain

_CauseKey = tuple[str, str]


class Starter:
    def __init__(self, app: Command, *, cold: bool, spy: bool, jobs: int) -> None:
        self._jobs = jobs
        self.target: Target = app
        self.has_spy = False
        self._templates: TemplatePool | None = None
        self._notes: list[str] = []  # which features are off for this app, and why
        self._runs = self._printed = 0
        self._run_lock = RunLock()
        self._confirmed: set[_CauseKey] = set()
        self._being_confirmed: set[_CauseKey] = set()
        self._confirmation, self._printing = threading.Condition(), threading.Lock()
        if spy or not cold:
            self._enter_python(app, cold=cold, spy=spy)

    def _enter_python(self, app: Command, *, cold: bool, spy: bool) -> None:
        try:
            command = commands.read(app.arguments)
        except commands.NotForUs as reason:
            lacks = ["each run starts cold"] * (not cold) + ["no tool is watched"] * spy
            self._notes.append(f"{' and '.join(lacks)}: {reason}.")
            return
        self._templates = None if cold else TemplatePool(app, command)
        self.target, self.has_spy = Python(app, command, spy, self._templates), spy

    def close(self) -> None:
        if self._templates:
            self._templates.close()

    def confirmed(self, attempt: Callable[[Target], Run]) -> Run:
        """Play a run. If it fails while others go on, it is repeated alone, once for a cause."""
        with self._slot() as slot:
            run = attempt(self.target)
        with self._confirming(set().union(*_causes(run))):
            if slot.overlapped and any(self._confirmed.isdisjoint(keys) for keys in _causes(run)):
                run = self._alone(attempt, run)
            self._confirmed.update(key for keys in _causes(run) for key in keys)
        run.unwatched = _unwatched(run) if self.has_spy else ()
        with self._printing:
            self._print_notes()
        return run

    def _slot(self) -> AbstractContextManager[Slot]:
        return self._run_lock.shared() if self._jobs > 1 else self._run_lock.alone()

    @contextmanager
    def _confirming(self, keys: set[_CauseKey]) -> Iterator[None]:
        """Wait for runs whose errors may have the same cause, so that only one is repeated."""
        with self._confirmation:
            self._confirmation.wait_for(lambda: self._being_confirmed.isdisjoint(keys))
            self._being_confirmed |= keys
        try:
            yield
        finally:
            with self._confirmation:
                self._being_confirmed -= keys
                self._confirmation.notify_all()

    def _alone(self, attempt: Callable[[Target], Run], overlapped: Run) -> Run:
        """Repeat a run alone, since runs side by side may clash on a file or a database."""
        with self._run_lock.alone():
            alone = attempt(self.target)
        if self._jobs > 1 and (gone := _errors(overlapped) - _errors(alone)):
            self._jobs = 1
            self._notes.append(
                f"one run at a time from here on: {overlapped.name} had {min(gone)} beside others, "
                "and not alone."
            )
        return alone

    def _print_notes(self) -> None:
        """Print the new notes, but not before the second run. They do not matter to one run."""
        self._runs += 1
        if self._templates and self._templates.why_cold:
            note = f"each run starts cold from here on: {self._templates.why_cold}."
            self._notes += [note] * (note not in self._notes)
        while self._runs > 1 and self._printed < len(self._notes):
            complain(self._notes[self._printed])
            self._printed += 1


def _unwatched(run: Run) -> list[str]:
    asked = [(e.request.tools, e.calls) for e in run.exchanges if e.request]
    return sorted(
        {c.name for tools, calls in asked for c in calls if c.name in tools} - run.watched
    )


def _errors(run: Run) -> set[str]:
    """Return the checks of a run's errors. After a crash, its warnings count too."""
    crashed = run.outcome is not None and run.outcome.kind == "crashed"
    return {finding.check for finding in run.findings if crashed or finding.severity == "error"}


def _causes(run: Run) -> list[set[_CauseKey]]:
    """Return each error's keys. Two errors with one cause share a check and a line, or a crash."""
    crashed = run.outcome is not None and run.outcome.kind == "crashed"
    trace = run.outcome.trace if run.outcome and crashed else ""
    frames = trace.rpartition("\n")[0]
    return [{(check, frames), ("", trace or check)} for check in _errors(run)]
