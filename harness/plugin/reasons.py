"""pytest's own words for why a test did not pass."""

from __future__ import annotations

import re
from typing import Any

import pytest


def reason_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    """Say why a test did not pass. The traceback is left out, since it quotes source and values."""
    why: Any = report.longrepr
    if hasattr(report, "wasxfail"):
        return str(report.wasxfail).removeprefix("reason: ")
    if isinstance(why, tuple):
        return str(why[2]).removeprefix("Skipped: ")
    if crash := getattr(why, "reprcrash", None):
        return str(crash.message).removeprefix("Failed: ")
    text = str(getattr(why, "errorstring", why) or "")  # a missing fixture has that
    return "\n".join(re.findall(r"^E {3}(.*)", text, re.MULTILINE)) or text  # a failed import
