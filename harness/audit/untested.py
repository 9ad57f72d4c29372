"""What a drill's run did not test. That never counts as passed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from tooldrill.harness.judge import heuristics
from tooldrill.harness.judge.calls import FollowedCall
from tooldrill.harness.judge.control import Habits
from tooldrill.harness.judge.evidence import Evidence, is_interrupt
from tooldrill.harness.judge.properties import failures
from tooldrill.harness.judge.properties.bad_calls import undecided
from tooldrill.harness.judge.stops import stops
from tooldrill.harness.judge.tool_values import is_json, leaves, written
from tooldrill.harness.mcp.runs import McpRun
from tooldrill.harness.reports import speakers
from tooldrill.harness.spy.hooks import REAL
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations.history import system_prompt
from tooldrill.mockserver.support import values

from .plans import NO_SIDE_REQUEST
from .source import AuditSource
from .tool_sets import Profile, ToolSet

_ALIKE = 3  # results that must look the same before that is worth a word


def why_skipped(evidence: Evidence, source: AuditSource) -> str | None:
    """Say why the run never came to what its drill tests, or return None if it did."""
    plan, exchanges = source.plan, evidence.exchanges
    seen = [(fact, at) for fact, at in evidence.all_facts() if at]
    if plan.side_fault:
        return None if any(e.fault for e in exchanges) else NO_SIDE_REQUEST
    for fact, at in seen:
        if isinstance(fact, facts.NotChosen):
            earlier = (e for e in exchanges if e.number < at.number and source.is_drilled(e))
            if not any(e.place and not e.place.next for e in earlier):
                return fact.message
    if 0 not in source.begun:
        return "the app did not offer these tools in this run"
    if source.turn < min(len(plan.turns) - 1, 2):
        if evidence.was_interrupted:
            return "the app took no further message after its tool was interrupted"
        return "the app does not take a second message from its user"
    if any(step.fault for step in plan.scripts[0]) and not any(e.fault for e in exchanges):
        unfit = (fact.reason for fact, _ in seen if isinstance(fact, facts.FaultSkipped))
        return next(unfit, "the app stopped before the fault was due")
    if kill := next((step.kill for step in plan.scripts[0] if step.kill), None):
        points = [fact.point for fact, _ in evidence.facts if isinstance(fact, facts.Killed)]
        if not points:
            return "the app stopped before it was to be killed"
        if kill.point not in points:
            return "the tool is not watched, and had ended before the app could be killed in it"
    if plan.stubs and not any(run.tool in plan.stubs for run in evidence.tool_runs):
        return f"{next(iter(plan.stubs))} did not run"
    if any(call.mcp for step in plan.scripts[0] for call in step.calls) and not evidence.mcp_faults:
        return "the call did not reach the MCP server"
    if reason := _beyond_mcp(evidence, source):
        return reason
    if evidence.needs_text and (run := evidence.made_up_run):
        return f"the app relies on {run.tool} to return text, and no run showed otherwise"
    withdrawn = (at.request for fact, at in seen if isinstance(fact, facts.NotOffered))
    if any(request and request.tools and request.choice != "none" for request in withdrawn):
        return "the app withdrew a tool before its call was due"
    if plan.may_be_declined and evidence.outcome.kind == "gave_up":
        return f"the app declined it: {evidence.outcome.summary}"
    return None


def _beyond_mcp(evidence: Evidence, source: AuditSource) -> str | None:
    """Give the reason, if the drill's stub does what no MCP server can."""
    for name, stub in source.plan.stubs.items():
        run = next(run for run in evidence.tool_runs if run.tool == name)
        if isinstance(run, McpRun) and stub.interrupts and not is_interrupt(run):
            return f"{name} runs on an MCP server, which cannot interrupt the app"
        if isinstance(run, McpRun) and stub.returns is not REAL and not is_json(stub.returns):
            return f"{name} runs on an MCP server, whose results are always JSON"
    return None


def gaps(evidence: Evidence, source: AuditSource) -> Iterator[str]:
    """Say what a drill that did run could not show."""
    plan, tool_set = source.plan, source.plan.tool_set
    for rule in sorted(plan.waived):
        yield f"The rule protocol.{rule}: it fails single_call, and is off in the other drills."
    if 0 < source.turn < len(plan.turns) - 1:
        yield f"A chat of more than {source.turn + 1} turns: this one ended there."
    calls: dict[str, list[FollowedCall]] = defaultdict(list)
    for each in evidence.calls:
        calls[each.call.name] += [each] * each.is_good
    for name, made in calls.items():
        habits = tool_set.habits.get(name) if tool_set else None
        if habits and habits.answered:
            yield from _missing_habits(name, habits, name in evidence.watched)
        if not plan.stubs and (result := _only_result(made)):
            yield (
                f"A successful call to {name}: every call got {result!r}, whatever its arguments. "
                "If that is no success, give real arguments with --from, or a value with --stub."
            )
    at_once = (stop for stop in stops(evidence) if not stop.last.link.repeats)
    if any(failures.did_not_retry(s) and failures.is_reported_choice(s) for s in at_once):
        yield "Retries: the app reports a temporary error, such as a 429, and does not try again."
    for name in sorted(undecided(evidence)):
        yield f"Whether {name} ran on bad arguments: it is not watched, and no result shows it."


def agents_left_out(
    profile: Profile, drilled: Sequence[ToolSet], clean: Callable[[str], str]
) -> Iterator[str]:
    """Name each agent that the audit has seen, and does not drill."""
    reasons = [
        (s.request, "none of its tools was chosen") for s in profile.sets if s not in drilled
    ]
    for request in profile.undrilled_agents:
        if profile.set_of(request):
            reasons.append((request, "it has the tools of another, and only that one is drilled"))
        else:
            reasons.append((request, f"an audit drills only {len(profile.sets)} agents"))
    requests = [*(each.request for each in profile.sets), *profile.undrilled_agents]
    prompts = [clean(system_prompt(request.messages)) for request in requests]
    for request, reason in reasons:
        own = values.clip(speakers.own_part(clean(system_prompt(request.messages)), prompts), 80)
        told = f" and is told {own!r}" if own else ""
        yield f"The agent that offers {values.clip(', '.join(request.tools), 80)}{told}: {reason}."


def _missing_habits(name: str, habits: Habits, watched: bool) -> Iterator[str]:
    if watched and not habits.ran:
        yield (
            f"The runs of {name}: a plain call was answered, but the watched function did not run. "
            "The app may have declined the call, or the tool may be another function."
        )
    if habits.ran and not habits.exact_arguments:
        yield f"The arguments that {name} gets: the app also changes those of a plain call."
    if habits.ran and not habits.whole_result:
        yield f"Whether the results of {name} reach the model: the app also changes a plain one."
    if habits.by_id and not habits.echoed:
        yield f"Whether calls to {name} stay unchanged in the history: a plain one does not."


def _only_result(calls: list[FollowedCall]) -> str:
    """Return the one result that calls with different arguments all got, less those arguments."""
    if any(run.stubbed for each in calls for run in each.runs):
        return ""
    real = [each for each in calls if each.result and each.by_id]
    forms = set()
    for each in real:
        text = written(each.result and each.result.text, str).casefold()
        for value in sorted((*leaves(each.arguments), *each.markers), key=len, reverse=True):
            text = text.replace(value, "…") if len(value) > 3 else text
        forms.add(text)
    different = len({each.call.arguments for each in real}) >= _ALIKE
    if not different or len(forms) != 1:
        return ""
    # "Sunny in …" depends on its arguments as much as "No such city: …" does. Only words can tell.
    form = forms.pop()
    return values.clip(form, 60) if "…" not in form or heuristics.sounds_like_failure(form) else ""
