"""Reading a request's history: what is new in it, and which results it carries."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from . import values
from .model import Call, Message
from .transcript import Result

_T = TypeVar("_T")


def _key(message: Message) -> tuple[str, str, str, int]:
    return message.role, message.text, message.call_id, len(message.calls)


def fingerprint(messages: Sequence[Message]) -> int:
    """Equal for the same history. System prompts often carry the time, so only count them."""
    return hash(tuple([m.role == "system" or (m.text, m.call_id, len(m.calls)) for m in messages]))


def last_user_text(messages: Sequence[Message]) -> str:
    return next((m.text for m in reversed(messages) if m.role == "user"), "")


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


def results(
    calls: Sequence[Call], before: Sequence[Message], now: Sequence[Message], fresh: list[Message]
) -> list[Result]:
    """Pair the calls of one reply with what the next request says of them."""
    answers = [m for m in fresh if m.role == "tool"]
    if not answers and calls and now and now[-1].role == "tool" and not now[-1].call_id:
        answers = [now[-1]]  # the same result again, in place of the last
    if not answers:
        return _outside_messages(calls, before, fresh)
    echoes = [call for m in fresh for call in m.calls]
    known = {call.id for call in calls}
    found = []
    for call in calls:
        echo = _take(echoes, [bool(call.id) and e.id == call.id for e in echoes]) or _take(
            echoes, [e.name == call.name and not (e.id and e.id in known) for e in echoes]
        )
        wanted = echo.id if echo else call.id
        answer = _take(answers, [bool(wanted) and m.call_id == wanted for m in answers]) or _take(
            answers, [not m.call_id and m.name in ("", call.name) for m in answers]
        )
        if answer is None and len(calls) == 1:
            answer = _take(answers, [not m.call_id for m in answers])
        if answer is not None:
            paired = echo is not None or bool(answer.call_id) or call.flaw is not None
            found.append(Result(call, answer.text, "message" if paired else "unpaired", echo))
    return found


def _take(items: list[_T], fits: list[bool]) -> _T | None:
    return items.pop(fits.index(True)) if True in fits else None


def _outside_messages(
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
            lines = "\n".join(texts).splitlines()
            texts = lines if len(lines) == len(calls) else ["\n".join(texts)] * len(calls)
        return [Result(call, text, "prose") for call, text in zip(calls, texts, strict=True)]
    old = "\n".join(m.text for m in before if m.role == "system")
    new = "\n".join(m.text for m in fresh if m.role == "system")
    grown = new[len(os.path.commonprefix([old, new])) :].strip()
    # A prompt that only changes its clock or round number keeps its length, or nearly.
    if grown and abs(len(new) - len(old)) > 3:
        return [Result(call, grown, "system") for call in calls]
    told = [m.text for m in fresh if m.role == "assistant" and not m.calls and m.text.strip()]
    return [Result(call, told[-1], "prose") for call in calls if told and holds_data(told[-1])]


def holds_data(text: str) -> bool:
    return "{" in text or "[" in text


def value_of(result: Result) -> object:
    """A result as a value, without the words that an app puts round one in a prompt."""
    value = values.read(result.text)
    if isinstance(value, str) and result.via in ("prose", "system") and "{" in value:
        inner = values.read(value[value.index("{") : value.rfind("}") + 1])
        return inner if isinstance(inner, dict) else value
    return value
