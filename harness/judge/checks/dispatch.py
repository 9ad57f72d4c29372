"""Was each call answered once, under its own id, with its own result?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import FEED_BACK, Check, Finding
from tooldrill.harness.judge.nudges import nudges
from tooldrill.harness.judge.quoting import show
from tooldrill.harness.judge.spied_calls import cases_of
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import pairing
from tooldrill.mockserver.scenario import UNSET
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Conversation, Exchange, Result

from .arguments import DROPPED_BAD_CALL

UNANSWERED = Check(
    "dispatch.unanswered_call",
    "error",
    "A call was never answered.",
    "For every call in a reply: append the assistant message, run the tool, append its result "
    "under the call's id, and ask the model again. If the app waits for an approval, call "
    "drill.paused() in the test.",
)
ANSWERED_TWICE = Check(
    "dispatch.answered_twice",
    "error",
    "One call has two results in the history.",
    "Clear the list of pending calls after each round, and append each result once.",
)
WRONG_RESULT = Check(
    "dispatch.wrong_result",
    "error",
    "A result is not the one that was expected.",
    "Check that the name maps to the right function, and that its return value is what is sent. "
    "If the result is right, change `returns` in the scenario.",
)
SWAPPED_RESULT = Check(
    "dispatch.swapped_result",
    "error",
    "A call was answered with another call's result.",
    "Keep results by call id, not by tool name or by the order in which they finish.",
)
UNPAIRED_RESULT = Check(
    "dispatch.unpaired_result",
    "warning",
    "A result was sent with no assistant call before it.",
    "Append the assistant message that holds the call, then a `tool` message with its id. The "
    "API accepts this form, but the model cannot see what it asked for.",
)
RESULT_IN_PROMPT = Check(
    "dispatch.result_in_prompt",
    "warning",
    "A result was put in a system or user message.",
    "Send it as a `tool` message after the assistant's call. The API accepts it in a prompt, but "
    "the model may call again, and it takes the tool's output for instructions.",
)
EMPTY_RESULT = Check(
    "dispatch.empty_result",
    "warning",
    "A result is empty.",
    'Send something that the model can read, such as "null" or "done".',
)
RESULT_ORDER = Check(
    "dispatch.result_order",
    "warning",
    "Results came in another order than their calls.",
    "Append results in the order of the calls: models are reported to mix them up otherwise.",
)
STOPPED_AT_TEXT = Check(
    "dispatch.stopped_at_text",
    "error",
    "The app stopped at a reply's text, though calls came with it.",
    "Look for calls first. A reply is the final answer only when it has none.",
)
DROPPED_ON_STOP = Check(
    "dispatch.dropped_on_stop",
    "error",
    'The app dropped calls whose reply finished with "stop".',
    'Branch on whether there are calls, not on finish_reason. OpenAI says "stop" when '
    "tool_choice names a tool, and some other providers always do. If the app only reads a "
    "forced call's arguments, name that tool with --answer-tool or answer_tool=.",
)
CRASHED = Check(
    "dispatch.crashed",
    "error",
    "The app crashed on a valid reply.",
    "Fix the line in the trace. If a tool raised, catch that and " + FEED_BACK,
)
TOOL_ERROR = Check(
    "dispatch.tool_error_escaped",
    "error",
    "A tool's exception ended the app.",
    "Catch what a tool raises, and " + FEED_BACK,
)
CRASHED_ON_RESULT = Check(
    "dispatch.crashed_on_result",
    "error",
    "The app crashed on what a tool returned.",
    "Turn any result into text, for example with json.dumps(result, default=str).",
)
NOT_RUN = Check(
    "dispatch.tool_not_run",
    "error",
    "A call was answered, but its watched function never ran.",
    "Check the table from names to functions, and that an async tool is awaited.",
)
STALE_RESULT = Check(
    "dispatch.stale_result",
    "error",
    "A repeated call got its old result without running, though another tool had been used since.",
    "Clear the cache of results whenever a tool runs that may change something.",
)
RAN_ANYWAY = Check(
    "dispatch.ran_anyway",
    "error",
    "A watched function ran for a call whose step says `runs: 0`.",
    "Decide whether a call may run before running it, and answer a declined one without the tool.",
)
RAN_TWICE = Check(
    "dispatch.ran_twice",
    "error",
    "A watched function ran twice for one call.",
    "Run each call once: only those of the first choice, and not again on a retry.",
)
WRONG_ARGUMENTS = Check(
    "dispatch.wrong_arguments",
    "error",
    "A watched function got other arguments than the model sent.",
    "Parse the arguments with a JSON parser and nothing else, and pass them by name.",
)
RESULT_NOT_SENT = Check(
    "dispatch.result_not_sent",
    "error",
    "What a watched function returned did not reach the model.",
    "Serialise the return value as it is. Beware of `result or ''`, which loses 0, False and [].",
)
CANNOT_WATCH = Check(
    "dispatch.cannot_watch",
    "error",
    "A function that was to be watched or stubbed by name was not found.",
    "Pass the function itself. It must live in the test's own process.",
    "setup",
)
RUNS_UNWATCHED = Check(
    "dispatch.runs_unwatched",
    "error",
    "A step has `runs`, but no spy is on its tool, so nothing counts them.",
    "Watch the tool, as with drill.watch(tool_name=function), or remove `runs`.",
    "setup",
)
NOT_A_TOOL = Check(
    "dispatch.watched_unknown_tool",
    "warning",
    "A watched function has the name of no tool that the app offers, so it proves nothing.",
    "Give it under the name that the model knows: drill.watch(tool_name=function).",
    "setup",
)


def judge(evidence: Evidence) -> Iterator[Finding]:
    for fact, _ in evidence.facts:
        if isinstance(fact, facts.EndedAt):
            settle = (
                "If that tool carries the answer, name it with --answer-tool or answer_tool=. If "
                "the app waits for an approval, say so with drill.paused()."
            )
            yield UNANSWERED.found(fact.message, sure=False, settle=settle)
    yield from evidence.findings_for({facts.CannotWatch: CANNOT_WATCH, facts.NotATool: NOT_A_TOOL})


def answered_calls(evidence: Evidence) -> Iterator[Finding]:
    scripted = evidence.source == "script"
    issued = Counter(call.id for exchange in evidence.exchanges for call in exchange.calls)
    only_urging = nudges(evidence) if scripted else {}
    for asked, exchange in evidence.sequels():
        if exchange in only_urging:
            if exchange is next(iter(only_urging)):
                yield _nudged(asked, exchange, only_urging[exchange])
            continue
        yield from _unanswered(asked, exchange, scripted)
        yield from _twice(exchange, issued)
        yield from _form(exchange)
        yield from _expected(asked, exchange, evidence)
    for exchange in evidence.exchanges:
        twin = exchange.link.repeats
        if scripted and twin and twin.calls and not twin.spoiled and _is_owed(twin):
            message = f"The app sent the same history again, without {show(twin.calls[0])}."
            yield UNANSWERED.found(message, exchange)
    for conversation in evidence.conversations if scripted else ():
        yield from _traced(conversation)


def _nudged(asked: Exchange, exchange: Exchange, witness: Exchange) -> Finding:
    words = values.clip(exchange.link.results[0].text, 60)
    count = len(witness.link.follows.calls) if witness.link.follows else 0
    calls = {0: "no call", 1: "one call"}.get(count, f"{count} calls")
    message = (
        f"{show(asked.calls[0])} was followed only by {words!r}. That is not its result: "
        f"request {witness.number} says just the same after a reply with {calls}."
    )
    return UNANSWERED.found(message, exchange)


def _is_owed(asked: Exchange) -> bool:
    step = asked.place and asked.place.next
    return bool(step and step.user is None)


def _unanswered(asked: Exchange, exchange: Exchange, scripted: bool) -> Iterator[Finding]:
    answered = {id(result.call) for result in exchange.link.results}
    missing = [call for call in asked.calls if id(call) not in answered]
    if not missing or (scripted and not _is_owed(asked)) or exchange.has(facts.WrapUp):
        return
    moved_on = any(message.role == "user" for message in exchange.link.added)
    if asked.spoiled and not exchange.link.results and not (moved_on and scripted):
        return  # it threw the whole reply away and asked again
    # In a recording the app may have thrown the reply away, unless it answered a part of it.
    proven = scripted or any(result.echo and result.call.id for result in exchange.link.results)
    sure = proven and asked.delivered and not (asked.fault and asked.fault.effect == "odd_call")
    sure = sure and asked.reply is not None and asked.reply.finish != "length"
    check = DROPPED_BAD_CALL if all(call.flaw for call in missing) else UNANSWERED
    calls = ", ".join(map(show, missing[:3]))
    message = f"The reply to request {asked.number} called {calls}; this request has no result."
    yield check.found(message, exchange, sure=sure)


def _twice(exchange: Exchange, issued: Counter[str]) -> Iterator[Finding]:
    assert exchange.request is not None
    fresh = [m for m in exchange.link.added if m.role == "tool"]
    if len(fresh) <= len(exchange.link.results):
        return
    counts = Counter(m.call_id for m in exchange.request.messages if m.role == "tool")
    for call_id in dict.fromkeys(m.call_id for m in fresh):
        if call_id and counts[call_id] > issued[call_id] > 0:
            yield ANSWERED_TWICE.found(f"{call_id} has {counts[call_id]} results.", exchange)
    before = exchange.link.follows and exchange.link.follows.request
    if before and not any(m.call_id for m in fresh) and any(r.echo for r in exchange.link.results):
        earlier = sum(m.role == "tool" for m in before.messages)
        if counts.total() > earlier + len(exchange.link.results):
            message = f"{len(fresh)} results were added for {len(exchange.link.results)} call."
            yield ANSWERED_TWICE.found(message, exchange, sure=bool(issued[""]))


def _form(exchange: Exchange) -> Iterator[Finding]:
    for result in exchange.link.results:
        call = result.call
        if result.via == "unpaired":
            message = f"The result of {call.name} is there, but the call that it answers is not."
            yield UNPAIRED_RESULT.found(message, exchange)
        elif result.via != "message" and not call.flaw:
            where = "the system prompt" if result.via == "system" else "the text of a message"
            message = f"What follows {call.name} is only in {where}."
            settle = "To prove that the tool ran at all, watch it and give the call `runs: 1`."
            yield RESULT_IN_PROMPT.found(message, exchange, sure=False, settle=settle)
        elif not result.text.strip():
            yield EMPTY_RESULT.found(f"The result of {call.name} is empty.", exchange)
        elif result.text.lstrip('"').startswith(("<coroutine object ", "[object Promise]")):
            message = f"{call.name} was never awaited: its result is {values.clip(result.text)}."
            yield WRONG_RESULT.found(message, exchange)
    if len(exchange.link.results) > 1:
        wanted = [result.call.id for result in exchange.link.results]
        sent = [m.call_id for m in exchange.link.added if m.role == "tool"]
        if sent != wanted and sorted(sent) == sorted(wanted):
            yield RESULT_ORDER.found("The results are not in the order of the calls.", exchange)


def gives(expected: object, result: Result) -> bool:
    if any(values.says(expected, text) for text in (result.text, *result.other_readings)):
        return True
    return result.via in ("prose", "system") and (
        values.fits(expected, pairing.value_of(result)) or str(expected) in result.text
    )


def _never_ran(result: Result, evidence: Evidence) -> bool:
    """Then the spy's finding has the cause of a wrong result."""
    if result.call.name not in evidence.watched:
        return False
    cases = (case for case in cases_of(evidence)[0] if case.call is result.call)
    return any(case.sound and not case.runs and case.must_run != 0 for case in cases)


def _expected(asked: Exchange, exchange: Exchange, evidence: Evidence) -> Iterator[Finding]:
    if asked.place is None or not asked.place.expected:
        return
    pairs = list(zip(asked.calls, asked.place.expected, strict=False))
    for result in exchange.link.results:
        expected = next((value for call, value in pairs if call is result.call), UNSET)
        if expected is UNSET or gives(expected, result):
            continue
        sure = result.via in ("message", "unpaired")
        owner = next((c for c, value in pairs if value is not UNSET and gives(value, result)), None)
        if owner is not None:
            message = f"{show(result.call)} was answered with the result of {show(owner)}."
            yield SWAPPED_RESULT.found(message, exchange, sure=sure)
        elif not _never_ran(result, evidence):
            wanted, got = values.clip(values.dumps(expected), 200), values.clip(result.text, 200)
            message = f"{show(result.call)} has another result than the scenario's `returns`."
            yield WRONG_RESULT.found(f"{message}\n- {wanted}\n+ {got}", exchange, sure=sure)


def _traced(conversation: Conversation) -> Iterator[Finding]:
    """Follow the markers in generated arguments to the results that quote them."""
    owners: dict[str, Result] = {}
    for exchange in conversation.exchanges:
        if exchange.link.repeats or exchange.refused:
            continue
        strays = []
        for result in exchange.link.results:
            own = samples.markers(result.call.arguments)
            if own and result.via == "message" and not result.call.flaw:
                owners.update(dict.fromkeys(own, result))
                if (quoted := samples.markers(result.text)) and not quoted & own:
                    strays.append((result, quoted))
        quotes = {
            id(result): [owners[marker] for marker in sorted(quoted & owners.keys())]
            for result, quoted in strays
        }
        for result, _ in strays:
            if other := _swapped_with(result, quotes):
                message = f"{show(result.call)} was answered with the result of {show(other.call)}."
                yield SWAPPED_RESULT.found(message, exchange)


def _swapped_with(result: Result, quotes: dict[int, list[Result]]) -> Result | None:
    """A tool with state may well quote another call. Proof is a copy, or a ring in one round."""
    for other in quotes[id(result)]:
        copied = other.text == result.text and other.call.name == result.call.name
        ring = other
        for _ in quotes:
            if ring is not result and quotes.get(id(ring)):
                ring = quotes[id(ring)][0]
        if copied or ring is result:
            return other
    return None
