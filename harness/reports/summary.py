"""What many runs add up to: counts, and the root causes of their findings."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tooldrill.harness.judge.findings import FAMILIES

from .data import Data

STATUSES = ("passed", "failed", "warned", "skipped")

# A frame as Python and as Node.js print it.
_PYTHON_FRAME = re.compile(r'^[ |]*File "(.*)", line (\d+)', re.MULTILINE)
_NODE_FRAME = re.compile(r"^ +at (?:[^(\n]*\()?(?!node:)([^()\n]+):(\d+):\d+\)?$", re.MULTILINE)


def document(runs: Sequence[Data]) -> Data:
    """The JSON report."""
    return {
        "version": 1,
        "ok": all(run["ok"] for run in runs),
        "counts": counts(runs),
        "families": families(runs),
        "causes": causes(runs),
        "runs": list(runs),
    }


def counts(runs: Sequence[Data]) -> dict[str, int]:
    return {status: sum(run["status"] == status for run in runs) for status in STATUSES}


def families(runs: Sequence[Data]) -> dict[str, dict[str, int]]:
    """The counts of the runs that have a family, which are an audit's drills."""
    members: dict[str, list[Data]] = {family: [] for family in FAMILIES}
    for run in runs:
        if run["family"]:
            members.setdefault(run["family"], []).append(run)
    return {family: counts(group) for family, group in members.items() if group}


def causes(runs: Sequence[Data]) -> list[Data]:
    """Findings grouped by check and crash site: errors first, then those that explain most."""
    groups: dict[tuple[str, str, str | None], list[int]] = {}
    for index, run in enumerate(runs):
        for finding in run["findings"]:
            key = finding["check"], finding["severity"], site_of(finding, run)
            members = groups.setdefault(key, [])
            if members[-1:] != [index]:
                members.append(index)
    found: list[Data] = []
    for (check, severity, site), members in groups.items():
        # The clearest example has the least else wrong with it, and the shortest conversation.
        example = min(members, key=lambda i: (len(runs[i]["findings"]), len(runs[i]["timeline"])))
        found.append(
            {
                "check": check,
                "severity": severity,
                "site": site,
                "runs": members,
                "example": example,
            }
        )
    return sorted(found, key=lambda cause: (cause["severity"] != "error", -len(cause["runs"])))


def example_of(cause: Data, runs: Sequence[Data]) -> tuple[Data, Data]:
    """The run and the finding that stand for a cause."""
    run = runs[cause["example"]]
    key = cause["check"], cause["severity"], cause["site"]
    return run, next(
        f for f in run["findings"] if (f["check"], f["severity"], site_of(f, run)) == key
    )


def is_about_the_end(finding: Data, run: Data) -> bool:
    """Whether a finding reports the exception or the exit that ended the app."""
    outcome = run["outcome"]
    if not outcome or outcome["kind"] not in ("crashed", "gave_up"):
        return False
    said = " ".join(outcome["summary"].split())[:40]
    return "crash" in finding["check"] or bool(said and said in finding["message"])


def site_of(finding: Data, run: Data) -> str | None:
    """Where the app crashed, as `file:line`, if that is what the finding is about."""
    if not is_about_the_end(finding, run):
        return None
    trace = run["outcome"]["trace"]
    frames = _PYTHON_FRAME.findall(trace)[::-1] or _NODE_FRAME.findall(trace)
    return ":".join(frames[0]) if frames else None
