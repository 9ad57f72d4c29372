"""The app asks the model, and its requests are those that the script expects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tooldrill.harness.judge import output
from tooldrill.harness.judge.checks import arguments, chain, dispatch
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Check, Finding, Proof
from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact

_BY_FACT: dict[type[Fact], Check] = {
    facts.UserTurn: chain.USER_TURN,
    facts.ScriptEnded: chain.SCRIPT_ENDED,
    facts.NoScenario: chain.NO_SCENARIO,
    facts.BadReference: chain.BAD_REFERENCE,
    facts.NeverPlayed: chain.NEVER_PLAYED,
    facts.OtherNeverPlayed: chain.OTHER_NEVER_PLAYED,
    facts.NotAsExpected: chain.NOT_AS_EXPECTED,
    facts.StepFailed: chain.STEP_FAILED,
    facts.Unwanted: chain.UNWANTED,
    facts.CannotWatch: dispatch.CANNOT_WATCH,
    facts.NotATool: dispatch.NOT_A_TOOL,
}
_STOPPED_FIRST = (
    "See why it stopped there. A scenario's `routes` can give that endpoint another reply. If the "
    "model must not be asked, say so with drill.expect_no_requests()."
)
_FAILED_FIRST = "The app failed before it could ask. Fix that, or the way in which it is started."
_SLOW_START = (
    "If the app is slow to start, raise the timeout, with --timeout or in [tool.tooldrill]. "
    "Otherwise look for a wait on input, or on a server that is not tooldrill."
)


def has_asked(evidence: Evidence) -> bool:
    posted = any(e.method == "POST" and not e.has(facts.Late) for e in evidence.exchanges)
    return posted or (evidence.source != "script" and bool(evidence.exchanges))


def the_app_asks(evidence: Evidence) -> Iterator[Finding]:
    outcome, exchanges = evidence.outcome, evidence.exchanges
    if evidence.source == "lint" or evidence.has(
        facts.WrongUrl, facts.Upstream, facts.McpNoStart, facts.NoneExpected
    ):
        return
    if has_asked(evidence):
        went_wrong = outcome.kind == "hung" or any(e.error or e.fault for e in exchanges)
        if evidence.source == "script" and not (evidence.conversations or went_wrong):
            yield chain.NO_REQUEST.found(
                "The app sent only side requests, such as for a title.", exchanges[-1]
            )
        return
    if outcome.kind == "crashed" and any(e.has(facts.Unserved) for e in exchanges):
        return  # that refusal is the cause, and has a finding of its own
    posted = [e for e in evidence.served if e.method == "POST"]
    message, hint = "The app sent no request to tooldrill.", ""
    if posted:
        message = f"The app asked for {posted[-1].path}, but never asked the model."
        hint = _STOPPED_FIRST
    elif outcome.kind == "hung":
        message, hint = "The app had sent no request when its time was up.", _SLOW_START
    elif outcome.kind in ("crashed", "gave_up"):
        hint = _FAILED_FIRST
    parts = [message, f"It ended with {outcome.summary.rstrip('.')}." * bool(outcome.summary)]
    parts += [fact.message for fact, _ in evidence.facts if isinstance(fact, facts.Detour)]
    # The trace has its standard error, and an app may as well give its reason on standard output.
    lines = [line for line in (outcome.output or "").splitlines() if line.strip()]
    message = " ".join(filter(None, parts)) + output.quoted(lines)
    yield chain.NO_REQUEST.found(message, posted[-1] if posted else None, hint=hint)


def is_followed(evidence: Evidence) -> Iterator[Finding]:
    yield from evidence.findings_for(_BY_FACT)
    if not evidence.generated:  # in a script of ours, these are ours to deal with
        misfits = {facts.Misfit: arguments.MISFIT, facts.FaultSkipped: arguments.SKIPPED}
        yield from evidence.findings_for(misfits)
    if evidence.has(facts.StepsLeft) and not _ended_for_a_cause(evidence):
        proof = Proof("expectation", "The scenario has that step.")
        yield from evidence.findings_for(
            {facts.StepsLeft: replace(chain.STEP_NOT_REACHED, proof=proof)}
        )


def _ended_for_a_cause(evidence: Evidence) -> bool:
    """Whether a crash, a hang, a refusal or an early stop, each reported itself, ended the run."""
    if evidence.outcome.kind in ("crashed", "hung", "stopped"):
        return True
    if evidence.exchanges and evidence.exchanges[-1].error:
        return True
    places = [c.exchanges[-1].place for c in evidence.conversations if not c.finished]
    return any(not (place and place.scenario.optional) for place in places)


def tools_are_offered(evidence: Evidence) -> Iterator[Finding]:
    for fact, at in evidence.all_facts():
        if not isinstance(fact, facts.NotOffered) or not (at and at.request and at.conversation):
            continue
        if not evidence.generated:
            proof = Proof("expectation", "The scenario has that call as its next step.")
            yield chain.NOT_OFFERED.found(fact.message, at, proof)
            continue
        # A script of ours cannot know when the app means to wrap up, or to change its tools.
        offers = bool(at.request.tools) and at.request.choice != "none"
        offers_later = any(e.request and e.request.invites_calls for e in evidence.after(at))
        after_a_fault = any(e.may_be_retried for e in at.conversation.exchanges)
        if not (offers or offers_later or after_a_fault or at.conversation.rounds >= 2):
            message = (
                "After one round the app offers no tools, so the model cannot chain two calls."
            )
            hint = "Send the tools with every request of the loop, not only with the first."
            yield chain.NOT_OFFERED.found(message, at, hint=hint)
