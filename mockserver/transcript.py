"""The record of what passed between the app and the model. The judge reads only this."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from .model import ApiError, Call, Incoming, Reply, Request, Wire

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
    results: list[Result] = field(default_factory=list)  # for the calls of `follows`
    lost: bool = False  # the app gave up waiting, and never saw the reply
    place: Place | None = None  # where the script stands after this exchange


@dataclass(slots=True, eq=False)
class Conversation:
    """The exchanges that go on from one opening request, in order."""

    number: int  # from 1
    exchanges: list[Exchange] = field(default_factory=list)


class Relay(Protocol):
    """A source that answers in another server's bytes: a cassette, or a live upstream."""

    async def answer(self, incoming: Incoming, exchange: Exchange) -> Wire:
        """Answer any request. What goes wrong is added to `exchange.notes`, never raised."""
        ...
