"""The app takes up the control run's call, and lets the model see the result."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge.checks import chain, dispatch
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding
from tooldrill.harness.judge.stops import Stop, stops
from tooldrill.mockserver import facts

from .answers import hands_off, is_forced, is_taken_up

_EXPLAIN = (
    "If that tool carries the final answer, name it with --answer-tool or answer_tool=. If the app "
    "waits for an approval, call drill.paused() in a test, or let it approve."
)


def _control_stops(evidence: Evidence) -> Iterator[Stop]:
    """Yield each stop of the control run at its call, unless an accident explains it."""
    for stop in stops(evidence) if evidence.control and not evidence.is_drill else ():
        if (
            stop.calls
            and stop.last.place
            and stop.last.place.scenario.name
            and stop.last.place.sent
        ):
            if not (stop.crashed and not stop.outcome.doubt) and not stop.failed_run:
                yield stop


def the_control_call_is_taken_up(evidence: Evidence) -> Iterator[Finding]:
    for stop in list(_control_stops(evidence))[:1]:
        if not is_taken_up(stop.calls[0], evidence):
            message = (
                f"The model called {stop.calls[0]}, and nothing came of it: no result, no run of "
                f"the tool and no output. So the audit can test nothing.{stop.ending}"
            )
            hint = f"Run the tool, and send its result under the call's id. {_EXPLAIN}"
            yield dispatch.NOT_TAKEN_UP.found(message, stop.last, hint=hint)
    for fact, _ in evidence.facts:
        if isinstance(fact, facts.EndedAt):
            yield dispatch.UNANSWERED.found(fact.message, settle=_EXPLAIN, topic="ends the app")


def the_model_gets_a_second_round(evidence: Evidence) -> Iterator[Finding]:
    for stop in list(_control_stops(evidence))[:1]:
        each, waits = stop.calls[0], stop.outcome.kind == "input_ended"
        if waits or is_forced(each) or hands_off(each, evidence) or each.result:
            continue
        if is_taken_up(each, evidence) and not stop.asked_again:
            message = f"The app ends after calling {each.call.name}, so the model gets no result."
            settle = "If that tool carries the answer, choose others, and give --answer-tool."
            yield chain.LOW_CAP.found(message + stop.ending * stop.told_user, settle=settle)
        elif is_taken_up(each, evidence) and not evidence.is_summarised(stop.last):
            if not evidence.is_quoted(each):
                message = f"The app took up {each}, and asked again with no trace of its result."
                yield dispatch.UNANSWERED.found(message, stop.last)
