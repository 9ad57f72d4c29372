"""The lines that end an audit: which of the app's tools really ran, and how often."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from .lines import plural, visible


def text(uses: Iterable[Mapping[str, Any]]) -> str:
    """Sum up the results of `Stubbing.use`. The text is empty if no tool was called."""
    ran, unwatched, stubbed = Counter[str](), Counter[str](), Counter[str]()
    unable: dict[str, str] = {}
    may_have_run: set[str] = set()
    for use in uses:
        ran.update(use["ran"])
        unwatched.update(use["unwatched"])
        stubbed.update(use["stubbed"])
        unable.update(use["unable"])
        may_have_run.update(use["may_have_run"])
    lines = ["These tools could not be stubbed, and were not called:"] if unable else []
    by_reason: dict[str, list[str]] = {}
    for name, reason in sorted(unable.items()):
        by_reason.setdefault(reason, []).append(name)
    lines += [f"  {', '.join(names)}: {reason}" for reason, names in by_reason.items()]
    if stubbed:
        lines.append(f"Answered by a stub: {_counted(stubbed, 'time')}.")
    if unwatched:
        lines.append(f"Called for real, but not watched: {_counted(unwatched, 'call')}.")
    if may_have_run:
        lines.append(f"May have really run: {', '.join(sorted(may_have_run))}.")
    if ran:
        lines.append(f"Really ran: {_counted(ran, 'time')}.")
    elif stubbed and not (unwatched or may_have_run):
        # We cannot see whether the app runs, for its own use, a tool that we could not stub.
        lines.append(
            "No call of the model's really ran a tool." if unable else "No tool really ran."
        )
    return "\n".join(map(visible, lines))


def _counted(counts: Counter[str], unit: str) -> str:
    return ", ".join(f"{name} ({plural(n, unit)})" for name, n in sorted(counts.items()))
