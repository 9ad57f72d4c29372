"""Small things that several families of checks say or ask."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tooldrill.mockserver import values
from tooldrill.mockserver.model import Call
from tooldrill.mockserver.transcript import Conversation, Exchange

from ..evidence import Evidence


def show(call: Call) -> str:
    return f"{call.name}({values.clip(call.arguments, 60)})"


def written(value: object, form: Callable[[object], str] = repr) -> str:
    """One of the app's own objects as text. Some raise, such as a row whose database has closed."""
    try:
        return form(value)
    except Exception:
        return f"<{type(value).__name__}>"


def sequels(evidence: Evidence) -> Iterator[tuple[Exchange, Exchange]]:
    """Each reply with the first accepted request that went on from it."""
    for exchange in evidence.exchanges:
        follows = exchange.follows
        if follows and exchange.conversation and not (exchange.repeats or exchange.refused):
            yield follows, exchange


def rounds(conversation: Conversation) -> int:
    """How many replies with calls the app has answered."""
    return len({e.follows for e in conversation.exchanges if e.results and not e.refused})
