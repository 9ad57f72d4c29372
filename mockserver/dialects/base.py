"""What a dialect is: all that is particular to one wire form."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tooldrill.mockserver.faults.fault import Fault
from tooldrill.mockserver.model import ApiError, Form, Incoming, Reply, Request, Wire

from .cacheable import Prompt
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
        """Say whether this is a request to a model in this dialect."""

    @abstractmethod
    def parse(self, incoming: Incoming, body: dict[str, Any], memory: Memory) -> Request:
        """Read any JSON object as a request. What is wrong with it is for the rules to say."""

    @abstractmethod
    def render(self, request: Request, reply: Reply, memory: Memory) -> Wire: ...

    @abstractmethod
    def render_error(self, error: ApiError) -> Wire: ...

    @abstractmethod
    def read(self, request: Request, body: bytes, memory: Memory) -> Reply | ApiError | None:
        """Parse what another server answered with a 200. Return None if that cannot be read."""

    def answer(self, incoming: Incoming, memory: Memory) -> Wire | None:
        """Answer an endpoint that needs no script, such as one that shows a stored response."""
        return None

    def refuse(self, incoming: Incoming, error: ApiError) -> Wire:
        """Write an error as the reply to this request."""
        return self.render_error(error)

    def read_error(self, status: int, body: bytes) -> ApiError:
        return ApiError(body.decode("utf-8", "replace"), status=status)

    def check(self, request: Request, context: Context) -> list[Violation]:
        """Return the first breach of each rule, even of one that is switched off."""
        return breaches(self.rules, View(request, context))

    def not_json(self) -> ApiError:
        return ApiError("The body of the request is not valid JSON.")

    def ends_stream(self, frames: bytes) -> bool:
        """Say whether an app that has these frames of a stream may act on the reply."""
        return False

    def error_frame(self, error: ApiError) -> bytes:
        """Write an error for a stream that is under way."""
        return b"data: " + b"".join(self.render_error(error).frames) + b"\n\n"

    def as_sent(self, incoming: Incoming, request: Request) -> Request:
        """Return the request without anything that `parse` took from memory."""
        return request

    def cacheable(self, model: str, body: dict[str, Any]) -> Prompt | None:
        """Return a request's body as its prompt cache sees it, or None if nothing is cached."""
        return None

    def particulars(self, request: Request) -> Iterable[tuple[str, Any]]:
        """Yield what a replay must compare beside the neutral request, as labels and values."""
        return ()

    def attachments(self, request: Request) -> Iterable[tuple[str, Any]]:
        """Yield the parts of the history that are not text, as kinds and values."""
        return ()
