"""The plugin's options, which must load without the rest of it."""

from __future__ import annotations

import pytest

REPORTS = ("json", "junit", "html")


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("tooldrill")
    group.addoption(
        "--drill-record",
        choices=("missing", "all"),
        help="record the cassettes that are missing, or all of them, from the real upstream",
    )
    group.addoption(
        "--drill-upstream",
        metavar="URL",
        help="what to record; by default OPENAI_BASE_URL or OpenAI",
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
