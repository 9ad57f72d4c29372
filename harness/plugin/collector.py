"""Collecting a pytest session's results, however the session ends.

Every pytest run loads this, so it imports the rest only for a drill or a report.
"""

from __future__ import annotations

import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import pytest

from .options import report_paths, unparsed_report_paths

if TYPE_CHECKING:
    from tooldrill.harness.reports.invocation import Invocation

    from .results import Results

_CUT_SHORT = (
    pytest.ExitCode.INTERRUPTED,
    pytest.ExitCode.INTERNAL_ERROR,
    pytest.ExitCode.USAGE_ERROR,
)


def report_failed_start(config: pytest.Config) -> None:
    """Leave no earlier report green when pytest fails before its session begins."""
    if paths := unparsed_report_paths(config):
        from tooldrill.harness import reports
        from tooldrill.harness.reports.invocation import Invocation
        from tooldrill.mockserver.support.errors import UsageError

        with suppress(UsageError):  # pytest's own error comes first
            reports.begin(Invocation(problem="pytest could not start."), paths)


class Collector:
    """Keeps pytest's reports, and makes ours from them at the end."""

    _session: pytest.Session

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._began = time.time()
        self._reports: list[pytest.TestReport] = []
        self._uncollected: list[pytest.CollectReport] = []
        self._interrupted = False
        self._is_active = False  # a report was asked for, or a test has used a drill
        self._signals = ExitStack()
        self._results: Results | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        config = self._config
        paths, baseline = report_paths(config), config.getoption("drill_baseline")
        if not (paths or baseline or config.getoption("drill_update_baseline")):
            return
        from tooldrill.harness import reports
        from tooldrill.mockserver.support.errors import UsageError

        from .baselines import baseline_of

        others = filter(None, [config.getoption("xmlpath", None), baseline])
        try:
            reports.begin(
                self._opening(), paths, [config.invocation_params.dir / p for p in others]
            )
            if baseline or config.getoption("drill_update_baseline"):
                baseline_of(config)
        except UsageError as error:
            raise pytest.UsageError(f"tooldrill: {error}") from None
        self._activate()

    def _activate(self) -> None:
        """Make SIGTERM end the session as Ctrl-C does, so that we can still report."""
        from tooldrill.mockserver.support import interrupts

        def stop() -> None:  # also if the test swallows the KeyboardInterrupt
            self._session.shouldstop = "terminated"

        if not self._is_active:
            self._is_active = True
            self._signals.enter_context(interrupts.as_ctrl_c("SIGTERM", then=stop))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._uncollected.append(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
        if hasattr(report, "tooldrill"):
            self._activate()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist raise subclasses of it when they stop by themselves.
        self._interrupted = excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    @pytest.hookimpl(trylast=True)  # after the last teardown, and after what others make of it
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_active:
            from .results import Results

            self._results = Results(session, self._reports, self._uncollected, self._invocation())

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results:
            self._results.show(terminalreporter)

    def pytest_unconfigure(self) -> None:
        with self._signals:
            if self._results:
                self._results.close(self._session)

    def _opening(self) -> Invocation:
        from tooldrill.harness.reports.invocation import Invocation, timestamp

        from .phases import default_redactor

        config = self._config
        chosen = [each for each in config.args if each != str(config.invocation_params.dir)]
        app = " ".join([f"{config.rootpath.name}: pytest", *chosen])
        return Invocation(timestamp(self._began), default_redactor(config).text(app))

    def _invocation(self) -> Invocation:
        from tooldrill.harness.reports.invocation import INTERRUPTED

        session = self._session
        # The test of a worker that died has no teardown, and its report has no known phase.
        finished = sum(report.when not in ("setup", "call") for report in self._reports)
        is_short = finished < session.testscollected
        problem = None
        if self._interrupted or is_short or session.exitstatus in _CUT_SHORT:
            problem = INTERRUPTED if self._interrupted else "pytest stopped early."
            if is_short:
                problem += f" Only {finished} of {session.testscollected} tests were finished."
        return replace(
            self._opening(), complete=not problem, problem=problem, pytest=self._totals()
        )

    def _totals(self) -> dict[str, int]:
        """Count all tests as pytest's last line does, those with no drill too."""
        from tooldrill.harness.reports.invocation import PYTEST_OUTCOMES

        counts: Counter[str] = Counter()
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            for outcome, reports in terminal.stats.items():
                counts[outcome] = sum(getattr(r, "count_towards_summary", True) for r in reports)
        else:
            counts["error"] = len(self._uncollected)
            for report in self._reports:
                status = self._config.hook.pytest_report_teststatus(
                    report=report, config=self._config
                )
                counts[status[0] if status else report.outcome] += 1
        outcomes = dict.fromkeys([*PYTEST_OUTCOMES, *counts])
        return {o: counts[o] for o in outcomes if counts[o] and o not in ("", "warnings")}
