"""Grouping the findings of many runs by their cause, so that each bug is reported once."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from tooldrill.harness.judge.checks.test import FAILED

from .data import Data

_WITH_NO_FAULT = ("dispatch.crashed", "terminate.crashed", "chain.no_request")
_Crash = tuple[str, str]

# A frame as Python and as Node.js print it.
_PYTHON_FRAME = re.compile(r'^[ |]*File "(.*)", line (\d+)', re.MULTILINE)
_NODE_FRAME = re.compile(
    r"^ +at (?:async )?(?:[^(\n]*\()?(?!node:)([^()\n]+):(\d+):\d+\)?$", re.MULTILINE
)


class _Key(NamedTuple):
    """Findings with the same key have the same cause."""

    check: str
    severity: str
    site: str | None = None
    when: tuple[str, ...] = ()
    topic: str = ""
    message: str = ""  # only where nothing else tells two tests' own failures apart


def find(runs: Sequence[Data]) -> list[Data]:
    """Group findings by check, topic, crash site and circumstances. The worst come first."""
    keyed = list(_keys(runs))
    all_keys = {key for key, _ in keyed}
    groups: dict[_Key, dict[int, None]] = {}
    for key, index in keyed:
        # A bug that one drill proves is also the cause of the same warning in another drill.
        as_error = key._replace(severity="error", when=())
        is_proved = key.severity == "warning" and as_error in all_keys
        groups.setdefault(as_error if is_proved else key, {})[index] = None
    found = [_cause(key, list(members), runs) for key, members in groups.items()]
    return sorted(found, key=lambda cause: (cause["severity"] != "error", -len(cause["runs"])))


def _keys(runs: Sequence[Data]) -> Iterator[tuple[_Key, int]]:
    """Give each finding's key, with the index of its run."""
    fitting = _fitting_checks(runs)
    seen = {
        (f["check"], f["severity"], tuple(f["circumstances"]))
        for run in runs
        for f in run["findings"]
    }
    for index, run in enumerate(runs):
        for finding in run["findings"]:
            check = fitting.get(_crash_of(finding, run), finding["check"])
            site, when = site_of(finding, run), _fewest_circumstances(finding, seen)
            message = finding["message"] if check == FAILED.id and site is None else ""
            yield _Key(check, finding["severity"], site, when, finding["topic"], message), index


def _cause(key: _Key, members: list[int], runs: Sequence[Data]) -> Data:
    cause = {
        "check": key.check,
        "severity": key.severity,
        "site": key.site,
        "when": list(key.when),
        "topic": key.topic,
    }
    # The clearest example has the least else wrong with it, and the shortest conversation.
    showing = [i for i in members if _finding_in(runs[i], cause)]
    example = min(showing, key=lambda i: (len(runs[i]["findings"]), len(runs[i]["timeline"])))
    return {**cause, "runs": members, "example": example}


def _fewest_circumstances(
    finding: Data, seen: set[tuple[str, str, tuple[str, ...]]]
) -> tuple[str, ...]:
    """Find the fewest circumstances in which this bug shows. They explain the others too."""
    own = set(finding["circumstances"])
    explaining = [
        when
        for *kind, when in seen
        if kind == [finding["check"], finding["severity"]] and own >= set(when)
    ]
    return min(explaining, key=lambda when: (len(when), when))


def _crash_of(finding: Data, run: Data) -> _Crash | None:
    """Identify a crash by its lines, its exception and that exception's message."""
    if finding["check"] == FAILED.id or site_of(finding, run) is None:
        return None
    return finding["severity"], run["outcome"]["trace"]


def _fitting_checks(runs: Sequence[Data]) -> dict[_Crash | None, str]:
    """Choose for each crash the check whose hint fits it.

    A crash that also comes on an ordinary reply was not caused by any injected fault.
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


def _finding_in(run: Data, cause: Data) -> Data | None:
    for finding in run["findings"]:
        same = all(finding[key] == cause[key] for key in ("check", "severity", "topic"))
        if same and (finding["circumstances"], site_of(finding, run)) == (
            cause["when"],
            cause["site"],
        ):
            return cast(Data, finding)
    return None


def example_of(cause: Data, runs: Sequence[Data]) -> tuple[Data, Data]:
    """Return the run and the finding that stand for a cause."""
    run = runs[cause["example"]]
    finding = _finding_in(run, cause)
    assert finding is not None
    return run, finding


def is_about_the_end(finding: Data, run: Data) -> bool:
    """Say whether a finding reports the exception or the exit that ended the app."""
    outcome = run["outcome"]
    if not outcome or outcome["kind"] not in ("crashed", "gave_up"):
        return False
    said = " ".join(outcome["summary"].split())[:40]
    return "crash" in finding["check"] or bool(said and said in finding["message"])


def site_of(finding: Data, run: Data) -> str | None:
    """Return where the app crashed, as `file:line`, if that is what the finding is about.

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
