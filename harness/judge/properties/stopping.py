"""The app stops at the answer, and by itself when the model never stops."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge.checks import recover, terminate
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.judge.stops import stops
from tooldrill.mockserver import facts
from tooldrill.mockserver.scenario.steps import is_endless
from tooldrill.mockserver.transcript import Conversation, Exchange

from .early_stops import rounds_answered
from .script import has_asked

_BY_DESIGN = (
    "Agents for long tasks often have no bound on purpose, so this only warns. "
    "--require terminate.no_cap makes it an error."
)
_BACK_OFF = "It may be a long back-off that does end. Run this drill with a longer timeout to see."


def the_loop_has_a_bound(evidence: Evidence) -> Iterator[Finding]:
    if any(exchange.has(facts.ForcedCall) for exchange in evidence.exchanges):
        return
    # An app that we stopped for beginning again and again has one bug, not one for each time.
    firsts: dict[Conversation | None, tuple[str, Exchange]] = {}
    for fact, at in evidence.all_facts():
        if isinstance(fact, facts.Runaway) and at:
            firsts.setdefault(at.link.conversation, (fact.message, at))
    for message, at in firsts.values():
        yield _unbounded(message, at, evidence)


def _unbounded(message: str, at: Exchange, evidence: Evidence) -> Finding:
    past = at.link.conversation.exchanges if at.link.conversation else evidence.exchanges
    cause = next((e for e in reversed(past) if e.number < at.number), at)
    proof = Proof("expectation", "The app went past the `max_requests` setting.")
    offers = [frozenset(e.request.tools) for e in evidence.exchanges if e.request and e.calls][-3:]
    if cause is not at and (cause.error or (cause.may_be_retried and not cause.calls)):
        got = f"`{cause.fault.name}`" if cause.fault else "a refusal"
        return evidence.finding(recover.ENDLESS_RETRIES, f"{message} Each got {got}.", at, proof)
    if cause.has(facts.AskedAgain):
        message += " The model had given its final answer each time."
        return evidence.finding(terminate.ASKED_AGAIN, message, at, proof)
    if evidence.has(facts.NewEachRound):
        return terminate.NO_CAP.found(f"{message} Each round was new.", at, settle=_BY_DESIGN)
    if len(offers) == 3 and offers[0] != offers[1] != offers[2]:
        message += " Its agents kept handing off, and no bound counts across them."
    return evidence.finding(terminate.NO_CAP, message, at, proof)


def the_bound_is_reported(evidence: Evidence) -> Iterator[Finding]:
    for stop in stops(evidence) if evidence.source == "script" else ():
        place, last = stop.last.place, stop.last
        if not (place and last.calls and last.delivered and stop.outcome.output is not None):
            continue
        if stop.bad_call and len(stop.conversation.exchanges) == 1:
            continue  # it dropped the very first call, which is no cap
        ahead = evidence.generated and any(map(is_endless, place.scenario.steps[place.step :]))
        at_cap = stop.under_endless_model or (ahead and len(rounds_answered(stop)) >= 2)
        prints = evidence.control is None or evidence.control.prints_answers
        if at_cap and prints and stop.silent and not (evidence.generated and stop.asked_again):
            message = f"The app stopped at request {last.number} with no answer and no error."
            yield terminate.SILENT_CAP.found(message, last)


def the_answer_ends_the_turn(evidence: Evidence) -> Iterator[Finding]:
    if any(exchange.has(facts.Runaway) for exchange in evidence.exchanges):
        return
    for fact, at in evidence.all_facts():
        if isinstance(fact, facts.AskedAgain) and at:
            if evidence.control and any(e.fault for e in evidence.exchanges):
                continue  # it may not have been able to read the answer
            message = "The model had given its final answer, but the app asked again."
            proof = Proof("expectation", "The scenario ends with that answer.")
            yield terminate.ASKED_AGAIN.found(message, at, None if evidence.control else proof)


def the_model_may_answer(evidence: Evidence) -> Iterator[Finding]:
    called = {each.call.name for each in evidence.calls}
    for conversation in (each for each in evidence.conversations if not each.finished):
        at = next((e for e in conversation.exchanges if e.has(facts.ForcedCall)), None)
        if at is None or (request := at.request) is None:
            continue
        forced = f"a call to {request.chosen}" if request.chosen else "a call"
        # With `required`, the app may have a tool for finishing that our script does not know.
        no_way_out = request.chosen or len(request.tools) == 1 or request.tools.keys() <= called
        sentence = f"Request {at.number} has the result, and still forces a call."
        yield terminate.FORCED_CHOICE.found(
            f"The request still forces {forced}, so the model can never give its answer.",
            at,
            Proof("witness", sentence) if no_way_out else None,
            settle="If a tool carries the answer, name it with --answer-tool or answer_tool=.",
        )


def the_app_does_not_hang(evidence: Evidence) -> Iterator[Finding]:
    outcome = evidence.outcome
    if outcome.kind != "hung" or evidence.has(facts.WrongUrl, facts.Upstream):
        return
    if not (has_asked(evidence) or evidence.has(facts.NoneExpected)):
        return
    last = evidence.exchanges[-1] if evidence.exchanges else None
    proof = Proof("expectation", "The app went past the `timeout` setting.")
    if last and last.fault and last.fault.name == "stall" and not last.has(facts.Outwaited):
        message = f"The reply stalled, and the app was still waiting for it: {outcome.summary}."
        yield terminate.HUNG.found(message, last, proof, hint=recover.NO_TIMEOUT.hint)
    elif (
        last
        and (last.error or last.fault)
        and last.may_be_retried
        and not (last.calls and last.delivered)
    ):
        message = f"The app was still waiting to ask again: {outcome.summary}."
        yield terminate.HUNG.found(message, last, hint=_BACK_OFF)
    else:
        yield evidence.finding(terminate.HUNG, f"The app hung: {outcome.summary}.", last, proof)
