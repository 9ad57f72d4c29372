"""The app does not end by accident."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge import intent
from tooldrill.harness.judge.checks import arguments, dispatch, recover, terminate
from tooldrill.harness.judge.evidence import Evidence, Outcome, ToolRun, is_interrupt
from tooldrill.harness.judge.findings import Check, Finding, Proof
from tooldrill.harness.judge.stops import Stop, stops
from tooldrill.harness.judge.tool_values import written
from tooldrill.harness.mcp.runs import McpRun
from tooldrill.mockserver import facts
from tooldrill.mockserver.scenario.keys import MCP_FAULTS
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange

from .bad_calls import STRICT, describe_flaw, is_ruled_out

_BY_FLAW = {
    "syntax": arguments.CRASHED_ON_SYNTAX,
    "schema": arguments.CRASHED_ON_SCHEMA,
    "unknown_tool": arguments.CRASHED_ON_UNKNOWN_TOOL,
}
_ANY_MCP_ANSWER = (
    "MCP allows this answer from any server. Look for `error` before `result`, and go through "
    "`content` block by block: it may be empty, and only a block of type `text` has `text`."
)
_AFTER_AN_ERROR = (
    "Check the status before you read the body, and do not count on any header or field of an "
    "error. Retry, or raise an error that says what went wrong."
)
_MADE_UP = "This only warns, since the real tool may never return such a value."


def _accident(outcome: Outcome) -> Proof | None:
    if outcome.doubt or outcome.kind != "crashed":
        return None
    if not outcome.exception:
        return Proof("accident", f"The process ended with {outcome.summary}.")
    name = outcome.exception.rpartition(".")[2]
    return Proof("accident", f"Nothing caught the {name}, and the app did not raise it on purpose.")


def _escaped(stop: Stop) -> ToolRun | None:
    """Return the tool run whose exception ended the app, if its call was a good one."""
    run, outcome = stop.failed_run, stop.outcome
    if run is None or stop.bad_call or not (stop.crashed or stop.told_user):
        return None
    is_the_same = type(run.error).__name__ == outcome.exception.rpartition(".")[2] or outcome.doubt
    if not outcome.exception and _reports_tool_errors(stop):
        return None  # then it stopped for another reason, such as its cap
    if isinstance(run, McpRun):  # the host's MCP client makes an exception of its own
        is_the_same = run.is_behind(outcome.exception, outcome.said) or outcome.doubt
    return run if is_the_same or not stop.crashed else None


def _reports_tool_errors(stop: Stop) -> bool:
    """Whether the app has already sent the model a result for a tool that raised."""
    return any(each.result and any(run.error for run in each.runs) for each in stop.evidence.calls)


def _is_all_well(stop: Stop) -> bool:
    done = stop.conversation.finished or stop.evidence.source != "script"
    answered = not (stop.last.may_be_retried or stop.unseen or stop.last.fault)
    return done and answered and not (stop.calls and stop.evidence.control)


def _bad_side_reply(evidence: Evidence) -> Exchange | None:
    """Return the last exchange, if it was a side request and its reply had a fault."""
    last = evidence.exchanges[-1] if evidence.exchanges else None
    return last if last and last.fault and last.conversation is None else None


def the_app_does_not_crash(evidence: Evidence) -> Iterator[Finding]:
    if (side := _bad_side_reply(evidence)) and side.fault and evidence.outcome.kind == "crashed":
        message = (
            f"A request with no tools, such as a router's, got `{side.fault.name}`, "
            f"and the app {_crashed(evidence.outcome)}"
        )
        hint = "Allow for a reply that is empty or cut off. Ask again, or fall back on a default."
        proof, settle = _accident(evidence.outcome), intent.settle(evidence.outcome)
        yield recover.CRASHED_ON_REPLY.found(message, side, proof, hint=hint, settle=settle)
        return
    # One crash ends all conversations. It is shown at the last reply that had a fault, if any.
    culprits: dict[int, Stop] = {}
    for stop in sorted(stops(evidence), key=lambda s: (bool(s.last.fault), s.last.number)):
        if stop.crashed and not _is_all_well(stop):
            culprits[id(stop.outcome)] = stop
    for stop in culprits.values():
        by_us = evidence.needs_text or any(map(is_interrupt, stop.runs)) or _was_refused(evidence)
        if not (by_us or _escaped(stop) or _only_stopped(stop)):
            yield _crash(stop)


def _was_refused(evidence: Evidence) -> bool:
    """Whether our refusal of the last request explains the ending."""
    last = evidence.exchanges[-1] if evidence.exchanges else None
    return bool(last and (last.refused or (last.error and last.error.is_ours)))


def _only_stopped(stop: Stop) -> bool:
    """Whether the ending may be no crash, after a good reply. Then only its open calls count."""
    good = not (stop.last.may_be_retried or stop.unseen or stop.failed_run)
    odd_result = stop.evidence.made_up_run or any(run.stubbed for run in stop.runs)
    return bool(stop.outcome.doubt) and good and not odd_result


def _crashed(outcome: Outcome) -> str:
    return f"{'may have crashed' if outcome.doubt else 'crashed'}: {outcome.summary}"


def _crash(stop: Stop) -> Finding:
    evidence, outcome = stop.evidence, stop.outcome
    proof, settle = _accident(outcome), intent.settle(outcome)
    if run := next((run for run in evidence.mcp_faults if run.after >= stop.last.number), None):
        message = f"{MCP_FAULTS[run.fault]} After that, the app {_crashed(outcome)}"
        check, hint = dispatch.CRASHED_ON_RESULT, _ANY_MCP_ANSWER
        return evidence.finding(check, message, stop.last, proof, hint=hint, settle=settle)
    check, cause = _cause(stop)
    if stop.bad_call and is_ruled_out(stop.bad_call):
        proof, settle = None, STRICT
    if check is dispatch.CRASHED_ON_RESULT and evidence.generated:
        proof, settle = None, _MADE_UP
    message = f"{cause}, and the app {_crashed(outcome)}"
    hint = _AFTER_AN_ERROR if stop.last.error else ""
    return evidence.finding(check, message, stop.last, proof, hint=hint, settle=settle)


def _cause(stop: Stop) -> tuple[Check, str]:
    """Choose the check whose advice fits what came before the crash, and describe that."""
    last, fault = stop.last, stop.last.fault
    if (bad := stop.bad_call) and bad.call.flaw:
        return _BY_FLAW[bad.call.flaw], f"The model sent {describe_flaw(bad)}"
    if stop.unseen and not fault:
        return recover.CRASHED_ON_REPLY, "The reply took longer than the app would wait"
    if fault and fault.group == "syntax" and stop.calls:
        return arguments.CRASHED_ON_SYNTAX, f"The model sent {stop.calls[0]}, which should run"
    if fault and last.error:
        return recover.CRASHED_ON_REPLY, f"The API answered {last.error.status} (`{fault.name}`)"
    if fault and (fault.effect not in ("harmless", "endless") or fault.group == "stream"):
        return recover.CRASHED_ON_REPLY, f"The reply had the fault `{fault.name}`"
    if last.may_be_retried:
        return recover.CRASHED_ON_REPLY, f"The reply was {'an error' if last.error else 'empty'}"
    stubbed = (run for run in stop.runs if run.stubbed and not run.error)
    if run := (stop.evidence.made_up_run if stop.evidence.control else next(stubbed, None)):
        return (
            dispatch.CRASHED_ON_RESULT,
            f"A stub of {run.tool} returned {values.clip(written(run.result))}",
        )
    sent = f"the valid call {stop.calls[0]}" if stop.calls else "a plain answer"
    return dispatch.CRASHED, f"The model sent {sent}"


def a_tools_exception_is_caught(evidence: Evidence) -> Iterator[Finding]:
    for stop in stops(evidence):
        run = _escaped(stop)
        # An interrupt in a sub-agent's tool also comes out of the tool that runs that agent.
        if run and not evidence.was_interrupted and (stop.owes_results or stop.crashed):
            message = f"{run.tool} raised, and that ended the app.{stop.ending}"
            # Some owners want it so. A scenario with further steps says that this one does not.
            proof = None if evidence.generated else _accident(stop.outcome)
            settle = intent.settle(stop.outcome) if stop.outcome.doubt else ""
            yield dispatch.TOOL_ERROR.found(message, stop.last, proof, settle=settle)
    for fact, _ in evidence.facts:
        if isinstance(fact, facts.ToolFailed):
            yield dispatch.TOOL_ERROR.found(fact.message)


def a_good_run_ends_well(evidence: Evidence) -> Iterator[Finding]:
    outcome = evidence.outcome
    if outcome.kind not in ("crashed", "gave_up") or outcome.declared or not evidence.exchanges:
        return
    last, ended = evidence.exchanges[-1], [s for s in stops(evidence) if s.outcome is outcome]
    unfinished = [stop for stop in ended if not _is_all_well(stop)]
    if outcome.died and not (unfinished or _bad_side_reply(evidence)):
        message = f"A service must outlive any reply, but this ended it: {outcome.summary}."
        yield terminate.CRASHED_AT_END.found(message, last, _accident(outcome))
        return
    went_wrong = last.error or last.fault or last.facts or evidence.needs_text
    if unfinished or went_wrong or len(ended) < len(evidence.conversations[:1]):
        return
    if evidence.has(facts.WrongUrl, facts.Upstream) or any(_escaped(stop) for stop in ended):
        return
    if outcome.kind == "gave_up" and evidence.only_safety(last):
        return  # it may report the earlier fault only now
    if outcome.kind == "gave_up" and evidence.has(facts.NewEachRound):
        return  # the model would never have satisfied it, and it has said so
    if outcome.kind == "gave_up" and evidence.is_drill:
        if any(conversation.rounds >= 2 for conversation in evidence.conversations):
            return  # it may count the answer against its own cap, and has said so
    if evidence.source == "script" and not evidence.conversations:
        return
    proof = _accident(outcome)
    if outcome.doubt == "silent" and not evidence.control:
        proof = Proof("expectation", "Nothing in the conversation gave the app a reason to fail.")
    message = f"After the model's last reply, the app ended with {outcome.summary}"
    yield terminate.CRASHED_AT_END.found(message, last, proof, settle=intent.settle(outcome))
