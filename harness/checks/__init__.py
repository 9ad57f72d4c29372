"""The judge: pure functions from the evidence of a run to findings."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterable
from dataclasses import replace

from ..evidence import Evidence
from ..findings import FAMILIES, Check, Finding
from . import chain, dispatch, ending, ending_checks, protocol, replay, retries, spied

_MODULES = (protocol, dispatch, chain, spied, retries, ending_checks, replay)
# On replay these see only requests that equal the recorded ones, so their flaws are old.
_FROM_THE_WIRE = (protocol.broken_rules, dispatch.judge, chain.kept_history)
_JUDGES = (
    *_FROM_THE_WIRE,
    protocol.judge,
    chain.judge,
    spied.judge,
    retries.judge,
    ending.judge,
    replay.judge,
)
_DECLARED = [v for module in _MODULES for v in vars(module).values() if isinstance(v, Check)]

CHECKS: dict[str, Check] = {
    check.id: check
    for family in FAMILIES
    for check in (*protocol.RULE_CHECKS.values(), *_DECLARED)
    if check.id.startswith(f"{family}.")
}

_PARTICULARS = re.compile(r"call_\w+|\d+")


def judge(evidence: Evidence) -> list[Finding]:
    """All that is wrong with a run, errors first."""
    findings: list[Finding] = []
    for function in _JUDGES:
        old = evidence.source == "replay" and function in _FROM_THE_WIRE
        try:
            findings += (replace(f, severity="warning") if old else f for f in function(evidence))
        except Exception:  # so that the run is still in every report, and fails there
            findings.append(protocol.INTERNAL.found(traceback.format_exc()))
    return merge(findings)


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """Make one finding of those that differ only in their ids and numbers."""
    merged: dict[tuple[str, str, str], Finding] = {}
    for finding in findings:
        key = finding.check, finding.severity, _PARTICULARS.sub("", finding.message)
        first = merged.get(key)
        merged[key] = replace(first, count=first.count + finding.count) if first else finding
    return sorted(merged.values(), key=lambda f: (f.severity != "error", f.request or 0))
