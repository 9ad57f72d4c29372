"""Who is behind each request of a run: which agent, for which user, in which turn.

No request says so, and reports only show it: no verdict rests on what is worked out here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tooldrill.mockserver.conversations.history import role_of, same_agent

if TYPE_CHECKING:
    from tooldrill.mockserver.model import Request
    from tooldrill.mockserver.transcript import Exchange


class Turn(NamedTuple):
    user: int  # both count from 1
    number: int  # among that user's turns


def agents(exchanges: Sequence[Exchange]) -> tuple[list[Request], dict[Exchange, int]]:
    """Each agent's first request, and the agent of each request in a conversation, from 1."""
    firsts: list[Request] = []
    numbers: dict[Exchange, int] = {}
    by_role: dict[str, list[int]] = {}  # a standing server may see thousands
    for exchange in exchanges:
        if (request := exchange.request) and exchange.conversation:
            alike = by_role.setdefault(role_of(request), [])
            known = (number for number in alike if same_agent(firsts[number - 1], request))
            numbers[exchange] = next(known, len(firsts) + 1)
            if numbers[exchange] > len(firsts):
                firsts.append(request)
                alike.append(len(firsts))
    return firsts, numbers


def turns(exchanges: Sequence[Exchange], said: Sequence[tuple[int, str]]) -> dict[Exchange, Turn]:
    """`said` has each user and text that the app was given, where we played its users."""
    talking = [exchange for exchange in exchanges if exchange.conversation]
    found = _as_played(talking, said) if len(said) > 1 else _as_seen(talking)
    return dict(zip(talking, found, strict=True))


def _as_played(exchanges: Sequence[Exchange], said: Sequence[tuple[int, str]]) -> Iterator[Turn]:
    """A turn begins with the request that brings its words."""
    at, taken = 0, Counter([said[0][0]])
    for exchange in exchanges:
        if exchange is not exchanges[0] and at + 1 < len(said):
            user, words = said[at + 1]
            if any(words in text for text in _new_from_user(exchange)):
                at += 1
                taken[user] += 1
        yield Turn(said[at][0] + 1, taken[said[at][0]])


def _as_seen(exchanges: Sequence[Exchange]) -> Iterator[Turn]:
    """A turn begins when the user speaks after an answer in words."""
    numbers: dict[Exchange | None, int] = {}
    for exchange in exchanges:
        before = exchange.link.follows
        answered = before is not None and not before.calls and not before.spoiled
        begins = answered and bool(_new_from_user(exchange))
        numbers[exchange] = numbers.get(exchange.link.repeats) or numbers.get(before, 1) + begins
        yield Turn(1, numbers[exchange])


def _new_from_user(exchange: Exchange) -> list[str]:
    added = () if exchange.link.repeats else exchange.link.added
    return [message.text for message in added if message.role == "user"]
