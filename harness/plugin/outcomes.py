"""Turning pytest's reports into our runs, so that each has the outcome that pytest gave it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from tooldrill.harness import reports
from tooldrill.harness.judge.checks.test import FAILED
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.data import Data, revised
from tooldrill.mockserver.support.redact import Redactor

from .reasons import reason_of

_Attempt = list[pytest.TestReport]  # one running of a test: set-up, subtests, call and teardown
_FAILURES = {
    "collect": "pytest could not collect this file's tests",
    "setup": "The test's set-up failed",
    "teardown": "The test's teardown failed",
}


def runs_of(
    phases: Sequence[pytest.TestReport],
    uncollected: Sequence[pytest.CollectReport],
    redactor: Redactor,
) -> list[Data]:
    """Return at least one run for each test with a drill, and each file that failed to collect."""
    tests: list[tuple[Sequence[Any], int]] = [([report], 0) for report in uncollected]
    tests += _last_attempts(phases)
    return [
        run
        for number, (attempt, reruns) in enumerate(tests, 1)
        for run in _runs(number, attempt, reruns, redactor)
    ]


def _last_attempts(phases: Sequence[pytest.TestReport]) -> Iterator[tuple[_Attempt, int]]:
    """Give each test's last attempt, and the number of attempts before it."""
    attempts: list[_Attempt] = []
    under_way: dict[object, _Attempt] = {}
    reruns: Counter[str] = Counter()
    for report in phases:
        key = report.nodeid, getattr(report, "node", None)  # xdist can run it on each worker
        if report.when == "setup" or key not in under_way:
            attempts.append([])
            under_way[key] = attempts[-1]
        under_way[key].append(report)
        if not (report.passed or report.failed or report.skipped):  # a plugin will try again
            under_way.pop(key).clear()
            reruns[report.nodeid] += 1
    drilled = {report.nodeid for report in phases if hasattr(report, "tooldrill")}
    for attempt in attempts:
        ended = any(report.when == "call" or not report.passed for report in attempt)
        if ended and attempt[0].nodeid in drilled:
            yield attempt, reruns[attempt[0].nodeid]


def _outcome(attempt: _Attempt) -> tuple[str, pytest.TestReport]:
    """Return the outcome as pytest's summary names it, and the report that decides it."""
    if failed := [report for report in attempt if report.failed]:
        return "error" if failed[0].when in _FAILURES else "failed", failed[0]
    whole = [report for report in attempt if not hasattr(report, "context")]  # as subtests have
    for report in whole:
        if hasattr(report, "wasxfail"):
            return "xfailed" if report.skipped else "xpassed", report
        if report.skipped:
            return "skipped", report
    return "passed", attempt[-1]


def _runs(number: int, attempt: Sequence[Any], reruns: int, redactor: Redactor) -> list[Data]:
    def described(report: Any) -> Data:
        """Return our data on a report. There is none if an xdist worker died in the test."""
        return getattr(report, "tooldrill", None) or {
            "runs": [],
            "keys": [],
            "subtest_of": [],
            "blank": None,
            "reason": redactor.text(reason_of(report)),
            "site": None,
            "misused": False,
        }

    outcome, deciding = _outcome(list(attempt))
    phases = [(report, described(report)) for report in attempt]
    blanks = [phase["blank"] for _, phase in phases if phase["blank"]]
    blank = blanks[-1] if blanks else reports.to_data(Run(deciding.nodeid, redactor=redactor))
    seconds = round(sum(getattr(report, "duration", 0) for report in attempt), 3)
    runs = [run for _, phase in phases for run in phase["runs"]] or [{**blank, "seconds": seconds}]

    # Where a drill has found an error, that is why the same phase failed.
    explained = {r.when for r, phase in phases if not all(run["ok"] for run in phase["runs"])}
    keys = [key for _, phase in phases for key in phase["keys"]]
    for report, phase in phases:  # a subtest's failure is that of each run in it
        for at, key in enumerate(keys):
            if report.failed and key in phase["subtest_of"] and runs[at]["ok"]:
                runs[at] = _with_failures(runs[at], [_failure(report.when, phase)])
                explained.add(report.when)
    own: dict[str, Data] = {}
    for report, phase in phases:
        if report.failed and report.when not in explained:
            own.setdefault(report.when, _failure(report.when, phase))
    if own:
        at = max(range(len(runs)), key=lambda i: (runs[i]["name"] == blank["name"], i))
        runs[at] = _with_failures(runs[at], list(own.values()))
    reason, site = described(deciding)["reason"], described(deciding)["site"]
    file, line, _ = deciding.location  # pytest counts lines from 0
    test = {
        "number": number,
        "id": blank["name"],
        "file": Path(file).as_posix(),
        "line": None if line is None else line + 1,
        "outcome": outcome,
        "reason": reason.strip().partition("\n")[0] or None,
        "site": site,
        "reruns": reruns,
    }
    return [_agreeing_with(test, run) for run in runs]


def _with_failures(run: Data, failures: list[Data]) -> Data:
    return revised(run, findings=[*failures, *run["findings"]], skipped=None)


def _failure(when: str, phase: Data) -> Data:
    where = f" at {phase['site']}" if phase["site"] else ""
    finding = FAILED.found(f"{_FAILURES.get(when, 'The test failed')}{where}: {phase['reason']}")
    if phase["misused"] or when in _FAILURES:
        finding = replace(finding, blame="setup")
    data: Data = reports.to_data(Run("", [finding]))["findings"][0]
    return data


def _agreeing_with(test: Data, run: Data) -> Data:
    """Make a run agree with its test. An error that the test expected is counted as allowed."""
    if test["outcome"] in ("failed", "error"):
        return revised(run, test=test)
    skipped = run["skipped"]
    if test["outcome"] == "xfailed":
        skipped = ": ".join(filter(None, ["expected to fail", test["reason"]]))
    elif test["outcome"] == "skipped":
        skipped = skipped or test["reason"] or "skipped"
    return revised(
        run,
        test=test,
        skipped=skipped,
        findings=[f for f in run["findings"] if f["severity"] != "error"],
        allowed=[*run["allowed"], *(f for f in run["findings"] if f["severity"] == "error")],
    )
