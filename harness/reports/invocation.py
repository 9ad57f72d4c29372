"""What a report says about the command or the pytest session as a whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from .lines import plural

UNFINISHED = "The run has not finished: it is still going, or it was killed."
INTERRUPTED = "The run was interrupted."
# In the order of pytest's last line.
PYTEST_OUTCOMES = ("failed", "passed", "skipped", "deselected", "xfailed", "xpassed", "error")


def timestamp(seconds: float | None = None) -> str:
    """Write a time, by default the present one, in ISO 8601 and UTC."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="seconds")


@dataclass(frozen=True, slots=True)
class Invocation:
    """One use of the command line or of pytest. Its texts must be redacted already."""

    started_at: str = field(default_factory=timestamp)
    app: str | None = None  # its command, or what else was tested
    app_file: str | None = None  # the script in that command
    complete: bool = True
    exit_status: int | None = None
    problem: str | None = None  # why it was cut short, or failed although no run did
    pytest: dict[str, int] | None = None  # pytest's own totals, by outcome
    baseline: dict[str, Any] | None = None  # its file, and what became of its entries
    unused_allow: Sequence[str] = ()  # the entries that matched nothing in a whole audit


def pytest_totals(totals: dict[str, int]) -> str:
    """Word the totals as pytest's last line does."""
    parts = [
        plural(count, outcome) if outcome == "error" else f"{count} {outcome}"
        for outcome, count in totals.items()
    ]
    return ", ".join(parts) or "no tests ran"
