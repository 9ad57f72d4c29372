"""What many runs add up to: counts, and the root causes of their findings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from tooldrill.harness.judge.checks.test import FAILED
from tooldrill.harness.judge.findings import FAMILIES

from .data import Data

STATUSES = ("passed", "failed", "warned", "skipped")
_WITH_NO_FAULT = ("dispatch.crashed", "terminate.crashed", "chain.no_request")
_Crash = tuple[str, str]

# A frame as Python and as Node.js print it.
_PYTHON_FRAME = re.compile(r'^[ |]*File "(.*)", line (\d+)', re.MULTILINE)
_NODE_FRAME = re.compile(
    r"^ +at (?:async )?(?:[^(\n]*\()?(?!node:)([^()\n]+):(\d+):\d+\)?$", re.MULTILINE
)


def document(runs: Sequence[Data]) -> Data:
    """The JSON report."""
    return {
        "version": 1,
        "ok": all(run["ok"] for run in runs),
        "counts": counts(runs),
        "families": families(runs),
        "causes": causes(runs),
        "unwatched_tools": unwatched(runs),
        "untested_tools": untested_tools(runs),
        "tests": tests(runs),
        "runs": list(runs),
    }


def tests(runs: Sequence[Data]) -> list[Data]:
    """pytest's tests, each with the indexes of its runs."""
    found: dict[int, Data] = {}
    for index, run in enumerate(runs):
        if test := run["test"]:
            found.setdefault(test["number"], {**test, "runs": []})["runs"].append(index)
    return list(found.values())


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


def untested_tools(runs: Sequence[Data]) -> list[str]:
    """Those that were offered and never called."""
    called = {name for run in runs for name in run["tools"]["called"]}
    offered = dict.fromkeys(name for run in runs for name in run["tools"]["offered"])
    return [name for name in offered if name not in called]


def causes(runs: Sequence[Data]) -> list[Data]:
    """Findings by check, crash site and circumstances: errors first, then the most often seen."""
    groups: dict[tuple[str, str, str | None, tuple[str, ...], str], list[int]] = {}
    fitting = _fitting_checks(runs)
    seen = {
        (f["check"], f["severity"], tuple(f["circumstances"]))
        for run in runs
        for f in run["findings"]
    }
    for index, run in enumerate(runs):
        for finding in run["findings"]:
            check = fitting.get(_crash_of(finding, run), finding["check"])
            site = site_of(finding, run)
            # With no line to go by, only their words tell two tests' own failures apart.
            words = finding["message"] if check == FAILED.id and site is None else ""
            key = check, finding["severity"], site, _fewest(finding, seen), words
            members = groups.setdefault(key, [])
            if members[-1:] != [index]:
                members.append(index)
    found: list[Data] = []
    for (check, severity, site, when, _), members in groups.items():
        # The clearest example has the least else wrong with it, and the shortest conversation.
        showing = [i for i in members if _finding_in(runs[i], check, severity, site, when)]
        example = min(showing, key=lambda i: (len(runs[i]["findings"]), len(runs[i]["timeline"])))
        found.append(
            {
                "check": check,
                "severity": severity,
                "site": site,
                "when": list(when),
                "runs": members,
                "example": example,
            }
        )
    return sorted(found, key=lambda cause: (cause["severity"] != "error", -len(cause["runs"])))


def _fewest(finding: Data, seen: set[tuple[str, str, tuple[str, ...]]]) -> tuple[str, ...]:
    """A bug that shows in fewer circumstances also explains a finding in more of them."""
    own = set(finding["circumstances"])
    explaining = [
        when
        for *kind, when in seen
        if kind == [finding["check"], finding["severity"]] and own >= set(when)
    ]
    return min(explaining, key=lambda when: (len(when), when))


def _crash_of(finding: Data, run: Data) -> _Crash | None:
    """What makes two crashes the same one: the lines, the exception and its words."""
    if finding["check"] == FAILED.id or site_of(finding, run) is None:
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


def _finding_in(
    run: Data, check: str, severity: str, site: str | None, when: Sequence[str]
) -> Data | None:
    same = (f for f in run["findings"] if (f["check"], f["severity"]) == (check, severity))
    alike = (finding for finding in same if finding["circumstances"] == list(when))
    return next((finding for finding in alike if site_of(finding, run) == site), None)


def example_of(cause: Data, runs: Sequence[Data]) -> tuple[Data, Data]:
    """The run and the finding that stand for a cause."""
    run = runs[cause["example"]]
    finding = _finding_in(run, cause["check"], cause["severity"], cause["site"], cause["when"])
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
    """Where the app crashed, as `file:line`, if that is what the finding is about.

    For a test that failed by itself, it is the line of the test.
    """
    if finding["check"] == FAILED.id:
        site: str | None = run["test"]["site"]
        return site
    if not is_about_the_end(finding, run):
        return None
    trace = run["outcome"]["trace"]
    frames = _PYTHON_FRAME.findall(trace)[::-1] or _NODE_FRAME.findall(trace)[::-1]
    return ":".join(frames[0]) if frames else None
