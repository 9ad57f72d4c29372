"""Was each script played, and did each request hold what its step expects?"""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact

from .checks import chain
from .evidence import Evidence
from .findings import Check, Finding

_BY_FACT: dict[type[Fact], Check] = {
    facts.NeverPlayed: chain.NEVER_PLAYED,
    facts.OtherNeverPlayed: chain.OTHER_NEVER_PLAYED,
    facts.NotAsExpected: chain.NOT_AS_EXPECTED,
    facts.StepFailed: chain.STEP_FAILED,
    facts.Unwanted: chain.UNWANTED,
}


def judge(evidence: Evidence) -> Iterator[Finding]:
    yield from evidence.findings_for(_BY_FACT)
    if any(isinstance(fact, facts.StepsLeft) for fact, _ in evidence.facts):
        if not _ended_for_a_cause(evidence):
            yield from evidence.findings_for({facts.StepsLeft: chain.STEP_NOT_REACHED})


def _ended_for_a_cause(evidence: Evidence) -> bool:
    """A crash, a hang, a refusal or an unfinished conversation has a verdict of its own."""
    if evidence.outcome.kind in ("crashed", "hung", "stopped"):
        return True
    if evidence.exchanges and evidence.exchanges[-1].error:
        return True
    places = [c.exchanges[-1].place for c in evidence.conversations if not c.finished]
    return any(not (place and place.scenario.optional) for place in places)
