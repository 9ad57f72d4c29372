"""Who is behind each request of a run: which agent, for which user, in which turn.

No request says so, and reports only show it: no verdict rests on what is worked out here.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tooldrill.mockserver.conversations.history import role_of, system_prompt, without_numbers

if TYPE_CHECKING:
    from tooldrill.mockserver.model import Request
    from tooldrill.mockserver.transcript import Exchange

_SENTENCE_END = re.compile(r"[.!?]\s+|\n+")
_LEAD_CHARS = 60  # of a long sentence, before the first difference


class Turn(NamedTuple):
    user: int  # both count from 1
    number: int  # among that user's turns


def agents(exchanges: Sequence[Exchange]) -> tuple[list[Request], dict[Exchange, int]]:
    """Give each agent's first request, and the agent of each request in a conversation, from 1.

    An agent is a system prompt and a set of tools. Within a conversation either may drift.
    """
    firsts: list[Request] = []
    numbers: dict[Exchange, int] = {}
    known: dict[tuple[str, frozenset[str]], int] = {}
    for exchange in exchanges:
        if (request := exchange.request) and exchange.conversation:
            identity = _prompt(request), frozenset(request.tools)
            before = exchange.link.repeats or exchange.link.follows
            if identity not in known:
                if before and before in numbers and _has_drifted(before, request):
                    known[identity] = numbers[before]
                else:
                    firsts.append(request)
                    known[identity] = len(firsts)
            numbers[exchange] = known[identity]
    return firsts, numbers


def _prompt(request: Request) -> str:
    return without_numbers(system_prompt(request.messages))


def _has_drifted(before: Exchange, request: Request) -> bool:
    """Say whether the agent has only gained or lost tools, or only reworded its prompt's end."""
    assert before.request is not None
    ours, theirs = before.request.tools.keys(), request.tools.keys()
    if _prompt(before.request) == _prompt(request):
        return ours <= theirs or ours >= theirs
    # With no tools left, an agent is often told to sum up.
    return (ours == theirs or not theirs) and role_of(before.request) == role_of(request)


def own_part(prompt: str, others: Sequence[str]) -> str:
    """Give a prompt from the sentence in which it parts from the most similar of the others."""
    shared = max((len(os.path.commonprefix([prompt, o])) for o in others if o != prompt), default=0)
    starts = [found.end() for found in _SENTENCE_END.finditer(prompt, 0, shared)]
    return prompt[max([0, shared - _LEAD_CHARS, *starts]) :]


def turns(exchanges: Sequence[Exchange], said: Sequence[tuple[int, str]]) -> dict[Exchange, Turn]:
    """Find each request's turn. If we played the users, `said` has each one's number and words."""
    talking = [exchange for exchange in exchanges if exchange.conversation]
    found = _as_played(talking, said) if len(said) > 1 else _as_seen(talking)
    return dict(zip(talking, found, strict=True))


def _as_played(exchanges: Sequence[Exchange], said: Sequence[tuple[int, str]]) -> Iterator[Turn]:
    """Start each turn at the request that brings the user's next words."""
    at, taken = 0, Counter([said[0][0]])
    for exchange in exchanges:
        if exchange is not exchanges[0] and at + 1 < len(said):
            user, words = said[at + 1]
            if any(words in text for text in _new_from_user(exchange)):
                at += 1
                taken[user] += 1
        yield Turn(said[at][0] + 1, taken[said[at][0]])


def _as_seen(exchanges: Sequence[Exchange]) -> Iterator[Turn]:
    """Start a turn wherever the user speaks after a reply that has no calls."""
    numbers: dict[Exchange | None, int] = {}
    for exchange in exchanges:
        before = exchange.link.follows
        answered = before is not None and not before.calls and not before.may_be_retried
        begins = answered and bool(_new_from_user(exchange))
        numbers[exchange] = numbers.get(exchange.link.repeats) or numbers.get(before, 1) + begins
        yield Turn(1, numbers[exchange])


def _new_from_user(exchange: Exchange) -> list[str]:
    added = () if exchange.link.repeats else exchange.link.added
    return [message.text for message in added if message.role == "user"]
