"""The ways that an app can end, as a table.

A conversation is in one situation. The first row of that situation that fits the app's outcome and
its own condition gives the verdict. A row with no check, like no row at all, is a pass.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Flaw

from . import heuristics, intent
from .checks import arguments, chain, dispatch, recover, terminate
from .evidence import Evidence
from .findings import Check, Finding
from .last_turn import LastTurn, Situation

_Test = Callable[[LastTurn], object]
_STOPPED_FIRST = (
    "See why it stopped there. A scenario's `routes` can give that endpoint another reply. If the "
    "model must not be asked, say so with drill.expect_no_requests()."
)
_FAILED_FIRST = "The app failed before it could ask. Fix that, or the way in which it is started."
_SLOW_START = (
    "If the app is slow to start, raise the timeout, with --timeout or in [tool.tooldrill]. "
    "Otherwise look for a wait on input, or on a server that is not tooldrill."
)
_CANCELLED = "If its user cancelled the stream, give the step a `pace`, so that tooldrill sees it."


def _always(turn: LastTurn) -> bool:
    return True


def _never(turn: LastTurn) -> bool:
    return False


class _Row(NamedTuple):
    outcome: str  # an `Outcome.kind`, or "any"
    when: _Test
    check: Check | None = None
    message: str = ""  # with the names of `LastTurn.words`
    sure: _Test = _always
    at: type[Fact] | None = None  # shown at the first request with this fact, not at the last
    settle: str = ""  # what would make it sure


def _has_no_other_way_out(turn: LastTurn) -> bool:
    """With `required`, the app may have a tool for finishing that our script does not know."""
    forced = turn.first_with(facts.ForcedCall)
    assert forced is not None and forced.request is not None
    request = forced.request
    called = {call.name for exchange in turn.evidence.exchanges for call in exchange.calls}
    return bool(request.chosen or len(request.tools) == 1 or request.tools.keys() <= called)


def _may_stop(turn: LastTurn) -> bool:
    """At its own cap, or before a last turn that it did not need."""
    return turn.generated and (turn.rounds_of_its_agent >= 2 or not turn.owed)


def _crash_on(flaw: Flaw, check: Check) -> _Row:
    message = "The model sent {flaw}, {call}, and the app {crashed}: {summary}"
    return _Row(
        "crashed",
        lambda t: t.bad_call and t.bad_call.flaw == flaw,
        check,
        message,
        lambda t: t.could_really_happen,
    )


_SUMMED_UP = _Row("any", lambda t: t.generated and t.was_summed_up)
_BEGAN_ANEW = _Row(
    "any",
    lambda t: t.generated and t.last.calls and t.only_begins and not t.forces_a_tool,
    dispatch.UNANSWERED,
    "The model called {call}, and the app began a new conversation with no result for it.",
    lambda t: t.could_really_happen and not (t.cut_off or t.quoted_by),
    settle="If it writes results into its prompt, play a scenario with `sequence: true`.",
)

ENDINGS: dict[Situation, list[_Row]] = {
    Situation.FORCED: [
        _Row(
            "any",
            _always,
            terminate.FORCED_CHOICE,
            "The request still forces {forced}, so the model can never give its answer.",
            _has_no_other_way_out,
            facts.ForcedCall,
            "If a tool carries the app's final answer, name it with --answer-tool or answer_tool=.",
        ),
    ],
    Situation.RUNAWAY: [
        _Row(
            "any",
            lambda t: t.retried,
            recover.ENDLESS_RETRIES,
            "{runaway} Each got {retried}.",
            at=facts.Runaway,
        ),
        _Row(
            "any",
            lambda t: t.agents_alternate,
            terminate.NO_CAP,
            "{runaway} Its agents kept handing off, and no bound counts across them.",
            at=facts.Runaway,
        ),
        _Row("any", _always, terminate.NO_CAP, "{runaway}", at=facts.Runaway),
    ],
    Situation.EXPLAINED: [],
    Situation.UNSEEN: [
        _Row(
            "crashed",
            _always,
            recover.CRASHED_ON_REPLY,
            "The app stopped waiting for the reply, and {crashed}: {summary}",
        ),
    ],
    Situation.AT_CAP: [
        _Row("any", lambda t: not t.last.calls and not t.last.has(facts.WrapUp)),
        _SUMMED_UP,
        _Row(
            "any",
            lambda t: t.generated and not t.had_a_fault and t.rounds_of_its_agent < 2,
            chain.LOW_CAP,
            "The app stopped after one round of calls, so the model cannot chain two.",
        ),
        _Row("returned", lambda t: heuristics.may_have_reported(t.outcome)),
        _Row(
            "returned",
            lambda t: t.last.calls and heuristics.printed_nothing(t.outcome),
            terminate.SILENT_CAP,
            "The app stopped at request {number} with no answer and no error.",
            _never,
            settle=intent.AS_A_VALUE,
        ),
    ],
    Situation.BAD_CALL: [
        _crash_on("syntax", arguments.CRASHED_ON_SYNTAX),
        _crash_on("schema", arguments.CRASHED_ON_SCHEMA),
        _crash_on("unknown_tool", arguments.CRASHED_ON_UNKNOWN_TOOL),
        _Row("any", lambda t: t.conversation.finished),
        _Row("any", lambda t: t.generated and t.survived_a_bad_call),  # it may allow only so many
        _SUMMED_UP,
        _Row("gave_up", lambda t: t.cut_off),
        _Row("gave_up", _always, arguments.GAVE_UP, "The app gave up on {call}: {summary}"),
        _BEGAN_ANEW,
        _Row(
            "returned",
            lambda t: heuristics.may_have_reported(t.outcome),
            arguments.DROPPED_BAD_CALL,
            "The model sent {flaw}, {call}. The app did not answer it, and exited with 0.",
            _never,
            settle="If what it printed reports the failure, say so with --gives-up-with 0.",
        ),
        _Row(
            "any",
            _always,
            arguments.DROPPED_BAD_CALL,
            "The model sent {flaw}, {call}. The app neither answered nor gave up.",
            lambda t: t.could_really_happen and not t.cut_off and t.outcome.kind != "unknown",
        ),
    ],
    Situation.BAD_REPLY: [
        # Its own time-out ended the wait, which is all that a stall asks.
        _Row("any", lambda t: t.stalled and t.outcome.kind != "crashed"),
        _Row(
            "crashed", _always, recover.CRASHED_ON_REPLY, "The app {crashed} on {fault}: {summary}"
        ),
        _Row(
            "any",
            lambda t: t.last.error and t.fault and t.fault.retryable,
            recover.NO_RETRY,
            "The app gave up on a passing {fault}.",
        ),
        _Row(
            "returned",
            lambda t: t.struck_by("failure") and not t.last.error,
            recover.BROKEN_REPLY,
            "The reply broke off ({fault}), and the app ended as if all was well.",
            _never,
            settle=intent.AS_A_VALUE,
        ),
        _Row(
            "returned",
            lambda t: t.struck_by("odd_call") and t.last.calls and not t.conversation.finished,
            dispatch.UNANSWERED,
            "After {fault}, the app ended without answering {call}.",
        ),
    ],
    Situation.EARLY: [
        _Row("any", lambda t: t.another_failed),
        # Crash or not, it left a good call unanswered.
        _Row(
            "crashed",
            lambda t: t.outcome.doubt and not (t.failed_run or t.stubbed_run or _may_stop(t)),
            chain.STEP_NOT_REACHED,
            "The app stopped before the step {step}.{ending}",
        ),
        _Row(
            "crashed",
            lambda t: t.failed_run,
            dispatch.TOOL_ERROR,
            "{tool} raised, and that ended the app: {summary}",
        ),
        # The real tool may never return what our drill made it return.
        _Row(
            "crashed",
            lambda t: t.stubbed_run,
            dispatch.CRASHED_ON_RESULT,
            "{tool} returned {result}, and the app {crashed}: {summary}",
            lambda t: not t.generated,
        ),
        _Row(
            "crashed",
            lambda t: t.struck_by("stream"),
            recover.CRASHED_ON_REPLY,
            "The app {crashed} on a legal stream ({fault}): {summary}",
        ),
        _Row(
            "crashed",
            lambda t: t.struck_by("syntax"),
            arguments.CRASHED_ON_SYNTAX,
            "The app {crashed} on {call}, which it should run: {summary}",
        ),
        _Row(
            "crashed",
            _always,
            dispatch.CRASHED,
            "The app {crashed} on {valid_reply}: {summary}",
        ),
        _Row(
            "gave_up",
            lambda t: t.owed and any(run.error for run in t.tool_runs),
            dispatch.TOOL_ERROR,
            "{tool} failed, and the app gave up: {summary}",
            _never,
        ),
        _Row("any", _may_stop),
        _SUMMED_UP,
        _BEGAN_ANEW,
        _Row(
            "any",
            lambda t: t.outcome.kind == "gave_up" or not t.owed,
            chain.STEP_NOT_REACHED,
            "The app stopped before the step {step}.{ending}",
        ),
        _Row(
            "any",
            lambda t: t.may_have_cancelled,
            dispatch.STOPPED_AT_TEXT,
            "The stream had text and then the call {call}. The app did not answer the call.",
            _never,
            settle=_CANCELLED,
        ),
        _Row(
            "any",
            lambda t: t.first_text_with_calls,
            dispatch.STOPPED_AT_TEXT,
            "The reply had text and the call {call}. The app took the text for the answer.",
        ),
        _Row(
            "any",
            lambda t: t.forces_a_tool or (t.last.reply and t.last.reply.finish == "stop"),
            dispatch.DROPPED_ON_STOP,
            'The reply finished with "stop", and the app dropped its call {call}.',
            lambda t: t.forces_a_tool,
        ),
        _Row(
            "any",
            lambda t: t.conversation.rounds,
            chain.STEP_NOT_REACHED,
            "The app stopped before the step {step}.{ending}",
        ),
        _Row(
            "any",
            _always,
            dispatch.UNANSWERED,
            "The model called {call}, and the app ended without answering.",
        ),
    ],
}


def judge(evidence: Evidence) -> Iterator[Finding]:
    if evidence.source == "lint":
        return
    # An app that we stopped for beginning again and again has one bug, not one for each time.
    endless = [c for c in evidence.conversations if c.exchanges[0].has(facts.Runaway)]
    conversations = endless[:1] or evidence.conversations
    found = [f for c in conversations if (f := _verdict(LastTurn(evidence, c)))]
    if not any(isinstance(fact, facts.WrongUrl | facts.Upstream) for fact, _ in evidence.facts):
        found += _of_the_run(evidence, explained=bool(found))
    yield from found
    outcome = evidence.outcome
    if outcome.died and not any(outcome.summary in finding.message for finding in found):
        last = evidence.exchanges[-1] if evidence.exchanges else None
        message = f"A service must outlive any reply, but this ended it: {outcome.summary}."
        yield terminate.CRASHED_AT_END.found(message, last)


def _verdict(turn: LastTurn) -> Finding | None:
    for row in ENDINGS[turn.situation]:
        if row.outcome in ("any", turn.outcome.kind) and row.when(turn):
            if row.check is None:
                return None
            at = turn.first_with(row.at) if row.at else turn.last
            claims_a_crash = row.outcome == "crashed" and row.check is not chain.STEP_NOT_REACHED
            doubted = claims_a_crash and turn.outcome.doubt
            settle = intent.settle(turn.outcome) if doubted else row.settle
            sure = bool(row.sure(turn)) and not doubted
            return row.check.found(
                row.message.format_map(turn.words()), at, sure=sure, settle=settle
            )
    return None


def _of_the_run(evidence: Evidence, *, explained: bool) -> Iterator[Finding]:
    """The endings that belong to no one conversation."""
    outcome = evidence.outcome
    asked = [e for e in evidence.exchanges if e.method == "POST" and not e.has(facts.Late)]
    last = asked[-1] if asked else None
    if last is None and (evidence.source == "script" or not evidence.exchanges):
        if outcome.kind == "crashed" and any(e.has(facts.Unserved) for e in evidence.exchanges):
            return  # that refusal is the cause, and has a finding of its own
        if not any(isinstance(fact, facts.NoneExpected) for fact, _ in evidence.facts):
            yield _no_request(evidence)
        elif outcome.kind == "hung":
            yield terminate.HUNG.found(f"The app hung: {outcome.summary}.")
    elif outcome.kind == "hung" and (stalled := recover.still_stalled(evidence)):
        message = f"The reply stalled, and the app was still waiting for it: {outcome.summary}."
        yield replace(terminate.HUNG.found(message, stalled), hint=recover.NO_TIMEOUT.hint)
    elif outcome.kind == "hung":
        waits = last is not None and last.error is not None and last.error.status == 429
        settle = "Some clients sleep for a minute after a 429, so a longer timeout would tell."
        message = f"The app hung: {outcome.summary}."
        yield terminate.HUNG.found(message, last, sure=not waits, settle=settle)
    elif not evidence.conversations and evidence.source == "script":
        if not any(e.error for e in asked):
            yield chain.NO_REQUEST.found("The app sent only requests on the side.", last)
    elif outcome.kind in ("crashed", "gave_up") and not explained and _all_went_well(evidence):
        if not outcome.declared:
            message = f"After the model's last reply, the app ended with {outcome.summary}"
            # With no fault to give up on, a silent exit code is itself the failure.
            sure = outcome.kind == "crashed" and outcome.doubt in ("", "silent")
            found = terminate.CRASHED_AT_END.found(message, last, sure=sure)
            proved = sure and not outcome.doubt
            yield found if proved else replace(found, hint=f"{found.hint} {intent.settle(outcome)}")


def _no_request(evidence: Evidence) -> Finding:
    outcome = evidence.outcome
    if posted := [e for e in evidence.served if e.method == "POST"]:
        how = f" It ended with {outcome.summary}" if outcome.summary else ""
        message = f"The app asked for {posted[-1].path}, but never asked the model.{how}"
        return replace(chain.NO_REQUEST.found(message, posted[-1]), hint=_STOPPED_FIRST)
    if outcome.kind == "hung":
        message = f"The app had sent no request when its time was up: {outcome.summary}."
        return replace(chain.NO_REQUEST.found(message), hint=_SLOW_START, blame="setup")
    how = f" It ended with {outcome.summary}" if outcome.summary else ""
    silent = chain.NO_REQUEST.found(f"The app sent no request to tooldrill.{how}")
    if outcome.kind == "gave_up":
        return replace(silent, hint=f"{_FAILED_FIRST} If it asked another server: {silent.hint}")
    return replace(silent, hint=_FAILED_FIRST) if outcome.kind == "crashed" else silent


def _all_went_well(evidence: Evidence) -> bool:
    if evidence.exchanges and (evidence.exchanges[-1].error or evidence.exchanges[-1].facts):
        return False
    if any(exchange.has(facts.AskedAgain) for exchange in evidence.exchanges):
        return False
    return all(
        (c.finished or evidence.source != "script")
        and not c.exchanges[-1].spoiled
        and not c.exchanges[-1].under_way
        for c in evidence.conversations
    )
