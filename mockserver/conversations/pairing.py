"""Pair the calls of a reply with the results in the next request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from tooldrill.mockserver.model import Call, Message
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Result

from . import heuristics

_T = TypeVar("_T")


def results(
    calls: Sequence[Call], before: Sequence[Message], now: Sequence[Message], fresh: list[Message]
) -> list[Result]:
    """Pair the calls of one reply with what the next request says of them."""
    answers = [m for m in fresh if m.role == "tool"]
    if not answers and calls and now and now[-1].role == "tool" and not now[-1].call_id:
        answers, fresh = [now[-1]], list(now[-2:])  # the same round again, in place of the last
    if not answers:
        return heuristics.results_in_prose(calls, before, fresh)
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
            found.append(
                Result(
                    call,
                    answer.text,
                    "message" if paired else "unpaired",
                    echo,
                    answer.other_readings,
                )
            )
    return found


def _take(items: list[_T], fits: list[bool]) -> _T | None:
    return items.pop(fits.index(True)) if True in fits else None


def value_of(result: Result) -> object:
    """Read a result as a value, without the words that an app puts around one in a prompt."""
    value = values.read(result.text)
    if isinstance(value, str) and result.via in ("prose", "system") and "{" in value:
        inner = values.read(value[value.index("{") : value.rfind("}") + 1])
        return inner if isinstance(inner, dict) else value
    return value
