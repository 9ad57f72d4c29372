"""One test of an audit. It runs the app for each set of tools, and the first time to learn them.

Only one of those runs is the test that pytest reports. The others go before it, unreported, each
with fixtures of its own.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from tooldrill.harness.audit.calls import Choice
from tooldrill.harness.audit.drills import AuditDrill
from tooldrill.harness.audit.driver import Audit, Job
from tooldrill.harness.audit.examples import with_examples
from tooldrill.harness.audit.obstacles import OutOfReach
from tooldrill.harness.audit.source import AuditSource
from tooldrill.harness.drill import Drill, Endings, locate
from tooldrill.harness.judge.verdict import Run
from tooldrill.mockserver.support.errors import UsageError

from .reasons import reason_of


@dataclass(slots=True)
class Decorated:
    """What the tests of one `@tooldrill.audit` share."""

    drills: Sequence[AuditDrill]
    choice: Choice
    functions: dict[str, Any]  # to watch, by name
    calls_from: str | os.PathLike[str] | None
    gives_up_with: Endings
    provider: str | None
    # By the test's other parameters. An error is what the user must put right first.
    audits: dict[str, Audit | UsageError] = field(default_factory=dict)


@dataclass(slots=True)
class Case:
    """The parameter of the `drill` fixture in one of an audit's tests."""

    shared: Decorated
    drill: AuditDrill

    @contextmanager
    def prepared(self, item: pytest.Function) -> Iterator[None]:
        item.stash[_TEST] = test = _AuditTest(item, self)
        try:
            test.prepare()
        except _NoVerdict as stop:
            test.cut_short = stop.ending
        except pytest.fail.Exception as timeout:  # between two runs
            test.cut_short = timeout
        yield
        del item.stash[_TEST]  # pytest keeps every item to the end, and transcripts are large


@dataclass
class _NoVerdict(Exception):
    """An unreported run was skipped, failed in its set-up, or was cut short."""

    ending: BaseException


class _AuditTest:
    def __init__(self, item: pytest.Function, case: Case) -> None:
        self._item, self._shared, self._drill = item, case.shared, case.drill
        self.family = case.drill.family
        # What ended an unreported run before its verdict, such as a timeout. The test ends so too.
        self.cut_short: BaseException | None = None
        self._audit: Audit | UsageError = Audit([], case.shared.choice)
        self._job: Job | None = None  # that the reported run does
        self._others: list[Run] = []
        self._unreported: AuditSource | None = None  # while such a run is under way
        self._its_end: Run | BaseException | None = None
        self._assertion: BaseException | None = None  # the test's own, in such a run

    def prepare(self) -> None:
        others = {k: v for k, v in self._item.callspec.params.items() if k != "drill"}
        variant = f"{self._item.nodeid.partition('[')[0]}{others}"
        if variant not in self._shared.audits:
            self._shared.audits[variant] = self._explored()
        self._audit = audit = self._shared.audits[variant]
        self._assertion = None  # the test does not expect what the audit tries as it learns
        for job in audit.jobs(self._drill) if isinstance(audit, Audit) else ():
            assert isinstance(audit, Audit)
            if self._job is None and not isinstance(audit.begin(job), Run):
                self._job = job
            else:
                self._others.append(audit.play(job, self._play))
                self._others[-1].name = self._item.nodeid + job.via

    def _explored(self) -> Audit | UsageError:
        shared = self._shared
        try:
            choice = shared.choice
            if shared.calls_from:
                choice = with_examples(choice, locate(shared.calls_from, self._item.path.parent))[0]
            audit = Audit(shared.drills, choice)
            audit.explore(self._play)
        except UsageError as problem:
            return problem
        return audit

    def _play(self, source: AuditSource) -> Run:
        item, self._unreported, self._its_end = self._item, source, None
        try:
            # With its parent as the next item, only the test's own fixtures are torn down.
            reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        finally:
            self._unreported = None
            item._report_sections.clear()
        if isinstance(self._its_end, Run):
            return self._its_end
        last = next((report for report in reports if not report.passed), reports[-1])
        outcome = pytest.skip if last.skipped else pytest.fail
        raise _NoVerdict(self._its_end or outcome.Exception(reason_of(last), pytrace=False))

    def begin(self, drill: Drill) -> None:
        audit, job, source = self._audit, self._job, self._unreported
        drill._declare(self._shared.gives_up_with, self._shared.provider)
        if source is None:
            if self.cut_short:
                drill.runs += self._others
                raise self.cut_short
            if isinstance(audit, OutOfReach):
                self._others = [Run(drill.name, skipped=str(audit), family=self.family)]
            elif isinstance(audit, UsageError):
                raise audit
            drill.runs += self._others
            if self._others and job is None:
                pytest.skip(self._others[0].skipped or "")
            assert isinstance(audit, Audit)
            begun = audit.begin(job) if job else audit.opening()
            assert isinstance(begun, AuditSource)
            source = begun
            drill._on_verdict = partial(audit.conclude, job, source) if job else self._label
        for name, function in self._shared.functions.items():
            drill._target.watch(function, name)
        plan = source.plan
        via = "".join(plan.name.partition(" via ")[1:])
        drill._play(source, drill.name + via, turns=plan.turns, stubs=plan.stubs)

    def _label(self, run: Run) -> None:
        run.family = self.family

    def end(self, drill: Drill, failure: BaseException | None) -> BaseException | None:
        """What the test must raise, given what the judge would have it raise."""
        if self._unreported is not None:
            self._its_end = drill.runs.pop() if drill.runs else failure
            if type(failure) is AssertionError:
                self._assertion = self._assertion or failure
            return failure if isinstance(failure, KeyboardInterrupt) else None
        drill.runs.sort(key=lambda run: run.name != drill.name)
        if drill.runs and all(run.skipped for run in drill.runs):
            return pytest.skip.Exception(drill.runs[0].skipped or "")
        return failure or self._assertion


_TEST: pytest.StashKey[_AuditTest] = pytest.StashKey()


def audit_test_of(item: pytest.Item) -> _AuditTest | None:
    return item.stash.get(_TEST, None)
