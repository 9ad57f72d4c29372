"""Were the tools still offered, the calls echoed and the history kept?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Check, Finding
from tooldrill.harness.judge.quoting import show
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Conversation, Exchange, Result

from . import recover

NOT_OFFERED = Check(
    "chain.tool_not_offered",
    "error",
    "The model could not make its next call, because the request did not allow it.",
    "Send the same tools with every request of the loop, not only the first: the model often "
    "needs one result to make the next call. If the tool has another name, fix the scenario. "
    "If the request is another agent's, give it a script in `others`.",
)
CALL_ALTERED = Check(
    "chain.call_altered",
    "error",
    "A call came back in the history with another name or other arguments.",
    "Echo calls as they came. In a stream, join the fragments of each `index`, all of them, in "
    "order.",
)
HISTORY_LOST = Check(
    "chain.history_lost",
    "error",
    "A result or the user's question has gone from the history.",
    "Append to one list of messages for the whole turn. When trimming, drop whole rounds, oldest "
    "first, and keep the question and the last two rounds.",
)
INSTRUCTIONS_LOST = Check(
    "chain.instructions_lost",
    "warning",
    "A later round lacks the system prompt or the response format that the first request had.",
    "Build every request of the loop in one place, and keep the system prompt when trimming. "
    "`previous_response_id` does not carry `instructions` over. If the app means to leave it out, "
    "allow this check.",
)
TEXT_DROPPED = Check(
    "chain.text_dropped",
    "warning",
    "Text that came with a call, or an answer, was left out of the history.",
    "Append the assistant message whole, with its content and its calls.",
)
USER_REPEATED = Check(
    "chain.user_repeated",
    "warning",
    "The user's message was added again after a tool round.",
    "Append the user's message once, before the loop.",
)
MIXED_HISTORY = Check(
    "chain.mixed_history",
    "error",
    "One request holds calls from two conversations.",
    "Give each conversation a list of messages of its own; do not share an agent's memory.",
)
USER_TURN = Check(
    "chain.user_turn_missing",
    "error",
    "A request does not carry the user's turn that the scenario has next.",
    "Add what the user typed to the history as a `user` message, or correct the `user` step.",
)
SCRIPT_ENDED = Check(
    "chain.script_ended",
    "error",
    "The app went on after the scenario's last step.",
    "Add the steps that the app needs, or `otherwise: TEXT` to answer requests on the side, such "
    "as for a title or a summary. Another agent gets a script in `others`.",
    "scenario",
)
NO_SCENARIO = Check(
    "chain.no_scenario",
    "error",
    "No scenario has the prompt that the app sent, or a `when` that fits the request.",
    "Set `prompt` in a scenario to what the user says, or to a part of it, or correct `when`.",
    "scenario",
)
BAD_REFERENCE = Check(
    "chain.bad_reference",
    "error",
    "A `${…}` reference finds nothing in the result that the app sent.",
    "If the tool should have returned that value, fix the tool; otherwise fix the reference.",
    "scenario",
)
NO_REQUEST = Check(
    "chain.no_request",
    "error",
    "The app never asked the model.",
    "Let the app take its base URL from OPENAI_BASE_URL. A client built at import needs "
    "`tooldrill_env = session` in pytest's configuration; a subprocess with an environment of its "
    "own needs `drill.env`. For a variable of the app's own, give --base-url-variable NAME, and "
    "for a fixed URL, --intercept HOST.",
    "setup",
)
STEP_NOT_REACHED = Check(
    "chain.step_not_reached",
    "error",
    "The app ended before the scenario did.",
    "Loop until a reply has no calls. If the app's own cap ended it, raise the cap or shorten the "
    "scenario. If separate conversations share the steps, as in a pipeline, add `sequence: true`.",
)
LOW_CAP = Check(
    "chain.low_cap",
    "error",
    "The app allows fewer than two rounds of calls.",
    "Put the request in a loop: the model often needs one result to make the next call.",
)
NEVER_PLAYED = Check(
    "chain.scenario_not_played",
    "warning",
    "Of several scenarios, one was never played.",
    "Have the app ask what its `prompt` or `when` says. If it need not, leave it out, or give it "
    "`optional: true`.",
    "scenario",
)
OTHER_NEVER_PLAYED = Check(
    "chain.script_not_played",
    "error",
    "A script in `others` took no request.",
    "If the app did send that request, correct `when`. If it need not send it, add "
    "`optional: true`.",
    "scenario",
)
NOT_AS_EXPECTED = Check(
    "chain.not_as_expected",
    "error",
    "A request does not fit the `expect` of its step.",
    "Send what the step expects with that request, or correct `expect`.",
)
STEP_FAILED = Check(
    "chain.step_failed",
    "error",
    "A step that is a function raised, or gave no step.",
    'It gets the body of the request, and must return a step such as {"say": "Hello"}.',
    "scenario",
)
UNWANTED = Check(
    "chain.unexpected_request",
    "error",
    "The app asked the model after drill.expect_no_requests().",
    "Answer this case without the model, or play a scenario for it.",
)

_BY_FACT: dict[type[Fact], Check] = {
    facts.UserTurn: USER_TURN,
    facts.ScriptEnded: SCRIPT_ENDED,
    facts.NoScenario: NO_SCENARIO,
    facts.BadReference: BAD_REFERENCE,
}


def judge(evidence: Evidence) -> Iterator[Finding]:
    for fact, exchange in evidence.all_facts():
        if isinstance(fact, facts.NotOffered):
            if not (evidence.generated and exchange and _is_apps_choice(exchange, evidence)):
                yield NOT_OFFERED.found(fact.message, exchange)
        elif isinstance(fact, facts.OneRound):
            settle = "If that tool carries the answer, choose others, and give --answer-tool."
            yield LOW_CAP.found(fact.message, sure=fact.with_every_tool, settle=settle)
        elif isinstance(fact, facts.OtherUsers):
            alike = [f.message for f, _ in evidence.facts if isinstance(f, facts.UsersAlike)]
            yield MIXED_HISTORY.found(fact.message, exchange, sure=not alike, settle="".join(alike))
        elif isinstance(fact, facts.Forgot):
            yield HISTORY_LOST.found(fact.message, exchange, sure=False)
    yield from evidence.findings_for(_BY_FACT)


def _is_apps_choice(exchange: Exchange, evidence: Evidence) -> bool:
    """A script of ours cannot know when the app means to wrap up, or to change its tools."""
    if exchange.request is None or exchange.conversation is None:
        return False
    still_offers = bool(exchange.request.tools) and exchange.request.choice != "none"
    after_fault = any(e.spoiled for e in exchange.conversation.exchanges)
    later = (e.request for e in evidence.exchanges if e.number > exchange.number and e.request)
    was_aside = exchange.link.basis == "guess" and any(request.invites_calls for request in later)
    return still_offers or after_fault or was_aside or exchange.conversation.rounds >= 2


def kept_history(evidence: Evidence) -> Iterator[Finding]:
    scripted = evidence.source == "script"
    homes = {
        call.id: e.conversation.number
        for e in evidence.exchanges
        if e.conversation
        for call in e.calls
        if call.id
    }
    for asked, exchange in evidence.sequels():
        before, now = asked.request, exchange.request
        if before is None or now is None or not now.history_known:
            continue
        for result in exchange.link.results if not asked.spoiled and not now.form.in_text else ():
            yield from _echo(result, asked, exchange)
        if evidence.generated and recover.begins_again(asked, exchange):
            continue
        if (
            exchange.link.basis == "guess"
            and now.tools
            and now.tools.keys().isdisjoint(before.tools)
        ):
            continue  # another agent, which owes nothing to that history
        if len(now.messages) != len(before.messages) + len(exchange.link.added):
            sure = scripted and not evidence.asked_aside(asked, exchange)
            yield from _lost(asked, exchange, before, now, sure)
        else:
            yield from _answer_kept(asked, exchange, now)
        yield from _wording(asked, exchange, before, now)
        for message in exchange.link.added if scripted else ():
            home = homes.get(message.call_id)
            if home and exchange.conversation and home != exchange.conversation.number:
                text = f"It holds the result of a call from conversation {home}."
                yield MIXED_HISTORY.found(text, exchange, sure=asked.fault is None)
                break
    for conversation in evidence.conversations:
        yield from _instructions(conversation)


def _instructions(conversation: Conversation) -> Iterator[Finding]:
    """Other tools mean another agent or a summing-up, which have instructions of their own."""
    firsts: dict[frozenset[str], tuple[int, Request]] = {}  # by the tools that they offer
    firsts_of_turn: dict[frozenset[str], tuple[int, Request]] = {}
    lost: dict[str, Finding] = {}
    for exchange in conversation.exchanges:
        if (now := exchange.request) is None or exchange.refused:
            continue
        if exchange.link.follows and not exchange.link.follows.calls:
            firsts_of_turn.clear()  # each question may ask for a format of its own
        tools, losses = frozenset(now.tools), {}
        number, first = firsts.setdefault(tools, (exchange.number, now))
        if now.history_known and _lacks_system_prompt(first, now):
            losses["system prompt"] = number
        number, first = firsts_of_turn.setdefault(tools, (exchange.number, now))
        if first.output_schema is not None and now.output_schema is None:
            losses["response format"] = number
        for what, number in losses.items():
            message = f"The {what} of request {number} is missing from this one."
            lost.setdefault(what, INSTRUCTIONS_LOST.found(message, exchange))
    yield from lost.values()


def _lacks_system_prompt(first: Request, now: Request) -> bool:
    """It may be reworded, replaced, or moved into another message."""
    before, kept = (
        [m.text for m in request.messages if m.role == "system" and m.text.strip()]
        for request in (first, now)
    )
    if len(kept) >= len(before):
        return False
    words = set(before[0].split())
    reworded = any(2 * len(words.intersection(text.split())) >= len(words) for text in kept)
    return not reworded and not any(before[0].strip() in m.text for m in now.messages)


def is_altered(result: Result) -> bool:
    """Whether the history has the call with another name or other values than were sent."""
    call, echo = result.call, result.echo
    if echo is None or (echo.name, echo.arguments) == (call.name, call.arguments):
        return False
    sent, echoed = values.read(call.arguments or "{}"), values.read(echo.arguments or "{}")
    if isinstance(sent, dict) and isinstance(echoed, dict):
        same = all(values.fits(sent[key], echoed[key]) for key in sent if key in echoed)
        same = same and (bool(echoed) or not sent)
    else:
        same = sent == echoed
    return echo.name != call.name or not same


def _echo(result: Result, asked: Exchange, exchange: Exchange) -> Iterator[Finding]:
    if not (result.echo and is_altered(result)):
        return
    change = f"\n- {show(result.call)}\n+ {show(result.echo)}"
    if recover.has_fragment(result.echo.arguments, result.call.arguments, asked):
        message = f"A call in the history begins with a part of the attempt that broke off.{change}"
        yield recover.FRAGMENTS_KEPT.found(message, exchange)
        return
    # Apps also mask or complete arguments on purpose, so only a stream's echo is proof.
    sure = asked.request is not None and asked.request.stream
    message = f"A call is not in the history as it was sent.{change}"
    yield CALL_ALTERED.found(message, exchange, sure=sure)


def _lost(
    asked: Exchange, exchange: Exchange, before: Request, now: Request, sure: bool
) -> Iterator[Finding]:
    gone = Counter(m.call_id or m.text for m in before.messages if m.role == "tool")
    gone -= Counter(m.call_id or m.text for m in now.messages if m.role == "tool")
    words = "\n".join(m.text for m in exchange.link.added if m.role != "tool" and not m.calls)
    # A new user turn, or a summary in its place, may stand in for what has gone.
    replaced = any(
        m.role != "tool" and m.role != "system" and not m.calls for m in exchange.link.added
    )
    replaced = replaced or sum(m.role == "system" for m in now.messages) > sum(
        m.role == "system" for m in before.messages
    )
    for result in asked.link.results:
        key = result.echo.id if result.echo and result.echo.id else result.call.id or result.text
        if gone.pop(key, 0) and not result.call.flaw and result.text not in words:
            message = f"The result of {show(result.call)} was in request {asked.number}, "
            message += f"and is missing {'one round later' if asked.calls else 'in the next turn'}."
            yield HISTORY_LOST.found(message, exchange, sure=sure and not replaced)
            return
    if not (asked.calls or asked.spoiled or any(m.role == "assistant" for m in now.messages)):
        message = "The earlier questions and answers are not sent."
    elif history.last_user_text(before.messages) and not history.last_user_text(now.messages):
        message = "The user's question has left the history."
    elif gone:
        message = "Older results have left the history."
    else:
        return
    yield HISTORY_LOST.found(message, exchange, sure=False)


def _answer_kept(asked: Exchange, exchange: Exchange, now: Request) -> Iterator[Finding]:
    roles = {message.role for message in exchange.link.added}
    said = asked.reply and asked.reply.text
    if said and not (asked.calls or asked.spoiled) and now.tools and roles == {"user"}:
        if not any(said.strip() in message.text for message in exchange.link.added):
            message = f"The model answered {values.clip(said, 60)!r}; the next turn lacks that."
            yield TEXT_DROPPED.found(message, exchange)


def _wording(
    asked: Exchange, exchange: Exchange, before: Request, now: Request
) -> Iterator[Finding]:
    if not any(result.via == "message" for result in exchange.link.results) or now.form.in_text:
        return
    said = (asked.reply and asked.reply.text or "").strip()
    if said and not asked.spoiled and not any(said in m.text for m in exchange.link.added):
        message = f"The model said {values.clip(said, 60)!r} with its call; the history does not."
        yield TEXT_DROPPED.found(message, exchange)
    if asked.fault and (key := asked.fault.echo) and f'"{key}"'.encode() not in exchange.raw:
        yield TEXT_DROPPED.found(f"The call's `{key}` is not echoed.", exchange)
    added = [m.text for m in exchange.link.added if m.role == "user" and m.text]
    if added and (question := _last_question(before)) in added:
        message = f"{values.clip(question, 60)!r} is in the history once more."
        yield USER_REPEATED.found(message, exchange)


def _last_question(request: Request) -> str:
    """Words that come straight after a result are the app's own, such as "Go on"."""
    roles = ["", *(message.role for message in request.messages)]
    pairs = zip(roles, request.messages, strict=False)
    asked = [m.text for after, m in pairs if m.role == "user" and after != "tool"]
    return asked[-1] if asked else ""
