"""The JSON report of many runs: their counts, their causes, and what they left untested."""

from __future__ import annotations

from collections.abc import Sequence

from tooldrill.harness.judge.findings import FAMILIES

from . import causes
from .data import Data
from .invocation import Invocation

STATUSES = ("passed", "failed", "warned", "skipped")


def document(runs: Sequence[Data], invocation: Invocation | None = None) -> Data:
    """Make the JSON report, from which the other reports are made."""
    whole = invocation or Invocation()
    return {
        "version": 1,
        "ok": whole.complete and not whole.exit_status and all(run["ok"] for run in runs),
        "complete": whole.complete,
        "exit_status": whole.exit_status,
        "problem": whole.problem,
        "pytest": whole.pytest,
        "baseline": whole.baseline,
        "unused_allow": list(whole.unused_allow),
        "app": whole.app,
        "app_file": whole.app_file,
        "started_at": whole.started_at,
        "counts": counts(runs),
        "families": families(runs),
        "causes": causes.find(runs),
        "unwatched_tools": unwatched(runs),
        "untested_tools": untested_tools(runs),
        "not_tested": not_tested(runs),
        "tests": tests(runs),
        "runs": list(runs),
    }


def tests(runs: Sequence[Data]) -> list[Data]:
    """List pytest's tests, each with the indexes of its runs."""
    found: dict[int, Data] = {}
    for index, run in enumerate(runs):
        if test := run["test"]:
            found.setdefault(test["number"], {**test, "runs": []})["runs"].append(index)
    return list(found.values())


def allowed_in(runs: Sequence[Data]) -> list[tuple[str, str]]:
    """Give the check and the run's name for each finding that was allowed."""
    return [(finding["check"], run["name"]) for run in runs for finding in run["allowed"]]


def unwatched(runs: Sequence[Data]) -> list[str]:
    return sorted({name for run in runs for name in run["unwatched_tools"]})


def not_tested(runs: Sequence[Data]) -> list[str]:
    """List what the drills that ran could not show, each thing once."""
    return list(dict.fromkeys(sentence for run in runs for sentence in run["not_tested"]))


def counts(runs: Sequence[Data]) -> dict[str, int]:
    return {status: sum(run["status"] == status for run in runs) for status in STATUSES}


def families(runs: Sequence[Data]) -> dict[str, dict[str, int]]:
    """Count an audit's drills by family and status."""
    members: dict[str, list[Data]] = {family: [] for family in FAMILIES}
    for run in runs:
        if run["family"]:
            members.setdefault(run["family"], []).append(run)
    return {family: counts(group) for family, group in members.items() if group}


def untested_tools(runs: Sequence[Data]) -> list[str]:
    """List the tools that were offered and never called."""
    called = {name for run in runs for name in run["tools"]["called"]}
    offered = dict.fromkeys(name for run in runs for name in run["tools"]["offered"])
    return [name for name in offered if name not in called]
