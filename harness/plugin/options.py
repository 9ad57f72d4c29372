"""The plugin's options, which must load without the rest of it."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

import pytest

from tooldrill.harness.report_options import REPORTS, reports_named_in


def command_of(item: pytest.Item) -> list[str]:
    """Return the command that repeats a test."""
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    loose = [f"--drill-loose={part}" for part in item.config.getoption("drill_loose")]
    return ["pytest", f"{file}::{item.nodeid.partition('::')[2]}", *loose]


def name_in_test(run_name: str, item: pytest.Item) -> str:
    """Name a run as the reports do. A `Drill()` does not know which test it is in."""
    if run_name.startswith(item.nodeid):
        return run_name
    return item.nodeid if run_name == "drill" else f"{item.nodeid} ({run_name})"


def report_paths(config: pytest.Config) -> dict[str, Path]:
    """Give the path of each report that was asked for, by its format."""
    given = {kind: config.getoption(f"drill_{kind}") for kind in REPORTS}
    return {kind: config.invocation_params.dir / path for kind, path in given.items() if path}


def unparsed_report_paths(config: pytest.Config) -> dict[str, Path]:
    """Give the same paths where pytest has stopped before it had read all of its options."""
    added = [*config.getini("addopts"), *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
    given = reports_named_in([*added, *map(str, config.invocation_params.args)], "--drill-")
    return {kind: config.invocation_params.dir / path for kind, path in given.items()}


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("tooldrill")
    group.addoption(
        "--drill-record",
        choices=("missing", "changed", "all"),
        help="record from the real API: only missing cassettes, changed requests too, or all",
    )
    group.addoption(
        "--drill-upstream",
        metavar="URL",
        action="append",
        default=[],
        help="where to record from, as URL or PROVIDER=URL (default: each provider's own API)",
    )
    group.addoption(
        "--drill-loose",
        choices=("system", "descriptions", "extra_tools"),
        action="append",
        default=[],
        help="let this part of a request differ from its cassette, with a warning",
    )
    for kind, report in REPORTS.items():
        group.addoption(f"--drill-{kind}", metavar="FILE", help=f"write {report} of the drills")
    group.addoption(
        "--drill-baseline",
        metavar="FILE",
        help="let the causes in this file pass, and fail on new ones",
    )
    group.addoption(
        "--drill-update-baseline",
        action="store_true",
        help="write this run's causes to the baseline",
    )
    parser.addini(
        "tooldrill_env",
        "when to point the app at tooldrill: 'test' (in each drill) or 'session' (at the start)",
        default="test",
    )
