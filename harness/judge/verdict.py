"""Turn the evidence of a run into its verdict."""

from __future__ import annotations

import re
import traceback
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver.dialects import DIALECTS, RULES, Rule
from tooldrill.mockserver.support.redact import Redactor
from tooldrill.mockserver.transcript import Exchange

from .checks import arguments, chain, dispatch, protocol, recover, replay, terminate, test
from .circumstances import with_circumstances
from .evidence import Evidence, Outcome
from .findings import FAMILIES, Check, Finding
from .properties import PROPERTIES

_FAMILIES = (protocol, dispatch, chain, terminate, arguments, recover, replay, test)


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
    not_tested: Sequence[str] = ()  # what a drill that ran could not show, in sentences
    evidence: Evidence | None = field(default=None, repr=False)  # kept only in an audit

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def all_checks(rules: Mapping[str, Rule] = RULES) -> dict[str, Check]:
    """Return every check by its id, ordered by family."""
    declared = (value for family in _FAMILIES for value in vars(family).values())
    checks = [
        *map(protocol.check_of, rules.values()),
        *(v for v in declared if isinstance(v, Check)),
    ]
    found: dict[str, Check] = {}
    for check in sorted(checks, key=lambda c: list(FAMILIES).index(c.id.partition(".")[0])):
        found.setdefault(check.id, check)
    return found


def judge(evidence: Evidence) -> list[Finding]:
    """Return all that is wrong with a run, errors first."""
    findings: list[Finding] = []
    evidence = evidence.without_served()
    for holds in PROPERTIES:
        try:
            findings += holds(evidence)
        except Exception:  # so that the run is still in every report, and fails there
            findings.append(protocol.INTERNAL.found(traceback.format_exc()))
    said = evidence.control.reported if evidence.control else frozenset()
    return [with_circumstances(finding, evidence) for finding in merge(findings, said)]


def merge(findings: Iterable[Finding], said: Collection[tuple[str, str]] = ()) -> list[Finding]:
    """Merge the findings that differ only in their ids and numbers.

    A warning in `said`, by check and topic, is left out: an audit's control run has given it once
    for all drills.
    """
    forms = (form for dialect in DIALECTS.loaded.values() for form in dialect.forms)
    call_ids = {rf"{form.call_ids.prefix}\w+" for form in forms if form.call_ids}
    particulars = re.compile("|".join([*sorted(call_ids), r"\d+"]))
    merged: dict[tuple[str, str, str], Finding] = {}
    for finding in findings:
        if finding.severity == "warning" and (finding.check, finding.topic) in said:
            continue
        key = finding.check, finding.severity, particulars.sub("", finding.topic + finding.message)
        first = merged.get(key)
        merged[key] = replace(first, count=first.count + finding.count) if first else finding
    return sorted(merged.values(), key=lambda f: (f.severity != "error", f.request or 0))
