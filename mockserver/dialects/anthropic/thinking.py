"""Thinking blocks: when the model sends them, and which ones a session has seen it send."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from typing import NamedTuple

from tooldrill.mockserver.model import Message, Request
from tooldrill.mockserver.support.values import as_str

from . import models
from .reading import THINKING, Block

_THOUGHT = "I will work out what is needed, one step at a time."
_KEPT = 10_000  # calls, so that a server that runs for days stays small


def mode(request: Request) -> str:
    return as_str(request.kept["thinking"].get("type"))


def is_on(request: Request) -> bool:
    """Say whether the model thinks. It does not when a call is forced."""
    return mode(request) in ("enabled", "adaptive") and request.choice in ("auto", "none")


def _opaque() -> str:
    return base64.b64encode(b"\x12" + os.urandom(96)).decode()


def block(request: Request) -> Block:
    usual = "omitted" if models.is_from(request.model, models.HIDES_THINKING) else "summarized"
    hidden = (request.kept["thinking"].get("display") or usual) == "omitted"
    return {"type": "thinking", "thinking": "" if hidden else _THOUGHT, "signature": _opaque()}


def redacted_block() -> Block:
    return {"type": "redacted_thinking", "data": _opaque()}


def seal(block: Block) -> str:
    """Return the opaque value by which the server recognises a thinking block as its own."""
    return as_str(block.get("signature" if block.get("type") == "thinking" else "data"))


def context(request: Request, length: int) -> int:
    """Hash the tools and the first `length` messages, which a signature may be bound to."""

    def gist(message: Message) -> tuple[str, ...]:
        return message.role, message.text, *(call.id for call in message.calls)

    tools = [(name, tool.description) for name, tool in request.tools.items()]
    return hash((*tools, *map(gist, request.messages[:length])))


class Thought(NamedTuple):
    """The thinking of one reply, and what it came after."""

    blocks: Sequence[Block]
    length: int  # of its request, in messages
    context: int


class Thoughts:
    """Those of the replies that had calls, by each call's id."""

    def __init__(self, partial: bool) -> None:
        self.by_call: dict[str, Thought] = {}

    def note(self, request: Request, content: Sequence[Block]) -> None:
        if not (blocks := [each for each in content if each.get("type") in THINKING]):
            return
        length = len(request.messages)
        bound = context(request, length) if models.binds_thinking(request.model) else 0
        for call in content:
            if call.get("type") == "tool_use":
                self.by_call[as_str(call.get("id"))] = Thought(blocks, length, bound)
        while len(self.by_call) > _KEPT:
            del self.by_call[next(iter(self.by_call))]
