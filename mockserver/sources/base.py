"""The interface of a source: a script, a cassette or an upstream that answers a run's requests."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects.base import Dialect
from tooldrill.mockserver.dialects.rules import Context, Violation
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.faults.fault import Fault
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request, Wire
from tooldrill.mockserver.scenario.script import Place
from tooldrill.mockserver.support.redact import Redactor
from tooldrill.mockserver.transcript import UNLINKED, Conversation, Link


@dataclass(slots=True, eq=False)
class Ask:
    """A request, as a source gets it."""

    incoming: Incoming
    context: Context
    dialect: Dialect | None = None  # None for an endpoint that is not a model's
    request: Request | None = None  # None also where the body cannot be read
    unreadable: Fact | None = None  # why it cannot
    link: Link = UNLINKED

    def error_wire(self, error: ApiError) -> Wire:
        return (self.dialect or dialects.DEFAULT).refuse(self.incoming, error)

    def refuse(self, fact: Fact) -> Answer:
        error = fact.as_error()
        return Answer(self.error_wire(error), error=error, facts=[fact])


@dataclass(slots=True)
class Answer:
    """A source's answer. If it has no `reply` and no `error`, the session reads the wire."""

    wire: Wire
    reply: Reply | None = None
    error: ApiError | None = None
    facts: Sequence[Fact] = ()
    violations: Sequence[Violation] = ()
    refused: bool = False  # `error` is the first refusing violation's
    fault: Fault | None = None
    side: bool = False  # the request is no part of a conversation
    place: Place | None = None  # where the script now stands
    delay: float = 0
    place_if_lost: Place | None = None  # where it stands if the app hangs up during the delay


class Source(ABC):
    kind: Literal["script", "replay", "record"]
    # True where another server's bytes are passed on: it applied the rules, and issued the ids.
    relays = False
    expects_react = False  # every request with no tools is a ReAct agent's
    expects_templates = False  # the app may write its whole prompt anew for each round
    generated = False  # we wrote the script, not knowing the app's habits
    redactor: Redactor | None = None  # set by a source that redacts; the session then shares it
    allow: Sequence[str] = ()  # the checks that its files allow
    providers: Sequence[str] = ()  # those whose clients must come to us, whatever else is set

    @abstractmethod
    async def answer(self, ask: Ask) -> Answer:
        """Answer any request. Report a failure as a fact in the answer, and do not raise."""

    def may_continue(self, request: Request, conversation: Conversation) -> bool:
        """Say whether a guess may link the request to this conversation."""
        return True

    def request_limit(self, limit: int) -> int:
        """Raise the cap on a conversation's requests, if this source has more to play."""
        return limit

    def closing_facts(self) -> Sequence[Fact]:
        """Return the facts about the whole run, once the app has ended."""
        return ()

    def forget(self) -> None:  # noqa: B027
        """Drop any state that grows with the number of requests."""
