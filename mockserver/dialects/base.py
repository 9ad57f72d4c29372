"""What a dialect is: all that is particular to one wire form."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tooldrill.mockserver.faults.fault import Fault
from tooldrill.mockserver.model import ApiError, Form, Incoming, Reply, Request, Wire

from .provider import Provider
from .rules import Context, Memory, Rule, View, Violation, breaches


class Dialect(ABC):
    """Turns its wire form into the neutral conversation, and back. Its state is in a `Memory`."""

    name: str
    provider: Provider
    forms: Sequence[Form]  # the ways in which its requests carry calls
    rules: Sequence[Rule] = ()
    faults: Sequence[Fault] = ()  # beside the neutral ones
    hints: Mapping[str, str] = {}  # by check id, where the usual hint is not in its terms
    restreams = False  # a recorded plain reply may be replayed as a stream, and the other way round

    @abstractmethod
    def claims(self, incoming: Incoming) -> bool:
        """Whether this is a request to its model."""

    @abstractmethod
    def parse(self, incoming: Incoming, body: dict[str, Any], memory: Memory) -> Request:
        """Read any JSON object as a request. What is wrong with it is for the rules to say."""

    @abstractmethod
    def render(self, request: Request, reply: Reply, memory: Memory) -> Wire: ...

    @abstractmethod
    def render_error(self, error: ApiError) -> Wire: ...

    @abstractmethod
    def read(self, request: Request, body: bytes, memory: Memory) -> Reply | ApiError | None:
        """What another server answered with a 200, or None where that cannot be read."""

    def answer(self, incoming: Incoming, memory: Memory) -> Wire | None:
        """The reply of an endpoint that needs no script, and shows what the dialect remembers."""
        return None

    def refuse(self, incoming: Incoming, error: ApiError) -> Wire:
        """An error as the reply to this request."""
        return self.render_error(error)

    def read_error(self, status: int, body: bytes) -> ApiError:
        return ApiError(body.decode("utf-8", "replace"), status=status)

    def check(self, request: Request, context: Context) -> list[Violation]:
        """The first breach of each rule, whether it is on or off."""
        return breaches(self.rules, View(request, context))

    def not_json(self) -> ApiError:
        return ApiError("The body of the request is not valid JSON.")

    def ends_stream(self, frames: bytes) -> bool:
        """Whether an app that has these frames of a stream may act on the reply."""
        return False

    def error_frame(self, error: ApiError) -> bytes:
        """An error for a stream that is under way."""
        return b"data: " + b"".join(self.render_error(error).frames) + b"\n\n"

    def as_sent(self, incoming: Incoming, request: Request) -> Request:
        """The request without anything that `parse` took from memory."""
        return request

    def particulars(self, request: Request) -> Iterable[tuple[str, Any]]:
        """What a replay must compare beside the neutral request, as labels and values."""
        return ()

    def attachments(self, request: Request) -> Iterable[tuple[str, Any]]:
        """The parts of the history that are not text, as kinds and values."""
        return ()
