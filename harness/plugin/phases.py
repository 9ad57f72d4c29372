"""What goes on pytest's report of a test's set-up, call or teardown.

It is plain, redacted data, which xdist carries from a worker to the controller.
"""

from __future__ import annotations

import os
import traceback
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import pytest

from tooldrill.harness import reports, settings
from tooldrill.harness.drill import Drill
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.report_options import REPORTS
from tooldrill.harness.run import redactor_for
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.support.redact import Redactor

from .options import command_of, name_in_test
from .project import settings_of
from .reasons import reason_of
from .stash import AUDIT_TEST

_DEFAULT: pytest.StashKey[Redactor] = pytest.StashKey()
_REDACTORS: pytest.StashKey[list[Redactor]] = pytest.StashKey()  # of the test's runs so far
_IN_SUBTESTS: pytest.StashKey[list[str]] = pytest.StashKey()  # the keys of those runs
_reported: WeakKeyDictionary[Drill, int] = WeakKeyDictionary()  # a drill can outlive a test


def describe(
    report: pytest.TestReport,
    item: pytest.Item,
    error: BaseException | None,
    active: Iterable[Drill],
    *,
    subtest: bool = False,
) -> dict[str, Any]:
    """Describe a phase, with the new runs of the `active` drills. A subtest reports no runs."""
    asked = {kind for kind in REPORTS if item.config.getoption(f"drill_{kind}")}
    drills, command = dict.fromkeys(active), command_of(item)
    audit_test = item.stash.get(AUDIT_TEST, None)
    family = audit_test.family if audit_test else None
    runs = {
        key: replace(
            run, name=name_in_test(run.name, item), command=command, family=run.family or family
        )
        for drill in (() if subtest else drills)
        for key, run in _new_runs(drill).items()
    }
    redactors = item.stash.setdefault(_REDACTORS, [default_redactor(item.config)])
    redactors += [run.redactor for run in runs.values()]
    redactors += [drill._live.session.redactor for drill in drills if drill._live]
    if report.when == "teardown":
        del item.stash[_REDACTORS]

    def clean(text: str) -> str:
        for redactor in redactors:
            text = redactor.text(text)
        return text.encode("utf-8", "backslashreplace").decode("utf-8")

    blank = Run(item.nodeid, family=family, command=command, redactor=redactors[-1])
    wanted = {
        key: run for key, run in runs.items() if asked or run.findings or run.allowed or run.family
    }
    return {
        "runs": [reports.to_data(run, raw=bool(asked - {"junit"})) for run in wanted.values()],
        "keys": list(wanted),
        "subtest_of": _runs_of_subtest(item, drills) if subtest else [],
        "blank": reports.to_data(blank),  # stands for a test that has no run
        "cassettes": [os.path.realpath(path) for drill in drills for path in drill._cassettes],
        "reason": clean(reason_of(report)),
        "site": _site(item, error) if error and report.failed else None,
        "misused": isinstance(error, UsageError) or reason_of(report).startswith("tooldrill: "),
    }


def default_redactor(config: pytest.Config) -> Redactor:
    if _DEFAULT not in config.stash:
        try:
            chosen = settings_of(config)
        except UsageError:  # each test reports the bad setting itself
            chosen = settings.Settings()
        config.stash[_DEFAULT] = redactor_for(chosen)
    return config.stash[_DEFAULT]


def _key(drill: Drill, index: int) -> str:
    """Name a run in a way that holds before it is judged, and after."""
    return f"{id(drill)}/{index}"


def _new_runs(drill: Drill) -> dict[str, Run]:
    runs, before = drill._runs_to_report(), _reported.get(drill, 0)
    _reported[drill] = len(runs)
    return {_key(drill, index): runs[index] for index in range(before, len(runs))}


def _runs_of_subtest(item: pytest.Item, drills: Iterable[Drill]) -> list[str]:
    """Give the keys of the runs that began since the subtest before, or else of the latest one."""
    earlier = item.stash.setdefault(_IN_SUBTESTS, [])
    begun = (
        _key(drill, index)
        for drill in drills
        for index in range(_reported.get(drill, 0), len(drill.runs) + bool(drill._live))
    )
    new = [key for key in begun if key not in earlier]
    earlier += new
    return new or earlier[-1:]


def _site(item: pytest.Item, error: BaseException) -> str | None:
    """Find the last line that ran in the test's own file."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == str(item.path)]
    return f"{item.nodeid.partition('::')[0]}:{lines[-1]}" if lines else None
