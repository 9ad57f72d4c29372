"""What a drill's run really tested. Untested is not passed, and our own doing is no finding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tooldrill.harness.judge.checks import arguments, chain, dispatch, recover
from tooldrill.harness.judge.findings import Finding
from tooldrill.harness.judge.verdict import Run
from tooldrill.mockserver import facts

from .drills import AuditDrill
from .source import AuditSource
from .tool_sets import Profile

# What the first request of a turn may get for the way in which it closes or drops the turn before.
_ABOUT_THE_PAST = {
    check.id
    for check in (
        arguments.DROPPED_BAD_CALL,
        chain.CALL_ALTERED,
        chain.HISTORY_LOST,
        chain.TEXT_DROPPED,
        chain.USER_REPEATED,
        dispatch.EMPTY_RESULT,
        dispatch.NOT_RUN,
        dispatch.RESULT_IN_PROMPT,
        dispatch.RESULT_NOT_SENT,
        dispatch.RESULT_ORDER,
        dispatch.UNANSWERED,
    )
}
_ABOUT_A_LOOP = {
    check.id
    for check in (
        arguments.DROPPED_BAD_CALL,
        arguments.GAVE_UP,
        chain.STEP_NOT_REACHED,
        dispatch.DROPPED_ON_STOP,
        dispatch.UNANSWERED,
    )
}


def conclude(run: Run, drill: AuditDrill, source: AuditSource, profile: Profile) -> None:
    _allow_habits(run, profile)
    refusals = ((e, f) for e in run.exchanges for f in e.facts if isinstance(f, facts.NotChosen))
    if refusal := next(refusals, None):
        exchange, fact = refusal
        _keep(run, lambda f: f.request is not None and f.request < exchange.number)
        earlier = run.exchanges[: run.exchanges.index(exchange)]
        played = any(source.is_drilled(e) and e.place and not e.place.next for e in earlier)
        reason = _untested(run, source) if played else fact.message
    else:
        if drill.spoils_turn:
            _keep_later_turns(run)
        reason = _excuse(run, drill, source) or _untested(run, source)
    if reason and run.ok:
        run.findings, run.skipped = [], reason


def _allow_habits(run: Run, profile: Profile) -> None:
    """What the app also does when all goes well is not its answer to a drill's fault."""
    if profile.reopens:
        _keep(run, lambda finding: finding.check != recover.RESTARTED.id)
    if profile.rewrites_results:
        run.findings = [
            replace(f, severity="warning") if f.check == dispatch.RESULT_NOT_SENT.id else f
            for f in run.findings
        ]


def _keep(run: Run, wanted: Callable[[Finding], bool]) -> None:
    run.findings, run.allowed = (
        list(filter(wanted, run.findings)),
        list(filter(wanted, run.allowed)),
    )


def _keep_later_turns(run: Run) -> None:
    """An app may repair a turn that went wrong, or forget it. What it sends next must be valid."""
    if run.outcome and run.outcome.kind == "hung":
        return
    begins = next((e.number for e in run.exchanges if e.has(facts.NextTurn)), None)
    if begins is None and run.turns_taken > 1 and run.outcome and run.outcome.kind == "crashed":
        return  # the next turn crashed before it could ask

    def wanted(finding: Finding) -> bool:
        if finding.check.startswith("protocol."):
            return True
        at = finding.request or 0
        about_history = finding.check in _ABOUT_THE_PAST
        return begins is not None and (at > begins or (at == begins and not about_history))

    _keep(run, wanted)


def _excuse(run: Run, drill: AuditDrill, source: AuditSource) -> str | None:
    """Take out the findings that only say again what is known of the app."""
    tool_set = source.plan.tool_set
    dropped = arguments.DROPPED_BAD_CALL.id
    if source.plan.hands_back:  # any way of stopping is right, at any hand-off
        _keep(run, lambda finding: finding.check.startswith(("terminate.", "protocol.")))
    if tool_set and tool_set.is_output:  # it owes no result, and may fall back on a default
        _keep(run, lambda finding: finding.check not in _ABOUT_A_LOOP)
    if tool_set and tool_set.cap == 0 and any(f.check == dropped for f in run.findings):
        _keep(run, lambda finding: finding.check != dropped)
        return "the app makes a single round of calls"
    fails_at_once = tool_set and tool_set.gives_up and not tool_set.endings
    if fails_at_once and any(finding.check == chain.LOW_CAP.id for finding in run.findings):
        _keep(run, lambda finding: finding.check != chain.LOW_CAP.id)
        return "the app gives up after its first call to these tools"
    if drill.may_be_declined and run.outcome and run.outcome.kind == "gave_up":
        _keep(run, lambda finding: finding.check != chain.STEP_NOT_REACHED.id)
        return f"the app declined it: {run.outcome.summary}"
    return None


def _untested(run: Run, source: AuditSource) -> str | None:
    plan, seen = source.plan, [fact for exchange in run.exchanges for fact in exchange.facts]
    if 0 not in source.begun:
        return "the app did not offer these tools in this run"
    if source.turn < len(plan.turns) - 1:
        return "the app took no further turn"
    if any(step.fault for step in plan.scripts[0]) and not any(e.fault for e in run.exchanges):
        unfit = (fact.reason for fact in seen if isinstance(fact, facts.FaultSkipped))
        return next(unfit, "the app stopped before the fault was due")
    if plan.stubs and not run.findings and not any(r.tool in plan.stubs for r in run.tool_runs):
        return f"{next(iter(plan.stubs))} did not run"
    withdrawn = (e for e in run.exchanges if e.has(facts.NotOffered) and e.request)
    if any(e.request and e.request.tools and e.request.choice != "none" for e in withdrawn):
        return "the app withdrew a tool before its call was due"
    return None
