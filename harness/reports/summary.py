"""What many runs add up to: counts, and the root causes of their findings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from tooldrill.harness.judge.findings import FAMILIES

from .data import Data

STATUSES = ("passed", "failed", "warned", "skipped")
_WITH_NO_FAULT = ("dispatch.crashed", "terminate.crashed", "chain.no_request")
_Crash = tuple[str, str]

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
        "unwatched_tools": unwatched(runs),
        "runs": list(runs),
    }


def unwatched(runs: Sequence[Data]) -> list[str]:
    return sorted({name for run in runs for name in run["unwatched_tools"]})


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
    fitting = _fitting_checks(runs)
    for index, run in enumerate(runs):
        for finding in run["findings"]:
            check = fitting.get(_crash_of(finding, run), finding["check"])
            members = groups.setdefault((check, finding["severity"], site_of(finding, run)), [])
            if members[-1:] != [index]:
                members.append(index)
    found: list[Data] = []
    for (check, severity, site), members in groups.items():
        # The clearest example has the least else wrong with it, and the shortest conversation.
        showing = [i for i in members if _finding_in(runs[i], check, severity, site)]
        example = min(showing, key=lambda i: (len(runs[i]["findings"]), len(runs[i]["timeline"])))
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


def _crash_of(finding: Data, run: Data) -> _Crash | None:
    """What makes two crashes the same one: the lines, the exception and its words."""
    if site_of(finding, run) is None:
        return None
    return finding["severity"], run["outcome"]["trace"]


def _fitting_checks(runs: Sequence[Data]) -> dict[_Crash | None, str]:
    """For each crash, the check whose hint fits it.

    One that also comes on an ordinary reply has nothing to do with the faults of the other runs.
    """
    seen: dict[_Crash, Counter[str]] = {}
    for run in runs:
        for finding in run["findings"]:
            if crash := _crash_of(finding, run):
                seen.setdefault(crash, Counter())[finding["check"]] += 1
    return {
        crash: next((c for c in _WITH_NO_FAULT if c in checks), checks.most_common(1)[0][0])
        for crash, checks in seen.items()
    }


def _finding_in(run: Data, check: str, severity: str, site: str | None) -> Data | None:
    same = (f for f in run["findings"] if (f["check"], f["severity"]) == (check, severity))
    return next((finding for finding in same if site_of(finding, run) == site), None)


def example_of(cause: Data, runs: Sequence[Data]) -> tuple[Data, Data]:
    """The run and the finding that stand for a cause."""
    run = runs[cause["example"]]
    finding = _finding_in(run, cause["check"], cause["severity"], cause["site"])
    assert finding is not None
    return run, finding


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
    frames = _PYTHON_FRAME.findall(trace)[::-1] or _NODE_FRAME.findall(trace)[::-1]
    return ":".join(frames[0]) if frames else None
