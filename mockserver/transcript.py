"""The record of what passed between the app and the model. Only the session writes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from .dialects.rules import Violation
from .facts import Fact
from .faults.fault import Fault
from .model import ApiError, Call, Message, Reply, Request
from .scenario.script import Place

_TIMER_SLACK_SECONDS = 0.1  # by which a client's timer may be early


@dataclass(slots=True)
class Result:
    """What the app sent back for one call, and how it was tied to that call."""

    call: Call
    text: str
    via: Literal["message", "unpaired", "prose", "system"] = "message"
    echo: Call | None = None  # the call as the app's history has it
    other_readings: Sequence[str] = ()  # where `text` is only the likeliest


@dataclass(frozen=True, slots=True)
class Link:
    """A request's place in a conversation. It is decided once, before the request is answered."""

    basis: Literal["opening", "id", "echo", "guess"] = "opening"
    heuristic: str = ""  # the name of the one that had a part in it
    fingerprint: int = 0  # of the history, less the system prompt's wording
    added: Sequence[Message] = ()  # since the request of `follows`
    conversation: Conversation | None = None  # that it goes on; None where it opens one
    follows: Exchange | None = None  # whose reply it goes on from
    repeats: Exchange | None = None  # the earlier try of the same request
    results: Sequence[Result] = ()  # for the calls of `follows`
    refutes: Exchange | None = None  # an earlier request, wrongly guessed to have this place


UNLINKED = Link()


@dataclass(slots=True, eq=False)
class Exchange:
    """One HTTP request and its answer."""

    number: int  # from 1
    method: str
    path: str
    raw: bytes  # the request's body
    request: Request | None = None  # None for other endpoints and unreadable bodies
    link: Link = UNLINKED
    conversation: Conversation | None = None  # None for a side request
    reply: Reply | None = None
    error: ApiError | None = None
    violations: Sequence[Violation] = ()
    refused: bool = False  # `error` is the first refusing violation's
    fault: Fault | None = None  # the fault that was applied to this answer
    facts: list[Fact] = field(default_factory=list)
    lost: bool = False  # the app gave up waiting, and never saw the reply
    under_way: bool = False  # its reply is slow, and the last of it has not been sent
    place: Place | None = None  # where the script stands after this exchange
    arrived: float | None = None  # by the monotonic clock. None in a cassette that is only read

    @property
    def delivered(self) -> bool:
        """Whether the app got a whole reply."""
        return self.reply is not None and self.reply.complete and not self.lost

    @property
    def calls(self) -> Sequence[Call]:
        return self.reply.calls if self.reply else ()

    @property
    def may_be_retried(self) -> bool:
        """Whether a correct app may send the same request again."""
        reply = self.reply
        return (
            reply is None
            or not self.delivered
            or not (reply.calls or (reply.text or "").strip())
            or any(call.flaw or call.meant for call in reply.calls)
            or (self.fault is not None and self.fault.effect not in ("harmless", "endless"))
        )

    def names_wait_beyond(self, time: float) -> bool:
        """Say whether its answer told the app not to ask again until after this time."""
        if self.arrived is None or self.error is None or not self.error.wait:
            return False
        return time < self.arrived + self.error.wait - _TIMER_SLACK_SECONDS

    def has(self, *kinds: type[Fact]) -> bool:
        return any(isinstance(fact, kinds) for fact in self.facts)


@dataclass(slots=True, eq=False)
class Conversation:
    """The exchanges that follow from one opening request, in order."""

    number: int  # from 1. A branch that takes over from a wrong guess has the same one
    exchanges: list[Exchange] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        """Whether it has played its whole script, or its share of a sequence."""
        last = self.exchanges[-1]
        if last.place is None or last.place.next is None:
            return last.place is not None
        if not last.place.scenario.sequence or last.request is None or not last.delivered:
            return False
        # A forced call is a way to get structured output, and needs no result.
        return not last.calls or (last.request.choice != "auto" and not last.may_be_retried)

    @property
    def rounds(self) -> int:
        """How many replies with calls the app has answered."""
        return len({e.link.follows for e in self.exchanges if e.link.results and not e.refused})
