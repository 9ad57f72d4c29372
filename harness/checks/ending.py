"""How each conversation ended, read together with how the app did."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tooldrill.mockserver import values
from tooldrill.mockserver.model import Call
from tooldrill.mockserver.transcript import Conversation, Exchange
from tooldrill.mockserver.turn import describe, is_endless

from ..evidence import Evidence, ToolRun
from ..findings import Check, Finding
from . import ending_checks as checks
from .dispatch import DROPPED_BAD_CALL, UNANSWERED
from .words import rounds, show, written

_CRASHES = {
    "syntax": (checks.CRASHED_ON_SYNTAX, "arguments that are not a JSON object"),
    "schema": (checks.CRASHED_ON_SCHEMA, "arguments that do not fit the tool"),
    "unknown_tool": (checks.CRASHED_ON_UNKNOWN_TOOL, "a call to a tool that it does not have"),
}
_FAILED_FIRST = "The app failed before it could ask. Fix that, or the way in which it is started."
_Findings = Iterator[Finding]


def judge(evidence: Evidence) -> _Findings:
    outcome = evidence.outcome
    if evidence.source == "lint":
        return
    found = [f for c in evidence.conversations for f in _conversation(evidence, c)]
    yield from found
    asked = [e for e in evidence.exchanges if e.method == "POST" and not e.noted("late")]
    last = asked[-1] if asked else None
    if any(note.kind in ("wrong_url", "upstream") for note in evidence.notes):
        return
    if last is None and (evidence.source == "script" or not evidence.exchanges):
        how = f" It ended with {outcome.summary}" if outcome.summary else ""
        silent = checks.NO_REQUEST.found(f"The app sent no request to tooldrill.{how}")
        yield replace(silent, hint=_FAILED_FIRST) if outcome.kind == "crashed" else silent
    elif outcome.kind == "hung":
        waits = last is not None and last.error is not None and last.error.status == 429
        yield checks.HUNG.found(f"The app hung: {outcome.summary}.", last, sure=not waits)
    elif not evidence.conversations and evidence.source == "script":
        if not any(e.error for e in asked):
            yield checks.NO_REQUEST.found("The app sent only requests on the side.", last)
    elif outcome.kind in ("crashed", "gave_up") and not found and _all_went_well(evidence):
        message = f"After the model's last reply, the app ended with {outcome.summary}"
        yield checks.CRASHED_AT_END.found(message, last, sure=outcome.kind == "crashed")


def _all_went_well(evidence: Evidence) -> bool:
    if evidence.exchanges and (evidence.exchanges[-1].error or evidence.exchanges[-1].notes):
        return False
    return all(
        (c.finished or evidence.source != "script") and not c.exchanges[-1].spoiled
        for c in evidence.conversations
    )


def _conversation(evidence: Evidence, conversation: Conversation) -> _Findings:
    last, kind = conversation.exchanges[-1], evidence.outcome.kind
    forced = [e for e in conversation.exchanges if e.noted("forced_again", "forced_call")]
    for exchange in conversation.exchanges:
        if exchange.noted("asked_again"):
            message = "The model had given its final answer, but the app asked again."
            yield checks.ASKED_AGAIN.found(message, exchange)
    if forced and not conversation.finished:
        yield _forced(evidence, forced)
    elif last.noted("runaway"):
        yield _runaway(conversation)
    elif kind in ("hung", "stopped") or last.refused or _we_cut_it_short(conversation):
        return
    elif evidence.source != "script":
        if kind == "crashed" and last is evidence.exchanges[-1] and last.spoiled:
            yield from _after_fault(evidence, last)
    elif _under_endless_model(evidence, conversation):
        yield from _at_cap(evidence, conversation)
    elif last.spoiled and not last.lost:
        yield from _after_fault(evidence, last)
    elif not conversation.finished:
        yield from _stopped_early(evidence, conversation)


def _we_cut_it_short(conversation: Conversation) -> bool:
    """Then another finding has the cause, and all that came after follows from it."""
    error = conversation.exchanges[-1].error
    return bool(error and error.type == "tooldrill_error") or any(
        e.noted("not_offered") for e in conversation.exchanges
    )


def _forced(evidence: Evidence, forced: list[Exchange]) -> Finding:
    request = forced[0].request
    assert request is not None
    what = f"a call to {request.chosen}" if request.chosen else "a call"
    message = f"The request still forces {what}, so the model can never give its answer."
    # With `required`, the app may have a tool for finishing that our script does not know.
    sure = bool(request.chosen) or not evidence.generated or len(request.tools) == 1
    unknown = set(request.tools) - {c.name for e in evidence.exchanges for c in e.calls}
    return checks.FORCED_CHOICE.found(message, forced[0], sure=sure or not unknown)


def _runaway(conversation: Conversation) -> Finding:
    *earlier, last = conversation.exchanges
    message = next(note.message for note in last.notes if note.kind == "runaway")
    cause = next((e for e in reversed(earlier) if not e.noted("runaway")), last)
    first = next(e for e in conversation.exchanges if e.noted("runaway"))
    if cause is not last and (cause.error or (cause.spoiled and not cause.calls)):
        what = cause.fault.name if cause.fault else "a refusal"
        return checks.ENDLESS_RETRIES.found(f"{message} Each got {what}.", first)
    return checks.NO_CAP.found(message, first)


def _under_endless_model(evidence: Evidence, conversation: Conversation) -> bool:
    last = conversation.exchanges[-1]
    place = last.place
    if place is None or place.next is None or (last.fault and last.fault.effect == "no_answer"):
        return False
    if evidence.generated and not last.spoiled and rounds(conversation) >= 1:
        return any(map(is_endless, place.scenario.steps[place.step :]))
    reached = place.round or place.call or last.fault or last.noted("wrap_up")
    return bool(reached) and is_endless(place.next) and (last.spoiled or not evidence.generated)


def _at_cap(evidence: Evidence, conversation: Conversation) -> _Findings:
    last, outcome = conversation.exchanges[-1], evidence.outcome
    if not last.calls and not last.noted("wrap_up"):
        return
    if evidence.generated and not last.spoiled and rounds(conversation) < 2:
        message = "The app stopped after one round of calls, so the model cannot chain two."
        yield checks.LOW_CAP.found(message, last)
    elif outcome.kind == "returned" and outcome.output is not None and last.calls:
        if outcome.output.strip() in ("", "None", "null", "undefined"):
            message = f"The app stopped at request {last.number} with no answer and no error."
            yield checks.SILENT_CAP.found(message, last)


def _after_fault(evidence: Evidence, last: Exchange) -> _Findings:
    outcome, fault = evidence.outcome, last.fault
    bad = next((call for call in last.calls if call.flaw), None) if last.delivered else None
    if bad is not None:
        yield from _after_bad_call(evidence, last, bad)
    elif outcome.kind == "crashed":
        what = fault.name if fault else "an error" if last.error else "an empty reply"
        message = f"The app crashed on {what}: {outcome.summary}"
        yield checks.CRASHED_ON_REPLY.found(message, last)
    elif fault is None:
        return
    elif fault.effect == "failure" and last.error and fault.retryable:
        yield checks.NO_RETRY.found(f"The app gave up on a passing {fault.name}.", last)
    elif fault.effect == "failure" and not last.error and outcome.kind == "returned":
        message = f"The reply broke off ({fault.name}), and the app ended as if all was well."
        yield checks.BROKEN_REPLY.found(message, last)
    elif fault.effect == "odd_call" and outcome.kind == "returned" and last.calls:
        if last.conversation and not last.conversation.finished:
            message = f"After {fault.name}, the app ended without answering {show(last.calls[0])}."
            yield UNANSWERED.found(message, last)


def _after_bad_call(evidence: Evidence, last: Exchange, bad: Call) -> _Findings:
    assert last.request is not None and last.reply is not None and bad.flaw is not None
    outcome = evidence.outcome
    tool = last.request.tools.get(bad.name)
    possible = not (bad.flaw == "schema" and tool and tool.strict)  # strict mode rules these out
    check, what = _CRASHES[bad.flaw]
    cut_off = last.reply.finish == "length"
    if outcome.kind == "crashed":
        message = f"The model sent {what}, {show(bad)}, and the app crashed: {outcome.summary}"
        yield check.found(message, last, sure=possible)
    elif last.conversation is None or last.conversation.finished:
        return
    elif outcome.kind != "gave_up":
        message = f"The model sent {what}, {show(bad)}. The app neither answered nor gave up."
        sure = possible and not cut_off and outcome.kind != "unknown"
        yield DROPPED_BAD_CALL.found(message, last, sure=sure)
    elif not cut_off:
        yield checks.GAVE_UP.found(f"The app gave up on {show(bad)}: {outcome.summary}", last)


def _stopped_early(evidence: Evidence, conversation: Conversation) -> _Findings:
    last, outcome = conversation.exchanges[-1], evidence.outcome
    assert last.place is not None and last.place.next is not None
    step = last.place.next
    owed = bool(last.calls) and step.user is None and not last.lost
    runs = [run for run in evidence.tool_runs if run.after >= last.number]
    if last.lost and outcome.kind == "gave_up":
        return  # its own time-out, on a `delay`
    if outcome.kind == "crashed" and not last.lost:
        yield _crash(evidence, last, runs)
    elif outcome.kind == "gave_up" and owed and any(run.error for run in runs):
        message = f"{runs[-1].tool} failed, and the app gave up: {outcome.summary}"
        yield checks.TOOL_ERROR.found(message, last, sure=False)
    elif evidence.generated and (rounds(conversation) >= 2 or not owed):
        return  # its own cap, or a last turn that it did not need
    elif owed and outcome.kind != "gave_up" and (found := _dropped(conversation)):
        yield found
    else:
        how = f" It ended with {outcome.summary}" if outcome.summary else ""
        message = f"The app stopped before the step {describe(step)}.{how}"
        yield checks.STEP_NOT_REACHED.found(message, last)


def _crash(evidence: Evidence, last: Exchange, runs: list[ToolRun]) -> Finding:
    summary = evidence.outcome.summary
    if failed := next((run for run in runs if run.error and run.bound), None):
        message = f"{failed.tool} raised, and that ended the app: {summary}"
        return checks.TOOL_ERROR.found(message, last)
    if stubbed := next((run for run in runs if run.stubbed), None):
        result = values.clip(written(stubbed.result))
        message = f"{stubbed.tool} returned {result}, and the app crashed: {summary}"
        # The real tool may never return what our drill made it return.
        return checks.CRASHED_ON_RESULT.found(message, last, sure=not evidence.generated)
    if last.fault and last.fault.group == "stream":
        message = f"The app crashed on a legal stream ({last.fault.name}): {summary}"
        return checks.CRASHED_ON_REPLY.found(message, last)
    if last.fault and last.fault.group == "syntax":
        message = f"The app crashed on {show(last.calls[0])}, which it should run: {summary}"
        return checks.CRASHED_ON_SYNTAX.found(message, last)
    what = f"the valid call {show(last.calls[0])}" if last.calls else "a plain answer"
    return checks.CRASHED.found(f"The app crashed on {what}: {summary}", last)


def _dropped(conversation: Conversation) -> Finding | None:
    """Why an app that ended quietly left the last calls unanswered, where that shows."""
    *earlier, last = conversation.exchanges
    assert last.reply is not None and last.request is not None
    call, named = show(last.calls[0]), last.request.choice == "named"
    check: Check = UNANSWERED
    message = f"The model called {call}, and the app ended without answering."
    if last.reply.text and not any(e.reply and e.reply.text and e.calls for e in earlier):
        check = checks.STOPPED_AT_TEXT
        message = f"The reply had text and the call {call}. The app took the text for the answer."
    elif named or last.reply.finish == "stop":
        message = f'The reply finished with "stop", and the app dropped its call {call}.'
        return checks.DROPPED_ON_STOP.found(message, last, sure=named)
    elif rounds(conversation):
        return None
    return check.found(message, last)
