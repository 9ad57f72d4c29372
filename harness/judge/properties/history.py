"""Each request holds the conversation so far: once, unchanged, and nobody else's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tooldrill.harness.judge.calls import FollowedCall, show
from tooldrill.harness.judge.checks import chain
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.judge.tool_values import lines_sent
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.faults.failures import CONTEXT_OVERFLOW
from tooldrill.mockserver.model import Message, Request
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Conversation, Exchange, Result

from .failures import has_fragment

# A turn within both of these is too short to need trimming.
_SHORT_CALLS = 4
_SHORT_CHARS = 4000
_NEW_BUFFER = "Begin each reply with an empty text, as when you collect the pieces of a stream."


def _steps(evidence: Evidence) -> Iterator[tuple[Exchange, Exchange, Request, Request]]:
    """Yield each reply and the next request, where that request should hold the history."""
    overflowed = {e.conversation for e in evidence.exchanges if e.error and _is_overflow(e)}
    for asked, exchange in evidence.follow_ups:
        before, now = asked.request, exchange.request
        if before is None or now is None or not now.history_known:
            continue
        ended_early = asked.calls and exchange.has(facts.NextTurn)  # it may forget such a turn
        if ended_early or exchange.conversation in overflowed or evidence.only_safety(asked):
            continue
        other_agent = now.tools and before.tools and now.tools.keys().isdisjoint(before.tools)
        if not (other_agent and exchange.link.basis == "guess"):
            yield asked, exchange, before, now


def _is_overflow(exchange: Exchange) -> bool:
    chosen = exchange.fault is not None and exchange.fault.name == CONTEXT_OVERFLOW.name
    return chosen or any(each.rule.name == "context_length" for each in exchange.violations)


def calls_are_echoed(evidence: Evidence) -> Iterator[Finding]:
    for asked, exchange, before, now in _steps(evidence):
        for each in evidence.calls_of(asked) if not asked.may_be_retried else ():
            echo = each.result and each.result.echo
            if not (echo and each.echo_differs and each.answered is exchange) or now.form.in_text:
                continue
            if has_fragment(echo.arguments, each.call.arguments, asked):
                continue
            echoed = values.read(echo.arguments or "{}")
            garbled = echo.name != each.call.name or not (isinstance(echoed, dict) and echoed)
            if evidence.control and not (garbled or evidence.habits(each.call.name).echoed):
                continue  # it masks or completes the arguments on purpose
            message = f"A call is not in the history as it was sent.\n- {each}\n+ {show(echo)}"
            proof = _proof_of_change(each, evidence, garbled) if before.stream else None
            yield evidence.finding(
                chain.CALL_ALTERED, message, exchange, evidence.on_the_wire(proof)
            )


def _proof_of_change(each: FollowedCall, evidence: Evidence, garbled: bool) -> Proof | None:
    """Prove that a change was a slip. An app may edit arguments, but not because of a stream."""
    fault, several = each.asked.fault, len(each.asked.calls) > 1
    if evidence.habits(each.call.name).echoed and (several or (fault and fault.group == "stream")):
        change = f"the fault `{fault.name}`" if fault else "several calls in one stream"
        return Proof(
            "contrast", f"The app echoed one plain call as it was. With {change} it did not."
        )
    if garbled and len(each.call.arguments) < _SHORT_CHARS:
        return Proof("witness", "The line with - is what the model sent, and + what came back.")
    if evidence.control is None and fault and fault.group == "stream":
        return Proof("expectation", f"The scenario's `{fault.name}` changes no call.")
    return None


def results_are_kept(evidence: Evidence) -> Iterator[Finding]:
    for asked, exchange, before, now in _steps(evidence):
        if len(now.messages) == len(before.messages) + len(exchange.link.added):
            continue
        if evidence.is_summarised(asked.link.follows or asked):
            continue
        gone = Counter(m.call_id or m.text for m in before.messages if m.role == "tool")
        gone -= Counter(m.call_id or m.text for m in now.messages if m.role == "tool")
        words = "\n".join(m.text for m in now.messages if m.role != "tool")
        lost = [
            m
            for m in before.messages
            if m.role == "tool" and gone[m.call_id or m.text] and not _is_in(m.text, words)
        ]
        newest = (r for r in asked.link.results if asked.calls and not r.call.flaw)
        # Without ids, it may be an older result with the same text that has gone.
        added = set(map(id, exchange.link.added))
        kept = [m for m in now.messages if m.role == "tool" and id(m) not in added]
        missing = (r for r in newest if not any(_is_result(m, r) for m in kept))
        latest = next((r for r in missing if any(_is_result(m, r) for m in lost)), None)
        if latest and (proof := _proof_of_loss(latest, asked, exchange, evidence)):
            message = f"The result of {show(latest.call)} is missing one round later."
            yield evidence.finding(chain.HISTORY_LOST, message, exchange, proof, topic="results")
        elif not (asked.calls or asked.may_be_retried or _has(now, "assistant")):
            message = "The earlier questions and answers are not sent."
            yield chain.HISTORY_LOST.found(message, exchange, topic="earlier turns")
        elif history.last_user_text(before.messages) and not _has(now, "user"):
            message = "The user's question has left the history."
            yield chain.HISTORY_LOST.found(message, exchange, topic="question")
        elif lost:
            message = "Older results have left the history."
            yield chain.HISTORY_LOST.found(message, exchange, topic="results")
    for fact, at in evidence.all_facts():
        if isinstance(fact, facts.Forgot) and not evidence.is_summarised(evidence.exchanges[0], at):
            yield chain.HISTORY_LOST.found(fact.message, at, topic="earlier turns")


def _is_result(message: Message, result: Result) -> bool:
    sent_as = result.echo.id if result.echo else result.call.id
    return message.text == result.text and message.call_id in ("", sent_as)


def _is_in(result: str, words: str) -> bool:
    """Whether a result has only moved, as into the system prompt."""
    markers = samples.markers(result)
    moved = result in words or all(lines_sent(values.read(result), words) or [False])
    return bool(markers & samples.markers(words)) or moved


def _has(request: Request, role: str) -> bool:
    return any(message.role == role for message in request.messages)


def _proof_of_loss(
    lost: Result, asked: Exchange, exchange: Exchange, evidence: Evidence
) -> Proof | None:
    before, now = asked.request, exchange.request
    assert before and now
    results = [m.text for m in before.messages if m.role == "tool"]
    calls = len(results) + len(exchange.link.results)
    if calls > _SHORT_CALLS or sum(map(len, results)) > _SHORT_CHARS or evidence.source != "script":
        return None
    if asked.has(facts.NextTurn) or asked.link.follows is None or not asked.link.follows.calls:
        return None
    if before.tools.keys() != now.tools.keys():
        return None  # another agent, or a summing-up, may be given less
    new = [m for m in exchange.link.added if m.role != "tool" and not m.calls]
    if new and not samples.markers(lost.text):
        return None  # with no marker to look for, the new words may stand in for it
    return Proof(
        "witness",
        f"Request {asked.number} has that result, and request {exchange.number} has "
        f"nothing of it, though the turn has had only {calls} calls.",
    )


def text_is_kept(evidence: Evidence) -> Iterator[Finding]:
    for asked, exchange, before, now in _steps(evidence):
        added, said = exchange.link.added, (asked.reply and asked.reply.text or "").strip()
        in_messages = any(result.via == "message" for result in exchange.link.results)
        if asked.may_be_retried or now.form.in_text:
            continue
        if said and not any(said in message.text for message in added):
            appends = len(now.messages) == len(before.messages) + len(added)
            if in_messages:
                message = f"The history lacks {values.clip(said, 60)!r}, which came with a call."
                yield chain.TEXT_DROPPED.found(message, exchange)
            elif appends and now.tools and not asked.calls and {m.role for m in added} == {"user"}:
                message = f"The model answered {values.clip(said, 60)!r}. The next turn lacks that."
                yield chain.TEXT_DROPPED.found(message, exchange, topic="answer")
        key = asked.fault.echo if asked.fault and in_messages else ""
        if key and f'"{key}"'.encode() not in exchange.raw:
            yield chain.TEXT_DROPPED.found(
                f"The call's `{key}` is not echoed.", exchange, topic=key
            )


def nothing_is_stored_twice(evidence: Evidence) -> Iterator[Finding]:
    for asked, exchange, before, now in _steps(evidence):
        added = exchange.link.added
        questions = [m.text for m in added if m.role == "user" and m.text]
        after_a_round = any(result.via == "message" for result in exchange.link.results)
        spoken = sum(m.role == "assistant" for m in added)
        repeated = _repeated(now, evidence) if spoken > 1 else ""
        if repeated:
            message = "The history holds the same message from the model twice."
            proof = Proof(
                "witness", f"The model sent {repeated} once, and this request has it twice."
            )
            yield evidence.finding(chain.REPEATED, message, exchange, evidence.on_the_wire(proof))
        elif spoken == 1 and not now.form.in_text and (old := _carried_over(asked, exchange)):
            message = f"The model said {old!r} earlier. The history has it in this reply too."
            yield chain.REPEATED.found(message, exchange, hint=_NEW_BUFFER, topic="text")
        elif after_a_round and not now.form.in_text and _last_question(before) in questions:
            message = f"{values.clip(_last_question(before), 60)!r} is in the history once more."
            yield chain.USER_REPEATED.found(message, exchange)
        elif not asked.calls and spoken <= 1 and len(set(questions)) < len(questions):
            message = f"{values.clip(questions[-1], 60)!r} was added to the history twice."
            yield chain.USER_REPEATED.found(message, exchange, topic="next turn")


def _carried_over(asked: Exchange, exchange: Exchange) -> str:
    """Return the text of the reply before `asked`, if the app has put it in that of `asked` too."""
    earlier = asked.link.follows
    old = (earlier.reply.text or "").strip() if earlier and earlier.reply else ""
    if not (old and asked.calls and asked.reply and exchange.request):
        return ""
    if old in (asked.reply.text or ""):
        return ""
    holders = [m for m in exchange.request.messages if m.role == "assistant" and old in m.text]
    is_in_both = len(holders) > 1 and any(holders[-1] is m for m in exchange.link.added)
    return values.clip(old, 60) if is_in_both else ""


def _repeated(request: Request, evidence: Evidence) -> str:
    """Find an id or a marker that the model sent once, and that the history has twice."""
    sent: Counter[str] = Counter()
    for exchange in evidence.exchanges:
        text = exchange.reply and exchange.reply.text
        sent.update([*(call.id for call in exchange.calls), *samples.markers(text or "")])
    kept: Counter[str] = Counter()
    for message in (m for m in request.messages if m.role == "assistant"):
        kept.update({*(call.id for call in message.calls), *samples.markers(message.text)})
    return next((key for key, times in kept.items() if key and times > sent[key] == 1), "")


def _last_question(request: Request) -> str:
    """Return the user's last message. One straight after a result is the app's own nudge."""
    roles = ["", *(message.role for message in request.messages)]
    pairs = zip(roles, request.messages, strict=False)
    asked = [m.text for after, m in pairs if m.role == "user" and after != "tool"]
    return asked[-1] if asked else ""


def instructions_are_kept(evidence: Evidence) -> Iterator[Finding]:
    for conversation in evidence.conversations:
        yield from _lost_instructions(conversation)


def _lost_instructions(conversation: Conversation) -> Iterator[Finding]:
    """Compare requests that offer the same tools. Any other agent has its own instructions."""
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
            lost.setdefault(what, chain.INSTRUCTIONS_LOST.found(message, exchange, topic=what))
    yield from lost.values()


def _lacks_system_prompt(first: Request, now: Request) -> bool:
    """Whether the system prompt is gone, and not just reworded, replaced or moved."""
    before, kept = (
        [m.text for m in request.messages if m.role == "system" and m.text.strip()]
        for request in (first, now)
    )
    if len(kept) >= len(before):
        return False
    words = set(before[0].split())
    reworded = any(2 * len(words.intersection(text.split())) >= len(words) for text in kept)
    return not reworded and not any(before[0].strip() in m.text for m in now.messages)


def users_are_kept_apart(evidence: Evidence) -> Iterator[Finding]:
    alike = "".join(f.message for f, _ in evidence.facts if isinstance(f, facts.UsersAlike))
    for fact, at in evidence.all_facts():
        if isinstance(fact, facts.OtherUsers):
            proof = Proof("witness", "Those words or ids were sent only for the other user.")
            yield chain.MIXED_HISTORY.found(
                fact.message, at, None if alike else proof, settle=alike
            )
    if evidence.source != "script" or evidence.control:
        return  # in an audit each conversation is the same user's
    homes = {c.id: e.conversation for e in evidence.exchanges for c in e.calls if c.id}
    for asked, exchange, _, _ in _steps(evidence):
        for message in exchange.link.added:
            home, own = homes.get(message.call_id), exchange.conversation
            if home and own and home.number != own.number:
                text = f"It holds the result of a call from conversation {home.number}."
                proof = Proof("witness", f"{message.call_id} was sent only in that conversation.")
                yield chain.MIXED_HISTORY.found(text, exchange, None if asked.fault else proof)
                break
