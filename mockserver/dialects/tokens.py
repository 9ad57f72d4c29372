"""Token counts, estimated at four characters each. No tokenizer is worth its start-up time."""

from __future__ import annotations

from collections.abc import Sequence

from tooldrill.mockserver.model import Message, Reply, Request, Usage

_PER_MESSAGE = 4
_PER_TOOL = 40


def count(text: str) -> int:
    return in_characters(len(text))


def in_characters(length: int) -> int:
    return (length + 3) // 4


def in_history(messages: Sequence[Message]) -> int:
    characters = sum([len(m.text) for m in messages])
    characters += sum([len(call.arguments) for m in messages if m.calls for call in m.calls])
    return in_characters(characters) + _PER_MESSAGE * len(messages)


def in_messages(request: Request) -> int:
    return in_history(request.messages) - request.compacted_tokens


def in_tools(request: Request) -> int:
    return sum([_PER_TOOL + count(tool.description) for tool in request.tools.values()])


def estimate(request: Request) -> int:
    return in_messages(request) + in_tools(request)


def in_reply(reply: Reply) -> int:
    calls = sum([count(call.name) + count(call.arguments) for call in reply.calls])
    return 1 + count(reply.text or reply.refusal or "") + calls


def usage(request: Request, reply: Reply) -> Usage:
    """Return the counts that the script gave, and estimate the rest."""
    given = reply.usage or {}
    cached, reasoning = given.get("cached", 0), given.get("reasoning", 0)
    read = given["input"] if "input" in given else max(cached, estimate(request))
    return Usage(read, given.get("output", reasoning + in_reply(reply)), cached, reasoning)
