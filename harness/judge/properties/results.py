"""Each result is sent once, in the usual form, and is the one that its call produced."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from tooldrill.harness.judge import heuristics
from tooldrill.harness.judge.calls import FollowedCall
from tooldrill.harness.judge.checks import dispatch
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.judge.tool_values import is_json, lines_sent, markers_in, written
from tooldrill.mockserver import facts
from tooldrill.mockserver.scenario import UNSET
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values

from .answers import constant_words
from .tool_runs import SAY_RETURNS

_DEFAULT_REPR = re.compile(r"(\[object Object\],?)+|<[\w.<> ]+ object at 0x[0-9a-fA-F]+>")
_CACHE_KEY = "If results are cached, the key must hold the tool's name and every argument's value."
_BEGINNING = 12  # characters that show a line to be there, though it was cut
_LONG_RESULT = 1000  # characters, past which an app may store a result in place of sending it


def _answered(evidence: Evidence) -> Iterator[tuple[FollowedCall, str]]:
    """Yield each call with its result, except results that a later turn added to close a call."""
    for each in evidence.calls:
        if each.result and each.answered and not each.answered.has(facts.NextTurn):
            yield each, each.result.text


def come_once(evidence: Evidence) -> Iterator[Finding]:
    issued = Counter(each.call.id for each in evidence.calls)
    for asked, exchange in evidence.follow_ups:
        fresh, paired = [m for m in exchange.link.added if m.role == "tool"], exchange.link.results
        if len(fresh) <= len(paired) or exchange.request is None:
            continue
        messages = exchange.request.messages
        counts = Counter(m.call_id for m in messages if m.role == "tool")
        echoes = Counter(call.id for m in messages for call in m.calls)
        for call_id in dict.fromkeys(m.call_id for m in fresh):
            if (
                call_id
                and counts[call_id] > max(issued[call_id], echoes[call_id])
                and issued[call_id]
            ):
                message = f"{call_id} has {counts[call_id]} results."
                proof = evidence.on_the_wire(Proof("witness", "The model sent that id once."))
                yield evidence.finding(dispatch.ANSWERED_TWICE, message, exchange, proof)
        if asked.request and not any(m.call_id for m in fresh) and any(r.echo for r in paired):
            earlier = sum(m.role == "tool" for m in asked.request.messages)
            if counts.total() > earlier + len(paired):
                message = f"{len(fresh)} results were added for {len(paired)} call."
                proof = Proof("witness", f"The reply to request {asked.number} has no other call.")
                proof = evidence.on_the_wire(proof if issued[""] else None)
                yield evidence.finding(dispatch.ANSWERED_TWICE, message, exchange, proof)


def have_the_usual_form(evidence: Evidence) -> Iterator[Finding]:
    only_urging = {request.conversation for request in constant_words(evidence)}
    for each, text in _answered(evidence):
        assert each.result and each.answered
        name, via, at = each.call.name, each.result.via, each.answered
        if via == "unpaired":
            message = f"The result of {name} is there, but the call that it answers is not."
            yield dispatch.UNPAIRED_RESULT.found(message, at)
        elif via != "message":
            if each.is_good and not (evidence.habits(name).by_id or at.conversation in only_urging):
                where = "the system prompt" if via == "system" else "the text of a message"
                yield dispatch.RESULT_IN_PROMPT.found(
                    f"The result of {name} is only in {where}.", at
                )
        elif not text.strip():
            if not (evidence.made_up_run and evidence.made_up_run.result is None):
                yield dispatch.EMPTY_RESULT.found(f"The result of {name} is empty.", at)
        elif text.strip() == "{}" and evidence.control and each.is_good and not each.runs:
            hint = "If the tool is async, await it: a pending promise is written as {}."
            message = f"The result of {name} is an empty object."
            yield dispatch.EMPTY_RESULT.found(message, at, hint=hint, topic="object")
        elif text.lstrip('"').startswith(("<coroutine object ", "[object Promise]")):
            proof = Proof("witness", f"Its result is {values.clip(text)}.")
            message = f"{name} was never awaited."
            yield evidence.finding(dispatch.WRONG_RESULT, message, at, evidence.on_the_wire(proof))
        elif each.is_good and _DEFAULT_REPR.fullmatch(text.strip('"')):
            proof = Proof("witness", "That is the text for an object that was not serialised.")
            message = f"The result of {name} is only {values.clip(text)}."
            hint = "Turn the result into JSON, and not into text with String() or str()."
            yield evidence.finding(
                dispatch.RESULT_NOT_SENT, message, at, evidence.on_the_wire(proof), hint=hint
            )
    for _, exchange in evidence.follow_ups:
        if len(exchange.link.results) > 1 and not evidence.only_safety(exchange):
            wanted = [result.call.id for result in exchange.link.results]
            sent = [m.call_id for m in exchange.link.added if m.role == "tool"]
            if sent != wanted and sorted(sent) == sorted(wanted):
                message = "The results are not in the order of the calls."
                yield dispatch.RESULT_ORDER.found(message, exchange)


def are_as_the_scenario_says(evidence: Evidence) -> Iterator[Finding]:
    for each, text in _answered(evidence):
        if each.returns is UNSET or each.gives(each.returns):
            continue
        wanted = values.clip(values.dumps(each.returns), 200)
        said = Proof("expectation", f"The scenario says `returns: {values.clip(wanted)}`.")
        proof = said if each.by_id else None
        owner = next((c for c in evidence.calls_of(each.asked) if each.gives(c.returns)), None)
        never_ran = each.call.name in evidence.trusted and not each.runs and each.must_run != 0
        if owner is not None:
            message = f"{each} was answered with the result of {owner}."
            yield dispatch.SWAPPED_RESULT.found(message, each.answered, proof)
        elif any(run.made_up and all(lines_sent(run.result, text)) for run in each.runs):
            continue  # the app has passed our stub's value on, and may have put words around it
        elif not (never_ran and each.is_good):  # then that is the cause, and has its own finding
            message = f"{each} has another result than the scenario's `returns`."
            message += f"\n- {wanted}\n+ {values.clip(text, 200)}"
            yield dispatch.WRONG_RESULT.found(message, each.answered, proof)


def belong_to_their_calls(evidence: Evidence) -> Iterator[Finding]:
    """Where no run was seen, follow the markers in the arguments to the results."""
    if evidence.source != "script" or not evidence.generated:
        return
    marked = [(c, text) for c, text in _answered(evidence) if c.markers and c.is_good and c.by_id]
    owners = {marker: each for each, _ in reversed(marked) for marker in each.markers}
    quotes = {}  # for each result that quotes another call and not its own
    for each, text in marked:
        quoted = samples.markers(text)
        if not quoted & each.markers and (known := sorted(quoted & owners.keys())):
            quotes[each] = owners[known[0]]
    for each, other in quotes.items():
        watched = each.call.name in evidence.trusted
        if (watched and each.runs) or not (each.result and other.result):
            continue
        ring = other
        for _ in evidence.calls_of(each.asked):  # results that went round within one reply
            ring = quotes.get(ring, ring) if ring is not each and ring.asked is each.asked else ring
        copied = other.result.text == each.result.text and other.call.name == each.call.name
        # A tool with state may quote an earlier call. It cannot know a later one.
        foresees = evidence.calls.index(other) > evidence.calls.index(each)
        if copied or ring is each:
            proof = Proof("witness", "The result quotes that call's marker, and not its own.")
            yield evidence.finding(
                dispatch.SWAPPED_RESULT,
                f"{each} was answered with the result of {other}.",
                each.answered,
                proof if watched or foresees or ring is each else None,
                hint=_CACHE_KEY if copied and not (foresees or ring is each) else "",
                settle="If the tool keeps state and really returns that, allow this check.",
            )


def of_stubs_are_not_reused(evidence: Evidence) -> Iterator[Finding]:
    """A stub's value has a marker of its own, and none of the arguments', so follow that."""
    firsts: dict[str, FollowedCall] = {}  # by result
    for each, text in _answered(evidence) if evidence.generated else ():
        if not (each.is_good and each.by_id and each.call.name in evidence.trusted):
            continue
        if any(run.stubbed and markers_in(run.result) & samples.markers(text) for run in each.runs):
            firsts.setdefault(text, each)
        elif not each.runs and (other := firsts.get(text)) and not each.repeats(other):
            yield dispatch.SWAPPED_RESULT.found(
                f"{each} did not run, and was answered with the result of {other}.",
                each.answered,
                hint=_CACHE_KEY,
                settle="This only warns, since a stub cannot show that the two results differ.",
            )


def are_what_the_tool_returned(evidence: Evidence) -> Iterator[Finding]:
    for each, sent in _answered(evidence) if evidence.tool_runs else ():
        run = each.runs[-1] if each.runs and each.call.name in evidence.trusted else None
        if run is None or not run.finished or run.error or each.gives(each.returns):
            continue
        if each.asked.number <= evidence.killed_at:
            continue  # we may have destroyed the result ourselves
        if any(faulty.call is each.call for faulty in evidence.mcp_faults):
            continue  # mcp_results.py follows it block by block
        result, habits = run.result, evidence.habits(run.tool)
        is_unlike_its_text = run is evidence.made_up_run and isinstance(habits.returned, str)
        if is_unlike_its_text and heuristics.sounds_like_failure(sent):
            continue  # the app relies on text, which the real tool may always give
        message = (
            f"{run.tool} returned {values.clip(written(result))}, "
            f"but the model got {values.clip(sent)!r}."
        )
        seen = Proof("witness", f"tooldrill watched {run.tool}, and saw what it returned.")
        if not sent.strip().strip('"') and result is not None and written(result, str).strip():
            proof = seen if habits.whole_result or evidence.control is None else None
            yield evidence.finding(dispatch.RESULT_NOT_SENT, message, each.answered, proof)
        elif (
            not isinstance(result, dict | list | str | int | float)
            or values.says(result, sent)
            or all(lines_sent(result, sent))
        ):
            continue
        elif other := _true_owner(each, sent, evidence):
            message = f"{each} was answered with the result of {other}."
            if each.by_id:  # in a prompt, we paired the lines with the calls by their order
                yield evidence.finding(dispatch.SWAPPED_RESULT, message, each.answered, seen)
        elif each.by_id and (other := _wrong_recipient(each, evidence)):
            message = f"{other} was answered with the result of {each}."
            yield evidence.finding(dispatch.SWAPPED_RESULT, message, each.answered, seen)
        elif not any(lines_sent(result, sent, _BEGINNING)):
            # Apps shorten and reword results, so only one that is wholly missing is worth a word.
            proof = seen if run.stubbed and samples.markers(result) else None
            if evidence.control:
                if not (habits.whole_result and is_json(result)) or len(str(result)) > _LONG_RESULT:
                    continue
                sentence = "The app sent the tool's result whole. With one more key, it sent none."
                has_more = isinstance(result, dict) and values.fits(habits.returned, result)
                proof = Proof("contrast", sentence) if run.stubbed and has_more else None
            yield evidence.finding(
                dispatch.RESULT_NOT_SENT, message, each.answered, proof, settle=SAY_RETURNS
            )


def _true_owner(each: FollowedCall, sent: str, evidence: Evidence) -> FollowedCall | None:
    """Find the other call whose tool returned exactly what was sent for this one."""
    ours = written(each.runs[-1].result)
    for other in evidence.calls:
        theirs = other.runs[-1].result if other.runs and other is not each else None
        if isinstance(theirs, dict | list | str) and theirs and written(theirs) != ours:
            if values.says(theirs, sent):
                return other
    return None


def _wrong_recipient(each: FollowedCall, evidence: Evidence) -> FollowedCall | None:
    """Find the call in the same reply that never ran, and got this one's result in its place."""
    result = each.runs[-1].result
    idle = (c for c in evidence.calls_of(each.asked) if not c.runs and markers_in(result))
    return next((c for c in idle if c.result and values.says(result, c.result.text)), None)
