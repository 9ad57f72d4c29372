"""The record of what passed between the app and the model. The judge reads only this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from .model import ApiError, Call, Incoming, Message, Reply, Request, Wire

if TYPE_CHECKING:
    from .faults import Fault
    from .rules import Violation
    from .scenario import Place


@dataclass(slots=True)
class Note:
    """Something that a source saw and that only it could know."""

    kind: str
    message: str


@dataclass(slots=True)
class Result:
    """What the app sent back for one call, and how it was tied to that call."""

    call: Call
    text: str
    via: Literal["message", "unpaired", "prose", "system"] = "message"
    echo: Call | None = None  # the call as the app's history has it


@dataclass(slots=True, eq=False)
class Exchange:
    """One HTTP request and its answer."""

    number: int  # from 1
    method: str
    path: str
    raw: bytes  # the request's body
    request: Request | None = None  # None for other endpoints and unreadable bodies
    reply: Reply | None = None
    error: ApiError | None = None
    violations: list[Violation] = field(default_factory=list)
    refused: bool = False  # `error` is the first refusing violation's
    fault: Fault | None = None  # the fault that struck this answer
    notes: list[Note] = field(default_factory=list)
    conversation: Conversation | None = None  # None for a side request
    follows: Exchange | None = None  # whose reply this request goes on from
    repeats: Exchange | None = None  # the earlier try of the same request
    fingerprint: int = 0  # of the history, less the system prompt's wording
    added: list[Message] = field(default_factory=list)  # since the request of `follows`
    results: list[Result] = field(default_factory=list)  # for the calls of `follows`
    lost: bool = False  # the app gave up waiting, and never saw the reply
    place: Place | None = None  # where the script stands after this exchange

    @property
    def delivered(self) -> bool:
        """Whether the app got a whole reply."""
        return self.reply is not None and self.reply.complete and not self.lost

    @property
    def calls(self) -> Sequence[Call]:
        return self.reply.calls if self.reply else ()

    @property
    def spoiled(self) -> bool:
        """Whether a correct app may send the same request again."""
        reply = self.reply
        return (
            reply is None
            or not self.delivered
            or not (reply.calls or (reply.text or "").strip())
            or any(call.flaw for call in reply.calls)
            or (self.fault is not None and self.fault.effect not in ("harmless", "endless"))
        )

    def noted(self, *kinds: str) -> bool:
        return any(note.kind in kinds for note in self.notes)


@dataclass(slots=True, eq=False)
class Conversation:
    """The exchanges that go on from one opening request, in order."""

    number: int  # from 1
    exchanges: list[Exchange] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        """Whether it has played its whole script."""
        place = self.exchanges[-1].place
        return place is not None and place.next is None


class Relay(Protocol):
    """A source that answers in another server's bytes: a cassette, or a live upstream."""

    async def answer(self, incoming: Incoming, exchange: Exchange) -> Wire:
        """Answer any request. What goes wrong is added to `exchange.notes`, never raised."""
        ...
