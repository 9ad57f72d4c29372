"""From the evidence of a run to its verdict."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver.dialects import DIALECTS, RULES, Rule
from tooldrill.mockserver.facts import Detour
from tooldrill.mockserver.support.redact import Redactor
from tooldrill.mockserver.transcript import Exchange

from . import endings, scripts, spied
from .checks import arguments, chain, dispatch, protocol, recover, replay, terminate, test
from .circumstances import with_circumstances
from .evidence import Evidence, Outcome
from .findings import FAMILIES, Check, Finding

_FAMILIES = (protocol, dispatch, chain, terminate, arguments, recover, replay)
# On replay these see only requests that equal the recorded ones, so their flaws are old.
_FROM_THE_WIRE = (protocol.broken_rules, dispatch.answered_calls, chain.kept_history)
_JUDGES = (
    *_FROM_THE_WIRE,
    *(family.judge for family in _FAMILIES),
    spied.judge,
    scripts.judge,
    endings.judge,
)


@dataclass(slots=True)
class Run:
    """One judged run of the app."""

    name: str
    findings: list[Finding] = field(default_factory=list)
    exchanges: Sequence[Exchange] = ()
    outcome: Outcome | None = None
    allowed: list[Finding] = field(default_factory=list)  # found, but they do not count
    skipped: str | None = None  # why it could not apply; a skipped run has not passed
    family: str | None = None  # what an audit's drill is about
    command: Sequence[str] = ()  # the arguments of the command that repeats it
    seconds: float = 0
    redactor: Redactor = field(default_factory=Redactor)  # for all that is reported of it
    watched: frozenset[str] = frozenset()  # these three are as the target saw them
    tool_runs: Sequence[ToolRun] = ()
    turns_taken: int = 0
    unwatched: Sequence[str] = ()  # tools that were called, and that a command's spy did not find
    tools_offered: Sequence[str] = ()  # by any of the app's agents, as far as an audit knows
    tools_followed: Sequence[str] = ()  # those of them that it called to see where they lead
    turns: Sequence[tuple[int, str]] = ()  # each user, from 0, and what we had that user say
    provider: str = ""  # the one that the app is said to be written for

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def all_checks(rules: Mapping[str, Rule] = RULES) -> dict[str, Check]:
    """By id, family by family."""
    declared = (value for family in (*_FAMILIES, test) for value in vars(family).values())
    checks = [
        *map(protocol.check_of, rules.values()),
        *(v for v in declared if isinstance(v, Check)),
    ]
    return {c.id: c for family in FAMILIES for c in checks if c.id.startswith(f"{family}.")}


def judge(evidence: Evidence) -> list[Finding]:
    """All that is wrong with a run, errors first."""
    findings: list[Finding] = []
    evidence = evidence.without_served()
    for function in _JUDGES:
        old = evidence.source == "replay" and function in _FROM_THE_WIRE
        try:
            findings += (replace(f, severity="warning") if old else f for f in function(evidence))
        except Exception:  # so that the run is still in every report, and fails there
            findings.append(protocol.INTERNAL.found(traceback.format_exc()))
    findings = recover.without_effects(recover.only_elsewhere(findings, evidence))
    merged = merge(_with_detours(finding, evidence) for finding in findings)
    return [with_circumstances(finding, evidence) for finding in merged]


def _with_detours(finding: Finding, evidence: Evidence) -> Finding:
    """Where no request came, say what the target knows of where they may have gone."""
    causes = [fact.message for fact, _ in evidence.facts if isinstance(fact, Detour)]
    if finding.check != chain.NO_REQUEST.id or not causes:
        return finding
    first, newline, rest = finding.message.partition("\n")
    return replace(finding, message=f"{first.rstrip('.')}. {' '.join(causes)}{newline}{rest}")


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """Make one finding of those that differ only in their ids and numbers."""
    forms = (form for dialect in DIALECTS.loaded.values() for form in dialect.forms)
    call_ids = {rf"{form.call_ids.prefix}\w+" for form in forms if form.call_ids}
    particulars = re.compile("|".join([*sorted(call_ids), r"\d+"]))
    merged: dict[tuple[str, str, str], Finding] = {}
    for finding in findings:
        key = finding.check, finding.severity, particulars.sub("", finding.message)
        first = merged.get(key)
        merged[key] = replace(first, count=first.count + finding.count) if first else finding
    return sorted(merged.values(), key=lambda f: (f.severity != "error", f.request or 0))
