"""Shortening pytest's output where it would repeat the report of a failed drill."""

from __future__ import annotations

from collections.abc import Sequence

import pytest


class Shortener:
    def __init__(self) -> None:
        self._failed: list[pytest.TestReport] = []
        self._stale_text = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and getattr(report, "tooldrill", {}).get("runs"):
            self._failed.append(report)

    @pytest.hookimpl(trylast=True)  # files such as JUnit's keep each test's whole text
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if len(self._failed) > 1:
            self._stale_text = _fold_stale_cassettes(self._failed)
        # With these styles, the short summary may be the only place that shows the report.
        if session.config.getoption("tbstyle", None) not in ("no", "line"):
            _cut_short_summaries(self._failed)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._stale_text:
            terminalreporter.section("stale cassettes")
            terminalreporter.write_line(self._stale_text)


def _fold_stale_cassettes(failed: Sequence[pytest.TestReport]) -> str:
    """Show each change to the cassettes in only the first test that has it. Give their summary."""
    from tooldrill.harness.reports.lines import plain, visible
    from tooldrill.harness.reports.stale import StaleRuns

    stale = StaleRuns()
    for report in failed:
        firsts = [stale.add(run) for run in report.tooldrill["runs"] if not run["ok"]]
        if firsts and firsts[0] and all(firsts):
            report.longrepr = f"replay.miss: as in {visible(firsts[0]['name'])}"
            report.sections = []
    return plain(stale.lines())


def _cut_short_summaries(failed: Sequence[pytest.TestReport]) -> None:
    """Keep one line of each message, since pytest repeats all of it in CI and with -vv."""
    for report in failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash and not all(run["ok"] for run in report.tooldrill["runs"]):
            crash.message = crash.message.partition("\n")[0]
