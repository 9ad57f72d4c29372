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
from tooldrill.harness.run import redactor_for
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.support.redact import Redactor

from .audit_case import audit_test_of
from .options import REPORTS, command_of
from .reasons import reason_of

_DEFAULT: pytest.StashKey[Redactor] = pytest.StashKey()
_REDACTORS: pytest.StashKey[list[Redactor]] = pytest.StashKey()  # of the test's runs so far
_reported: WeakKeyDictionary[Drill, int] = WeakKeyDictionary()  # a drill can outlive a test


def describe(
    report: pytest.TestReport,
    item: pytest.Item,
    error: BaseException | None,
    active: Iterable[Drill],
    *,
    subtest: bool = False,
) -> dict[str, Any]:
    """The `active` drills may have new runs. A subtest leaves those to the test's own report."""
    asked = {kind for kind in REPORTS if item.config.getoption(f"drill_{kind}")}
    drills, command, audit_test = dict.fromkeys(active), command_of(item), audit_test_of(item)
    family = audit_test.family if audit_test else None
    runs = [
        replace(run, name=_name(run, item), command=command, family=run.family or family)
        for drill in (() if subtest else drills)
        for run in _new_runs(drill)
    ]
    redactors = item.stash.setdefault(_REDACTORS, [default_redactor(item.config)])
    redactors += [run.redactor for run in runs]
    redactors += [drill._live.session.redactor for drill in drills if drill._live]
    if report.when == "teardown":
        del item.stash[_REDACTORS]

    def clean(text: str) -> str:
        for redactor in redactors:
            text = redactor.text(text)
        return text.encode("utf-8", "backslashreplace").decode("utf-8")

    blank = Run(item.nodeid, family=family, command=command, redactor=redactors[-1])
    wanted = [run for run in runs if asked or run.findings or run.family]
    return {
        "runs": [reports.to_data(run, raw=bool(asked - {"junit"})) for run in wanted],
        "blank": reports.to_data(blank),  # stands for a test that has no run
        "cassettes": [os.path.realpath(path) for drill in drills for path in drill._cassettes],
        "reason": clean(reason_of(report)),
        "site": _site(item, error) if error and report.failed else None,
        "misused": isinstance(error, UsageError) or reason_of(report).startswith("tooldrill: "),
    }


def default_redactor(config: pytest.Config) -> Redactor:
    if _DEFAULT not in config.stash:
        try:
            chosen = settings.load(config.rootpath)
        except UsageError:  # which is what each test fails with
            chosen = settings.Settings()
        config.stash[_DEFAULT] = redactor_for(chosen)
    return config.stash[_DEFAULT]


def _new_runs(drill: Drill) -> list[Run]:
    runs, before = drill._runs_to_report(), _reported.get(drill, 0)
    _reported[drill] = len(runs)
    return runs[before:]


def _name(run: Run, item: pytest.Item) -> str:
    """A `Drill()` does not know which test it is in."""
    if run.name.startswith(item.nodeid):
        return run.name
    return item.nodeid if run.name == "drill" else f"{item.nodeid} ({run.name})"


def _site(item: pytest.Item, error: BaseException) -> str | None:
    """The last line that ran in the test's own file."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == str(item.path)]
    return f"{item.nodeid.partition('::')[0]}:{lines[-1]}" if lines else None
