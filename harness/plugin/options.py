"""The plugin's options, which must load without the rest of it."""

from __future__ import annotations

import os

import pytest

REPORTS = ("json", "junit", "html")
# What became of a test's recordings. They end with its fixtures, after its call was reported.
NOTES: pytest.StashKey[list[str]] = pytest.StashKey()


def command_of(item: pytest.Item) -> list[str]:
    """The command that repeats a test."""
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    return ["pytest", f"{file}::{item.nodeid.partition('::')[2]}"]


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("tooldrill")
    group.addoption(
        "--drill-record",
        choices=("missing", "changed", "all"),
        help="record from the real upstream: missing cassettes, changed requests too, or all",
    )
    group.addoption(
        "--drill-upstream",
        metavar="URL",
        action="append",
        default=[],
        help="or PROVIDER=URL: what to record; by default each provider's own",
    )
    for kind in REPORTS:
        group.addoption(
            f"--drill-{kind}", metavar="FILE", help=f"write the {kind} report of drills"
        )
    parser.addini(
        "tooldrill_env",
        "when OPENAI_BASE_URL is set: 'test' (during each drill) or 'session' (before collection)",
        default="test",
    )
