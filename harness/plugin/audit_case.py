"""One test of an audit, which may have to run the app several times.

It runs the app for each set of tools, and an audit's first test also runs it to learn those sets.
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

from .baselines import excuse
from .reasons import reason_of
from .stash import AUDIT_TEST, TOOL_USE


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
        item.stash[AUDIT_TEST] = test = _AuditTest(item, self)
        item.stash[TOOL_USE] = test.tool_use
        try:
            test.prepare()
        except _NoVerdict as stop:
            test.cut_short = stop.ending
        except pytest.fail.Exception as timeout:  # between two runs
            test.cut_short = timeout
        yield
        del item.stash[TOOL_USE]
        del item.stash[AUDIT_TEST]  # pytest keeps every item to the end, and transcripts are large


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
        self._job: Job | None = None  # the job of the reported run
        self._others: list[Run] = []
        self._unreported: AuditSource | None = None  # while such a run is under way
        self._unreported_result: Run | BaseException | None = None
        self._assertion: BaseException | None = None  # the test's own, in such a run

    @property
    def is_drilling(self) -> bool:
        """Say whether the run that is under way is the reported one, and plays a drill."""
        return self._unreported is None and self._job is not None

    def prepare(self) -> None:
        others = {k: v for k, v in self._item.callspec.params.items() if k != "drill"}
        variant = f"{self._item.nodeid.partition('[')[0]}{others}"
        if variant not in self._shared.audits:
            self._shared.audits[variant] = self._explored()
        self._audit = audit = self._shared.audits[variant]
        self._assertion = None  # assertions that fail while the audit learns do not count
        for job in audit.jobs(self._drill) if isinstance(audit, Audit) else ():
            assert isinstance(audit, Audit)
            if self._job is None and not isinstance(audit.begin(job), Run):
                self._job = job
            else:
                self._others.append(audit.play(job, self._play))
                self._others[-1].name = self._item.nodeid + job.via
                excuse(self._item, self._others[-1])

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
        item, self._unreported, self._unreported_result = self._item, source, None
        try:
            # With its parent as the next item, only the test's own fixtures are torn down.
            reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        finally:
            self._unreported = None
            item._report_sections.clear()
        if isinstance(self._unreported_result, Run):
            return self._unreported_result
        last = next((report for report in reports if not report.passed), reports[-1])
        outcome = pytest.skip if last.skipped else pytest.fail
        raise _NoVerdict(
            self._unreported_result or outcome.Exception(reason_of(last), pytrace=False)
        )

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
        drill._play(
            source,
            drill.name + via,
            turns=plan.turns,
            stubs=plan.stubs,
            stubbing=self._shared.choice.stubbing,
        )

    def tool_use(self) -> dict[str, Any] | None:
        """Say which tools ran in all of this test's runs. An unreported run gives None."""
        choice = self._shared.choice
        return None if self._unreported else choice.stubbing.use(lists_unable=choice.stub_tools)

    def _label(self, run: Run) -> None:
        run.family = self.family

    def end(self, drill: Drill, failure: BaseException | None) -> BaseException | None:
        """Return what the test must raise. `failure` is what the verdict alone calls for."""
        if self._unreported is not None:
            self._unreported_result = drill.runs.pop() if drill.runs else failure
            if type(failure) is AssertionError:
                self._assertion = self._assertion or failure
            return failure if isinstance(failure, KeyboardInterrupt) else None
        drill.runs.sort(key=lambda run: run.name != drill.name)
        if drill.runs and all(run.skipped for run in drill.runs):
            return pytest.skip.Exception(drill.runs[0].skipped or "")
        return failure or self._assertion
