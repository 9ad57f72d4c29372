"""The baseline of a pytest session."""

from __future__ import annotations

import pytest

from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.baseline import Baseline
from tooldrill.harness.reports.data import Known
from tooldrill.mockserver.support.errors import UsageError

from .options import name_in_test
from .project import settings_of

_BASELINE: pytest.StashKey[Baseline | None] = pytest.StashKey()


def baseline_of(config: pytest.Config) -> Baseline | None:
    """Read the baseline that an option or the settings name. Raise UsageError if that fails."""
    if _BASELINE not in config.stash:
        given, updating = map(config.getoption, ("drill_baseline", "drill_update_baseline"))
        path = config.invocation_params.dir / given if given else settings_of(config).baseline
        if updating and not path:
            raise UsageError(
                "--drill-update-baseline needs --drill-baseline FILE, or the setting `baseline`"
            )
        flag = "--drill-update-baseline"
        config.stash[_BASELINE] = Baseline(path, updating=updating, flag=flag) if path else None
    return config.stash[_BASELINE]


def excuse(item: pytest.Item, run: Run) -> None:
    if baseline := baseline_of(item.config):
        baseline.excuse(run, name_in_test(run.name, item))


def known_ending(run: Run) -> str | None:
    """Give the check of the known error that made the app raise, if the run has no other."""
    if not run.ok or run.outcome is None or run.outcome.kind not in ("crashed", "gave_up"):
        return None
    known = (each for each in run.allowed if isinstance(each, Known))
    return next((each.check for each in known if each.severity == "error"), None)
