"""Read a request's history, and find what is new in it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from tooldrill.mockserver.model import Call, Message, Request
from tooldrill.mockserver.support import values


def _key(message: Message) -> tuple[str, str, str, tuple[str, ...]]:
    return message.role, message.text, message.call_id, _calls_in(message) if message.calls else ()


def _calls_in(message: Message) -> tuple[str, ...]:
    """Tell one round's calls from another's. Without ids, only their arguments can."""
    return tuple([call.id or call.name + call.arguments for call in message.calls])


def fingerprint(messages: Sequence[Message]) -> int:
    """Hash a history. System prompts often carry the time, so their text is left out."""
    parts = [
        m.role == "system" or (m.text, m.call_id, _calls_in(m) if m.calls else ()) for m in messages
    ]
    return hash(tuple(parts))


def last_user_text(messages: Sequence[Message]) -> str:
    return next((m.text for m in reversed(messages) if m.role == "user"), "")


def system_prompt(messages: Sequence[Message]) -> str:
    return next((m.text for m in messages if m.role == "system"), "")


def without_numbers(text: str) -> str:
    """Make prompts equal that differ only in a round's number or the time."""
    return re.sub(r"\d+", "0", text)


def same_agent(one: Request, other: Request) -> bool:
    """Whether both have the same role, and one offers all the tools of the other."""
    ours, theirs = one.tools.keys(), other.tools.keys()
    return (ours <= theirs or ours >= theirs) and same_role(one, other)


def same_role(one: Request, other: Request) -> bool:
    """Say whether the system prompts differ only in numbers, or in what they quote.

    An agent's prompt may list its tools, or hold notes on the conversation so far.
    """
    if role_of(one) != role_of(other):
        return False
    different = _words(system_prompt(one.messages)) ^ _words(system_prompt(other.messages))
    return not different or different <= _quotable(one) | _quotable(other)


def _words(text: str) -> set[str]:
    return {word for word in re.findall(r"\w+", text.casefold()) if not re.search(r"\d", word)}


def _quotable(request: Request) -> set[str]:
    said = [message.text for message in request.messages if message.role != "system"]
    tools = [f"{t.name} {t.description} {t.parameters}" for t in request.tools.values()]
    return _words(" ".join([*said, *tools]))


def role_of(request: Request) -> str:
    """Return how the system prompt begins. The rest often holds the time, or retrieved text."""
    return "".join(filter(str.isalpha, system_prompt(request.messages)[:200]))[:60]


def added(
    before: Sequence[Message], now: Sequence[Message], calls: Sequence[Call] = ()
) -> list[Message]:
    """Return the messages of `now` that `before` did not have. The model replied with `calls`."""
    old, new = list(map(_key, before)), list(map(_key, now))
    if new[: len(old)] == old and (len(new) > len(old) or not calls):
        return list(now[len(old) :])
    # Rounds without ids may be equal, and an app may shorten, drop or restore the older ones. So
    # it is the place that tells which is new, and not the text.
    newest = _start_of_round(now, calls)
    if newest is not None and new[newest] in old and not _has_arguments_of(now[newest], calls):
        newest = None  # the app has thrown the reply away
    left, fresh = Counter(old), []
    for index, (key, message) in enumerate(zip(new, now, strict=True)):
        left[key] -= 1
        is_new = left[key] < 0
        if newest is not None and _is_round_without_ids(message):
            is_new = index >= newest
        if is_new:
            fresh.append(message)
    return fresh


def _start_of_round(messages: Sequence[Message], calls: Sequence[Call]) -> int | None:
    """Find where the last round begins, if it has no ids and is that of these calls.

    An app may have written each call in a message of its own.
    """
    awaited, start = Counter(call.name for call in calls), None
    for index in reversed(range(len(messages))) if calls else ():
        message = messages[index]
        if message.calls:
            names = Counter(call.name for call in message.calls)
            if not (_is_round_without_ids(message) and names <= awaited):
                break
            awaited, start = awaited - names, index
        elif message.role == "assistant" or (start is not None and message.role != "tool"):
            break
    return start


def _has_arguments_of(message: Message, calls: Sequence[Call]) -> bool:
    sent = [values.read(call.arguments or "{}") for call in calls]
    return all(values.read(echo.arguments or "{}") in sent for echo in message.calls)


def _is_round_without_ids(message: Message) -> bool:
    is_result = message.role == "tool" and not message.call_id
    return is_result or any(not call.id for call in message.calls)
