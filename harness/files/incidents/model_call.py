"""One request to a model and its reply, as far as a log or a trace tells of them."""

from __future__ import annotations

from dataclasses import dataclass, field

from tooldrill.mockserver.model import Message, Tool


class Unreadable(Exception):
    """The file is a log or a trace, but cannot be used. The text completes "FILE: ..."."""


@dataclass(slots=True)
class ModelCall:
    messages: list[Message]
    reply: Message | None = None
    tools: list[Tool] = field(default_factory=list)
    model: str = ""
    error: str = ""  # what came in place of a reply
    reply_id: str = ""
    follows: str = ""  # the id of an earlier reply, where the provider keeps the history
    start: float = 0  # in seconds
    end: float = 0


def as_one_reply(messages: list[Message]) -> Message | None:
    """Join the model's messages, since some APIs give each call or thought as a message."""
    said = [message for message in messages if message.role == "assistant"]
    text = "\n".join(message.text for message in said if message.text)
    return Message("assistant", text, [c for each in said for c in each.calls]) if said else None
