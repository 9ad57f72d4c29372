"""Every guess about what a request is. Each says what it assumes."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from tooldrill.mockserver.model import Call, Message, Request, Tool
from tooldrill.mockserver.support.heuristics import heuristic
from tooldrill.mockserver.transcript import Conversation, Exchange, Result

from . import history

# Agents that always force a call take their answer through a tool with one of these names.
_FINAL = re.compile(r"(submit_)?final_?answer|final_result(_\w+)?", re.IGNORECASE)
_INSTRUCTS = re.compile(r"(?i)\b(form(at)?|one of|tools|respond|reply|begin)\b|Thought:\s*\Z")
_WORD = re.compile(r"\w+")
_KEPT = 0.7  # of a template's words: a placeholder such as "nothing yet" goes

# How a user's message starts in any sequel, and a hash of the one history that is no sequel.
Cue = tuple[str, int | None]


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
        if head.link.fingerprint == fingerprint and head.spoiled:
            return conversation
    return None


@heuristic(
    "A request that echoes nothing of ours goes on from the only waiting conversation "
    "whose question it keeps."
)
def only_sequel(
    recent: Iterable[Conversation], request: Request, fingerprint: int
) -> Conversation | None:
    fitting = [
        c
        for c in recent
        if _goes_on_from(c.exchanges[-1], request)
        and not (_starts_over(c, fingerprint) or _was_wrong_before(c, request))
    ]
    return fitting[0] if len(fitting) == 1 else None


def cue_of(head: Exchange) -> Cue:
    """What `cued` needs to know of a waiting conversation."""
    if head.request is None or head.place is None:
        return "", None
    messages, step = head.request.messages, head.place.next
    if step and step.user is not None and not head.calls:
        return step.user.strip(), None
    own = None if head.spoiled else _with_prompts(messages, head.link.fingerprint)
    return history.last_user_text(messages).strip(), own


def cued(
    waiting: Iterable[tuple[Conversation, Cue]], request: Request, fingerprint: int
) -> list[Conversation]:
    """Those that `only_sequel` need look at. Among many users, it would take most of our time."""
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


def _goes_on_from(head: Exchange, request: Request) -> bool:
    """Whether a request that echoes nothing of ours is the sequel to `head`."""
    if head.request is None or head.place is None:
        return False
    before, now = head.request.messages, request.messages
    asked, step = history.last_user_text(before).strip(), head.place.next
    if step and step.user is not None and not head.calls:
        return history.last_user_text(now).strip() == step.user.strip() != asked
    kept = any(
        m.text.strip() == asked or m.text.startswith((f"{asked}\n", f"{asked} "))
        for m in now
        if m.role == "user"
    )
    offered = bool(request.tools) or not head.request.tools
    if head.spoiled:
        return kept and offered
    if not head.calls or not (kept or not offered or now[-1:] and now[-1].role == "tool"):
        return False
    fresh = history.added(before, now)
    if results := [m for m in fresh if m.role == "tool"]:
        # An id of ours that placed nothing is from an earlier run.
        return not any(request.form.is_our_id(m.call_id) for m in results)
    if offered:  # another user's opening has only another system prompt, of much the same form
        prompts = [m.text for m in before if m.role == "system"]
        extended = any(old in m.text for m in fresh for old in prompts if m.role == "system")
        return len(now) > len(before) or extended or _reports_in_the_question(head, now)
    if not fresh or not any(asked in m.text for m in now):
        return False
    # A title or a summary quotes the question too, but nothing of the call.
    words = "\n".join(m.text for m in fresh)
    return (
        head.place.scenario.otherwise is None
        or _holds_data(words)
        or any(call.name in words for call in head.calls)
    )


def _reports_in_the_question(head: Exchange, now: Sequence[Message]) -> bool:
    """Whether the user's last message has grown by words about a call, such as its error."""
    asked = history.last_user_text(head.request.messages if head.request else [])
    _, kept, more = history.last_user_text(now).partition(asked) if asked else ("", "", "")
    return bool(kept) and any(call.name in more for call in head.calls)


def _was_wrong_before(conversation: Conversation, request: Request) -> bool:
    """Whether a request of the same look has already proved to be no sequel."""

    def look(each: Request) -> object:
        return list(each.tools), [message.role for message in each.messages]

    strangers = (e.link.refutes.request for e in conversation.exchanges if e.link.refutes)
    return any(stranger and look(stranger) == look(request) for stranger in strangers)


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
    if head.request is None or head.place is None or not (head.calls or head.spoiled):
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


def _mentions(request: Request, name: str) -> int:
    return sum(message.text.count(name) for message in request.messages)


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
    """Who said `messages[index]`, where the app has trimmed or reworded what came before."""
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
    """Results in a user's or the system's words. The real API accepts these too."""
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
