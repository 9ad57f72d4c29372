"""Reading a request's history: what is new in it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from tooldrill.mockserver.model import Message, Request


def _key(message: Message) -> tuple[str, str, str, int]:
    return message.role, message.text, message.call_id, len(message.calls)


def fingerprint(messages: Sequence[Message]) -> int:
    """Equal for the same history. System prompts often carry the time, so only count them."""
    return hash(tuple([m.role == "system" or (m.text, m.call_id, len(m.calls)) for m in messages]))


def last_user_text(messages: Sequence[Message]) -> str:
    return next((m.text for m in reversed(messages) if m.role == "user"), "")


def system_prompt(messages: Sequence[Message]) -> str:
    return next((m.text for m in messages if m.role == "system"), "")


def without_numbers(text: str) -> str:
    """Equal for prompts that only count their rounds, or tell the time."""
    return re.sub(r"\d+", "0", text)


def same_agent(one: Request, other: Request) -> bool:
    """An agent keeps its role, and may gain or lose some tools as it goes."""
    ours, theirs = one.tools.keys(), other.tools.keys()
    return (ours <= theirs or ours >= theirs) and role_of(one) == role_of(other)


def role_of(request: Request) -> str:
    """How its system prompt begins. The rest often holds the time, or retrieved text."""
    return "".join(filter(str.isalpha, system_prompt(request.messages)[:200]))[:60]


def added(before: Sequence[Message], now: Sequence[Message]) -> list[Message]:
    """The messages of `now` that `before` did not have."""
    old, new = list(map(_key, before)), list(map(_key, now))
    if new[: len(old)] == old:
        return list(now[len(old) :])
    left = Counter(zip(old, map(_ids, before), strict=True))
    fresh = []
    for key, message in zip(new, now, strict=True):
        left[key, _ids(message)] -= 1
        if left[key, _ids(message)] < 0:
            fresh.append(message)
    # A sliding window over identical rounds without ids: the newest round is new all the same.
    if now and now[-1].role == "tool" and not now[-1].call_id and len(now) > 1 and new != old:
        fresh = [m for m in fresh if m is not now[-1] and m is not now[-2]]
        fresh += [m for m in now[-2:] if m.calls or m is now[-1]]
    return fresh


def _ids(message: Message) -> tuple[str, ...]:
    return tuple(call.id for call in message.calls)
