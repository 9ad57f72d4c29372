"""The app does not end while a good call waits for its result."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge.checks import chain, dispatch, recover
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Check, Finding
from tooldrill.harness.judge.stops import Stop, stops
from tooldrill.mockserver.scenario.steps import describe
from tooldrill.mockserver.transcript import Exchange

from .answers import expectation, has_result, proof_of_missing, should_answer

_FEW_CALLS = 3  # past these, or past two rounds, an app may stop at a limit of its own
_LONG_ARGUMENTS = 1000  # characters, past which an app may turn a call down
_CANCELLED = "If its user cancelled the stream, give the step a `pace`, so that tooldrill sees it."
_SEQUENCE = "If it writes results into its prompt, play a scenario with `sequence: true`."
_UNLINKED = (
    "A later request may be its follow-up, but has no id or quote of the call. Send each result "
    "as a `tool` message, or name the tool beside it."
)


def calls_are_answered_before_ending(evidence: Evidence) -> Iterator[Finding]:
    if evidence.source != "script" or (evidence.control and not evidence.is_drill):
        return
    ended = list(stops(evidence))
    # An app that fails in one conversation takes the others along.
    failing = {id(s.outcome) for s in ended if s.last.fault and s.last.may_be_retried}
    for stop in ended:
        last, outcome = stop.last, stop.outcome
        if stop.conversation.finished or stop.unseen or stop.step is None or stop.bad_call:
            continue
        if last.may_be_retried and not (stop.calls and last.delivered):
            continue
        if stop.crashed and (not outcome.doubt or stop.failed_run or evidence.made_up_run):
            continue
        if outcome.kind in ("gave_up", "crashed") and not last.may_be_retried:
            if id(outcome) in failing or any(e.refused for e in evidence.exchanges):
                continue
        if stop.under_endless_model or (stop.failed_run and stop.told_user):
            continue
        if not evidence.generated or _stopped_too_early(stop):
            yield from _unanswered_at_the_end(stop)


def rounds_answered(stop: Stop) -> set[Exchange]:
    """Return the rounds that this agent answered, also before it began again with a summary."""
    tools = stop.last.request.tools.keys() if stop.last.request else None
    return {
        each.asked
        for each in stop.evidence.calls
        if each.result and each.asked.request
        if each.asked.conversation is stop.conversation or each.asked.request.tools.keys() == tools
    }


def _stopped_too_early(stop: Stop) -> bool:
    """Whether the app stopped so early that no sensible limit of its own explains it."""
    evidence, earlier = stop.evidence, rounds_answered(stop)
    if not stop.owes_results or len(earlier) >= 2 or evidence.only_safety(stop.last):
        return False
    if evidence.control and not all(should_answer(c, evidence) for c in stop.calls[:1]):
        return False
    if all(has_result(c, evidence) for c in stop.calls) or evidence.is_summarised(stop.last):
        return False
    if stop.last.may_be_retried and stop.asked_again:
        return False
    before = [each for asked in earlier for each in evidence.calls_of(asked)]
    many = len(before) + len(stop.calls) > _FEW_CALLS
    large = any(len(each.call.arguments) > _LONG_ARGUMENTS for each in stop.calls)
    repeated = any(each.repeats(other) for each in stop.calls for other in before)
    return not (repeated or (many and earlier) or ((many or large) and stop.told_user))


def _unanswered_at_the_end(stop: Stop) -> Iterator[Finding]:
    evidence, last = stop.evidence, stop.last
    assert stop.step and last.request and last.reply
    check, message = _name_of(stop)
    proof = proof_of_missing(stop.calls, evidence) if stop.calls else expectation(last)
    settle = _SEQUENCE if evidence.generated and stop.asked_again else ""
    streamed_text = last.request.stream and last.reply.text and not last.reply.text_last
    if check is dispatch.STOPPED_AT_TEXT and streamed_text and not evidence.generated:
        # A stream goes out in one write, so nobody sees a user stop it at its first words.
        proof, settle = proof if stop.runs else None, _CANCELLED
    if check is dispatch.DROPPED_ON_STOP and last.request.choice != "named":
        proof = None  # only other providers finish in that way
    if evidence.made_up_run and stop.told_user:
        return  # it reported a result that the real tool may never return
    if evidence.is_drill and stop.told_user and check is dispatch.UNANSWERED:
        plain_form = len(stop.calls) == 1 and last.fault is None
        proof = None if plain_form else proof  # it may turn these values down on purpose
    if evidence.control is None and last.fault and last.fault.effect == "odd_call":
        if not stop.silent:
            return
        proof = expectation(last)
    if not evidence.generated and stop.may_have_gone_on:
        proof, settle = None, _UNLINKED
    yield evidence.finding(check, message + stop.ending, last, proof, settle=settle)


def _name_of(stop: Stop) -> tuple[Check, str]:
    """Choose the check whose advice fits the reply that the app stopped at, and its message."""
    last, evidence = stop.last, stop.evidence
    assert stop.step and last.request and last.reply
    not_reached = f"The app stopped before the step {describe(stop.step)}."
    if not stop.owes_results or (evidence.control is None and not stop.silent):
        if stop.outcome.kind != "unknown" or not stop.owes_results:
            return chain.STEP_NOT_REACHED, not_reached
    call = stop.calls[0]
    both = [e for e in stop.conversation.exchanges if e.calls and e.reply and e.reply.text]
    if both == [last]:
        message = f"The reply had text and the call {call}. The app did not answer the call."
        return dispatch.STOPPED_AT_TEXT, message
    if last.request.choice == "named" or last.reply.finish == "stop":
        message = f'The reply finished with "stop", and the app dropped its call {call}.'
        return dispatch.DROPPED_ON_STOP, message
    if last.fault and last.fault.group == "stream" and evidence.control:
        message = f"The app did not get {call} out of a legal stream. {last.fault.summary}"
        return recover.MISREAD, message
    if stop.conversation.rounds and evidence.control is None:
        return chain.STEP_NOT_REACHED, not_reached
    if evidence.control and rounds_answered(stop) and len(stop.calls) == 1 and not last.fault:
        return chain.LOW_CAP, f"The second request offered tools, but {call} got no result."
    return dispatch.UNANSWERED, f"The model called {call}, and the app ended without answering."
