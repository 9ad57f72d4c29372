"""Which runs of the watched tools belong to which of the model's calls."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tooldrill.mockserver.model import Call
from tooldrill.mockserver.scenario import UNSET
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange, Result

from .evidence import Evidence, ToolRun
from .spied_values import carries, leaves

Spare = dict[str, list[ToolRun]]  # the runs that no call has claimed, by tool


@dataclass(eq=False)
class Case:
    """One call, from the reply that made it to the request that followed."""

    call: Call
    asked: Exchange
    sequel: Exchange | None
    result: Result | None  # on the wire
    must_run: int | None = None  # the step's `runs`
    returns: Any = UNSET  # the step's `returns`
    runs: list[ToolRun] = field(default_factory=list)  # more than one only with `must_run`

    @cached_property
    def arguments(self) -> Any:
        return values.read(self.call.arguments or "{}")

    @property
    def sound(self) -> bool:
        """Whether the app got the call whole and valid."""
        return not self.call.flaw and self.asked.delivered

    def may_own(self, run: ToolRun) -> bool:
        """One tool's use of another is not the loop's doing, unless it runs a loop of its own."""
        return run.inside is None or run.inside < self.asked.number

    def precedes(self, run: ToolRun) -> bool:
        return self.may_own(run) and self.asked.number <= run.after

    def spans(self, run: ToolRun) -> bool:
        return self.precedes(run) and (self.sequel is None or run.after < self.sequel.number)

    def repeats(self, other: Case) -> bool:
        return (self.call.name, self.arguments) == (other.call.name, other.arguments)


def cases_of(evidence: Evidence) -> tuple[list[Case], Spare]:
    cases = _calls(evidence)
    spare: Spare = defaultdict(list)
    for run in evidence.tool_runs:
        spare[run.tool].append(run)
    claimants = sorted((c for c in cases if c.sound and spare[c.call.name]), key=_urgency)
    for timely, exact in ((True, True), (False, True), (True, False)):
        for case in (c for c in claimants if not c.runs and (timely or c.result is not None)):
            runs = spare[case.call.name]
            for index, run in enumerate(runs):
                in_time = case.spans(run) if timely else case.precedes(run)
                if in_time and (not exact or carries(run, case.arguments)):
                    case.runs.append(runs.pop(index))
                    break
    if any(case.must_run is not None for case in cases):
        _count_the_rest(cases, spare)
    return cases, spare


def _urgency(case: Case) -> tuple[float, bool, int]:
    """In concurrent conversations, the call that was answered soonest has first claim on a run."""
    answered = case.sequel.number if case.sequel else math.inf
    return answered, case.must_run == 0, -len(list(leaves(case.arguments)))


def _count_the_rest(cases: list[Case], spare: Spare) -> None:
    """Give each further run to the likeliest call, if that call's step counts them."""
    for name, runs in spare.items():
        for run in list(runs):
            ranks = {
                case: (
                    carries(run, case.arguments),
                    case.spans(run),
                    len(case.runs) < (case.must_run or 0),
                    case.asked.number,
                )
                for case in cases
                if case.call.name == name and case.precedes(run)
            }
            owner = max(ranks, key=ranks.__getitem__, default=None)
            if owner and owner.must_run is not None and any(ranks[owner][:2]):
                owner.runs.append(run)
                runs[:] = [other for other in runs if other is not run]


def _calls(evidence: Evidence) -> list[Case]:
    cases = []
    for conversation in evidence.conversations:
        exchanges = conversation.exchanges
        for asked, sequel in zip(exchanges, [*exchanges[1:], None], strict=True):
            results = sequel.link.results if sequel and not sequel.refused else []
            sent = {id(result.call): result for result in results}
            made = [Case(call, asked, sequel, sent.get(id(call))) for call in asked.calls]
            if (place := asked.place) and asked.delivered:
                for case, spec, returns in zip(made, place.sent, place.expected, strict=False):
                    if spec.name == case.call.name:
                        case.must_run, case.returns = spec.runs, returns
            cases += made
    return cases
