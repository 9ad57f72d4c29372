"""Every guess about what a request is. Each says what it assumes."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from tooldrill.mockserver.model import Call, Message, Request, Tool
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.heuristics import heuristic
from tooldrill.mockserver.transcript import Conversation, Exchange, Result

from . import history

# Agents that always force a call take their answer through a tool with one of these names.
_FINAL = re.compile(r"(submit_)?final_?answer|final_result(_\w+)?", re.IGNORECASE)
_INSTRUCTS = re.compile(r"(?i)\b(form(at)?|one of|tools|respond|reply|begin)\b|Thought:\s*\Z")
_WORD = re.compile(r"\w+")
_KEPT = 0.7  # of a template's words: a placeholder such as "nothing yet" goes

# How a user's message starts in any follow-up, and a hash of the one history that is none.
MatchKey = tuple[str, int | None]


@heuristic(
    "A request with no tools is a ReAct agent's if it stops at `Observation`, or if an early "
    "message teaches the format: a system message with `Action:` and `Action Input:`, or a user's "
    "that also says how to end and words it as an instruction."
)
def speaks_react(request: Request) -> bool:
    if any("Observation" in word for word in request.stops):
        return True
    return any(map(_teaches_react, request.messages[:3]))


def _teaches_react(message: Message) -> bool:
    text = message.text
    if "Action Input:" not in text or "Action:" not in text:
        return False
    if message.role == "user":  # who may also quote an agent's log, to ask about it
        return bool(("Answer:" in text or "Observation" in text) and _INSTRUCTS.search(text))
    return message.role == "system"


@heuristic("A tool named `final_answer` or `final_result` carries the answer.")
def final_tool(request: Request) -> Tool | None:
    for name, tool in request.tools.items():
        if _FINAL.fullmatch(name) and request.chosen in ("", name):
            return tool
    return None


@heuristic("A request with the same history as one that got no usable reply is its retry.")
def retry_of(recent: Iterable[Conversation], fingerprint: int) -> Conversation | None:
    for conversation in recent:
        head = conversation.exchanges[-1]
        if head.link.fingerprint == fingerprint and head.may_be_retried:
            return conversation
    return None


@heuristic(
    "A request with no id or echo of ours goes on from the only waiting conversation whose "
    "messages it begins with. Under `serve` it must also quote the call, or end with data."
)
def only_follow_up(
    recent: Iterable[Conversation], request: Request, fingerprint: int, *, many_users: bool
) -> Conversation | None:
    fitting = [
        c
        for c in recent
        if _goes_on_from(c.exchanges[-1], request, many_users)
        and not (_starts_over(c, fingerprint) or _was_wrong_before(c, request))
    ]
    return fitting[0] if len(fitting) == 1 else None


def match_key(head: Exchange) -> MatchKey:
    """Return what `matching` needs to know of a waiting conversation."""
    if head.request is None or head.place is None:
        return "", None
    messages, step = head.request.messages, head.place.next
    if step and step.user is not None and not head.calls:
        return step.user.strip(), None
    own = None if head.may_be_retried else _with_prompts(messages, head.link.fingerprint)
    return history.last_user_text(messages).strip(), own


def matching(
    waiting: Iterable[tuple[Conversation, MatchKey]], request: Request, fingerprint: int
) -> list[Conversation]:
    """Narrow down what `only_follow_up` looks at. Among many users it would take most time."""
    now = request.messages
    if not request.tools or (now and now[-1].role == "tool"):
        return [conversation for conversation, _ in waiting]
    said = sorted([m.text.strip() for m in now if m.role == "user"]) or [""]
    own, last = _with_prompts(now, fingerprint), len(said) - 1
    return [
        conversation
        for conversation, (words, theirs) in waiting
        if theirs != own and said[bisect_left(said, words, 0, last)].startswith(words)
    ]


def _with_prompts(messages: Sequence[Message], fingerprint: int) -> int:
    return hash((fingerprint, *[m.text for m in messages if m.role == "system"]))


def _goes_on_from(head: Exchange, request: Request, many_users: bool) -> bool:
    """Whether a request that echoes nothing of ours is the follow-up to `head`."""
    if head.request is None or head.place is None:
        return False
    before, now = head.request.messages, request.messages
    asked, step = history.last_user_text(before).strip(), head.place.next
    if step and step.user is not None and not head.calls:
        return history.last_user_text(now).strip() == step.user.strip() != asked
    fresh = history.added(before, now)
    if head.request.tools and not request.tools:
        return not head.may_be_retried and _sums_up(head, fresh, now)
    more = _added_at_the_end(before, now)
    if head.may_be_retried:  # a retry may also have a shorter history, as after an overflow
        shorter = len(now) <= len(before) and history.last_user_text(now).strip() == asked
        return shorter or more is not None or _reports_in_the_question(head, now)
    if not head.calls:
        return False
    if now and now[-1].role == "tool":
        # An id of ours that placed nothing is from an earlier run.
        return not any(request.form.is_our_id(m.call_id) for m in fresh if m.role == "tool")
    if more is None:
        return _reports_in_the_question(head, now)
    if many_users:  # then it may as well be the saved chat of another user who began alike
        return _quotes_a_call(head, request) or any(_holds_data(m.text) for m in more[-1:])
    return _quotes_a_call(head, request) or bool(more)


def _added_at_the_end(before: Sequence[Message], now: Sequence[Message]) -> list[Message] | None:
    """Return what follows the earlier messages, or None if the request does not begin so."""
    old = [(m.role, m.text) for m in before if m.role != "system"]
    positions = [at for at, m in enumerate(now) if m.role != "system"][: len(old)]
    if [(now[at].role, now[at].text) for at in positions] != old:
        return None
    # A reminder that ends every request is nothing new.
    return list(now[positions[-1] + 1 :] if positions else now) if len(now) > len(before) else []


def _quotes_a_call(head: Exchange, request: Request) -> bool:
    """Whether the request names a call's tool, or one of its values, more often than before."""
    assert head.request is not None
    words = [call.name for call in head.calls]
    for call in head.calls:
        given = values.as_dict(values.read(call.arguments)).values()
        words += [value for value in given if isinstance(value, str) and value.strip()]
    return any(_mentions(request, word) > _mentions(head.request, word) for word in words)


def _sums_up(head: Exchange, fresh: list[Message], now: Sequence[Message]) -> bool:
    """Whether a request with no tools has the call's result. A title quotes only the question."""
    assert head.request is not None and head.place is not None
    if results := [m for m in fresh if m.role == "tool"]:
        return bool(head.calls) and not any(head.request.form.is_our_id(m.call_id) for m in results)
    asked = history.last_user_text(head.request.messages).strip()
    if not (head.calls and fresh and any(asked in m.text for m in now)):
        return False
    words = "\n".join(m.text for m in fresh)
    named = any(call.name in words for call in head.calls)
    return head.place.scenario.otherwise is None or _holds_data(words) or named


def _reports_in_the_question(head: Exchange, now: Sequence[Message]) -> bool:
    """Whether the user's last message has grown by words about a call, such as its error."""
    asked = history.last_user_text(head.request.messages if head.request else [])
    _, kept, more = history.last_user_text(now).partition(asked) if asked else ("", "", "")
    about_it = not head.calls or any(call.name in more for call in head.calls)
    return bool(kept and more.strip()) and about_it


def _was_wrong_before(conversation: Conversation, request: Request) -> bool:
    """Whether a request of the same shape has already proved to be no follow-up."""

    def look(each: Request) -> object:
        return list(each.tools), [message.role for message in each.messages]

    mislinked = (e.link.refutes.request for e in conversation.exchanges if e.link.refutes)
    return any(other and look(other) == look(request) for other in mislinked)


@heuristic(
    "A request that offers the same tools as a waiting conversation's opening, keeps most of its "
    "words and differs in more than numbers is that prompt, written anew. It must also name the "
    "call, unless an audit has seen no `tool` message from that agent."
)
def same_template(
    waiting: Iterable[Conversation], request: Request, *, expected: bool
) -> Conversation | None:
    if request.chosen or any(m.role == "tool" for m in request.messages):
        return None
    if not (expected or any(_mentions(request, name) for name in request.tools)):
        return None  # which spares most openings the rest
    fitting = [c for c in waiting if _is_rewritten(c, request, expected)]
    return fitting[0] if len(fitting) == 1 else None


def _is_rewritten(conversation: Conversation, request: Request, expected: bool) -> bool:
    head = conversation.exchanges[-1]
    if head.request is None or head.place is None or not (head.calls or head.may_be_retried):
        return False
    first = conversation.exchanges[0].request or head.request
    if request.tools.keys() != first.tools.keys() or _was_wrong_before(conversation, request):
        return False
    named = (_mentions(request, c.name) > _mentions(head.request, c.name) for c in head.calls)
    if not (expected or any(named)):
        return False
    pairs = [(_wording(first, role), _wording(request, role)) for role in ("system", "user")]
    return any(old != new for old, new in pairs) and all(_keeps(old, new) for old, new in pairs)


def _wording(request: Request, role: str) -> str:
    return history.without_numbers("\n".join(m.text for m in request.messages if m.role == role))


def _keeps(old: str, new: str) -> bool:
    words = set(_WORD.findall(old))
    return len(words.intersection(_WORD.findall(new))) >= _KEPT * len(words)


def _mentions(request: Request, word: str) -> int:
    texts = [message.text for message in request.messages if word in message.text]
    return (
        len(re.findall(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", "\n".join(texts)))
        if texts
        else 0
    )


def _starts_over(conversation: Conversation, fingerprint: int) -> bool:
    first, head = conversation.exchanges[0], conversation.exchanges[-1]
    return first.link.fingerprint == fingerprint and bool(head.link.results) and not head.delivered


@heuristic(
    "Of several conversations that got the same reply, an echo belongs to the one "
    "that asked the same."
)
def likeliest_speaker(
    waiting: Iterable[Exchange], messages: Sequence[Message], index: int
) -> Exchange | None:
    """Find who said `messages[index]`, where the app has trimmed or reworded what came before."""
    asked = history.last_user_text(messages[:index])
    echo = messages[index]
    candidates = [
        (exchange, exchange.request.messages)
        for exchange in waiting
        if exchange.request is not None
    ]
    for exchange, before in candidates:
        earlier = history.last_user_text(before)
        is_an_example = len(before) == len(messages) and before[index] == echo
        if not (is_an_example and messages[-1].role == "user") and (
            earlier.strip().startswith(asked.strip()) if asked else len(candidates) == 1
        ):
            return exchange
    return candidates[0][0] if len(candidates) == 1 and messages[-1].role == "tool" else None


@heuristic("After a call, new words of the user's or the system's are its result.")
def results_in_prose(
    calls: Sequence[Call], before: Sequence[Message], fresh: list[Message]
) -> list[Result]:
    """Find results in a user or system message. The real API accepts these too."""
    asked = [m.text for m in before if m.role == "user"]
    if any(m.role == "assistant" for m in fresh):
        del asked[1:]  # the others may be results too, and a result may come again
    prose = [m.text for m in fresh if m.role == "user" and m.text not in asked]
    if prose:
        texts = [text.partition("Observation:")[2].strip() or text for text in prose]
        if len(texts) != len(calls):
            lines = _new_lines(asked[:1], texts)
            texts = lines if len(lines) == len(calls) else ["\n".join(texts)] * len(calls)
        return [Result(call, text, "prose") for call, text in zip(calls, texts, strict=True)]
    old = "\n".join(m.text for m in before if m.role == "system")
    new = "\n".join(m.text for m in fresh if m.role == "system")
    grown = new[len(os.path.commonprefix([old, new])) :].strip()
    # A prompt that only changes its clock or round number keeps its length, or nearly.
    if grown and (abs(len(new) - len(old)) > 3 or len(new.split()) > len(old.split())):
        return [Result(call, grown, "system") for call in calls]
    told = [m.text for m in fresh if m.role == "assistant" and not m.calls and m.text.strip()]
    return [Result(call, told[-1], "prose") for call in calls if told and _holds_data(told[-1])]


def _new_lines(template: Iterable[str], texts: Iterable[str]) -> list[str]:
    old = {line for text in template for line in history.without_numbers(text).splitlines()}
    lines = (line for text in texts for line in text.splitlines())
    return [line for line in lines if history.without_numbers(line) not in old]


def _holds_data(text: str) -> bool:
    return "{" in text or "[" in text
