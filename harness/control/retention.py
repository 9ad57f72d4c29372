"""Deciding which past requests `serve` must keep in order to link the next ones."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tooldrill.mockserver import facts
from tooldrill.mockserver.transcript import Conversation, Exchange

# The limits that docs/reference/limits.md states, for the conversations that may yet go on.
CONVERSATIONS = 5000
BYTES = 64 * 2**20
_BYTES_OF_AN_EARLIER_REQUEST = 512

# The newest requests stay as they are, for the report's timeline.
_RECENT_REQUESTS = 500
_RECENT_BYTES = 4 * 2**20


@dataclass(frozen=True, slots=True)
class Plan:
    judged: list[Exchange]  # to judge now, and take out of the transcript
    ended: list[Conversation]  # to judge now, and forget
    crowded_out: list[Conversation]  # to forget, though they may have gone on
    whole: set[Exchange]  # those whose requests are still needed


def plan(exchanges: Sequence[Exchange], conversations: Iterable[Conversation]) -> Plan:
    """Decide what to judge and what to forget. `exchanges` are those not yet judged."""
    pending = _recent(exchanges)
    ended, crowded_out, whole = [], [], set()
    count = size = 0
    for conversation in sorted(conversations, key=lambda c: -c.exchanges[-1].number):
        head = conversation.exchanges[-1]
        if not _has_ended(conversation):
            count += 1
            size += len(head.raw) + _BYTES_OF_AN_EARLIER_REQUEST * (len(conversation.exchanges) - 1)
            if (count > CONVERSATIONS or size > BYTES) and head not in pending:
                crowded_out.append(conversation)
                continue
            if head.under_way or head.link.basis == "guess":  # what it comes to is not yet known
                pending.add(head)
        elif head not in pending:
            ended.append(conversation)
            continue
        whole.add(head)
    whole |= pending
    # A retry goes on from the reply before, and so does the judge.
    whole.update([e.link.follows for e in whole if e.link.follows])
    return Plan([e for e in exchanges if e not in pending], ended, crowded_out, whole)


def _recent(exchanges: Sequence[Exchange]) -> set[Exchange]:
    recent, size = set(), 0
    for exchange in reversed(exchanges[-_RECENT_REQUESTS:]):
        recent.add(exchange)
        if (size := size + len(exchange.raw)) > _RECENT_BYTES:
            break
    return recent


def _has_ended(conversation: Conversation) -> bool:
    head = conversation.exchanges[-1]
    if head.facts and head.has(facts.Runaway, facts.AskedAgain, facts.ScriptEnded):
        return True
    if head.calls or head.under_way or head.may_be_retried:
        return False
    return conversation.finished or head.place is None  # a cassette has no script to finish
