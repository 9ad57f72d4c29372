"""Each good call has a result in the request that follows it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from tooldrill.harness.judge.calls import FollowedCall
from tooldrill.harness.judge.checks import arguments, dispatch
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.judge.tool_values import lines_sent, markers_in
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations.history import without_numbers
from tooldrill.mockserver.scenario.steps import describe
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange


def calls_are_answered_before_going_on(evidence: Evidence) -> Iterator[Finding]:
    constant = constant_words(evidence)
    for asked, request in evidence.follow_ups:
        calls = evidence.calls_of(asked)
        missing = [each for each in calls if request in constant or not has_result(each, evidence)]
        if not (missing and _is_owed(asked, evidence)) or request.has(facts.WrapUp, facts.NextTurn):
            continue
        answers_some = any(each.by_id for each in calls)
        says_more = any(message.role == "user" for message in request.link.added)
        if asked.may_be_retried and not answers_some:
            if not (says_more and evidence.source == "script") or evidence.only_safety(asked):
                continue  # it threw the whole reply away, and asked again
        if evidence.control and not any(each.call.flaw for each in missing):
            if evidence.only_safety(asked) or evidence.is_summarised(asked, request):
                continue
            if not should_answer(missing[0], evidence):
                continue
        names = ", ".join(map(str, missing[:3]))
        message = f"The reply to request {asked.number} called {names}. This request has no result."
        if request.link.results and not answers_some:
            words = values.clip(request.link.results[0].text, 60)
            message = f"{names} was followed only by {words!r}, which is not its result."
        proof = constant.get(request) or proof_of_missing(missing, evidence)
        check = dispatch.UNANSWERED
        if all(each.call.flaw for each in missing):
            check = arguments.DROPPED_BAD_CALL
        yield evidence.finding(check, message, request, evidence.on_the_wire(proof))
    for request in evidence.exchanges if evidence.source == "script" else ():
        asked = request.link.repeats or request
        if asked is not request and asked.calls and not asked.may_be_retried:
            lost = evidence.calls_of(asked)[:1]
            if lost and _is_owed(asked, evidence) and not evidence.only_safety(asked):
                message = f"The app sent the same history again, without {lost[0]}."
                proof = proof_of_missing(lost, evidence)
                yield evidence.finding(dispatch.UNANSWERED, message, request, proof)


def _is_owed(asked: Exchange, evidence: Evidence) -> bool:
    """A call in a script's last step, or before the user's turn, need not be answered."""
    step = asked.place and asked.place.next
    return evidence.source != "script" or bool(step and step.user is None)


def should_answer(each: FollowedCall, evidence: Evidence) -> bool:
    """Whether this app answers calls to that tool at all."""
    if evidence.is_drill:
        return evidence.habits(each.call.name).answered
    return is_taken_up(each, evidence) and not is_forced(each) and not hands_off(each, evidence)


def has_result(each: FollowedCall, evidence: Evidence) -> bool:
    """Whether the model got a result. New words in a prompt may be one, or only a nudge."""
    if each.by_id or (each.call.flaw and each.result):
        return True
    habits = evidence.habits(each.call.name)
    if habits.by_id or (habits.quoted and each.markers and not evidence.made_up_run):
        if each.result and not (each.markers or markers_in([run.result for run in each.runs])):
            if all(lines_sent(each.arguments, each.result.text)):  # with no marker, this must do
                return True
        failed = any(run.error or run.stubbed for run in each.runs)
        return evidence.is_quoted(each) or (each.result is not None and failed)
    return each.result is not None or evidence.is_quoted(each)


def constant_words(evidence: Evidence) -> dict[Exchange, Proof]:
    """Find the requests that add the same words after any number of calls, and so answer none."""
    alike: dict[object, dict[int, Exchange]] = defaultdict(dict)
    for asked, request in evidence.follow_ups if evidence.source == "script" else ():
        before, now, added = asked.request, request.request, request.link.added
        if not (before and now and asked.delivered) or now.form.in_text:
            continue
        appends = len(now.messages) == len(before.messages) + len(added)
        if appends and not any(m.role == "tool" for m in added):
            if not any(each.call.flaw for each in evidence.calls_of(asked)):
                said = asked.reply and asked.reply.text or ""
                words = (without_numbers(m.text.replace(said, "")).strip() for m in added)
                key = request.conversation, *filter(None, words)
                alike[key].setdefault(len(asked.calls), request)
    found = {}
    for by_count in (group for group in alike.values() if len(group) > 1):
        (one, first), (other, second) = sorted(by_count.items(), key=lambda pair: not pair[0])[:2]
        if first.link.follows and not evidence.is_summarised(first.link.follows, first):
            found[first] = Proof(
                "contrast",
                f"The app adds the same words after {_count(one)} as after {_count(other)} "
                f"(request {second.number}), so they are no result.",
            )
    return found


def proof_of_missing(missing: list[FollowedCall], evidence: Evidence) -> Proof | None:
    each, asked = missing[0], missing[0].asked
    calls = evidence.calls_of(asked)
    odd = asked.fault is not None and asked.fault.effect == "odd_call"
    if odd or not asked.delivered or (asked.reply and asked.reply.finish == "length"):
        return None
    if evidence.source != "script":
        # In a recording the app may have thrown the reply away, unless it answered a part of it.
        answered = [c for c in calls if c.result and c.result.echo and c.call.id]
        sentence = f"The request answers {len(answered)} of the reply's {len(calls)} calls by id."
        return Proof("witness", sentence) if answered else None
    if evidence.control is None:
        return expectation(asked)
    habits = evidence.habits(each.call.name)
    never_ran = each.call.name in evidence.trusted and not each.runs
    if evidence.only_safety(asked) or not (habits.by_id or (habits.answered and never_ran)):
        return None
    got = len(calls) - len(missing)
    return Proof(
        "contrast",
        f"With one plain call to {each.call.name}, the app sent the result. "
        f"{_change(asked, evidence)}, it sent {f'only {got}' if got else 'none'}.",
    )


def expectation(asked: Exchange) -> Proof | None:
    step = asked.place.next if asked.place else None
    return Proof("expectation", f"The scenario goes on with {describe(step)}.") if step else None


def _change(asked: Exchange, evidence: Evidence) -> str:
    """Describe how this reply differs from the control run's."""
    if asked.fault:
        return f"With the fault `{asked.fault.name}`"
    if len(asked.calls) > 1:
        return f"With {len(asked.calls)} calls in one reply"
    stubbed = [run for c in evidence.calls_of(asked) for run in c.runs if run.stubbed]
    if stubbed and (stubbed[0].error or evidence.made_up_run):
        return f"When the tool {'raised' if stubbed[0].error else 'returned another value'}"
    return "In a later round" if asked.link.results else "With these arguments"


def _count(calls: int) -> str:
    return {0: "no call", 1: "one call"}.get(calls, f"{calls} calls")


def is_taken_up(each: FollowedCall, evidence: Evidence) -> bool:
    """Whether anything shows that the app noticed the call."""
    shown = each.markers & samples.markers(evidence.outcome.output or "")
    noticed = each.result or each.runs or each.next_request or shown or evidence.is_quoted(each)
    paused = evidence.outcome.kind in ("paused", "input_ended")
    return bool(noticed or paused or is_forced(each) or hands_off(each, evidence))


def is_forced(each: FollowedCall) -> bool:
    return each.asked.request is not None and each.asked.request.choice in ("named", "required")


def hands_off(each: FollowedCall, evidence: Evidence) -> bool:
    own = each.asked.request.tools.keys() if each.asked.request else None
    later = (e.request for e in evidence.after(each.asked))
    return any(request and request.tools and request.tools.keys() != own for request in later)
