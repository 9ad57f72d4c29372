"""Writing messages, with the real API's keys in the real API's order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import jiter

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.model import Call, Reply, Request, Wire
from tooldrill.mockserver.support import sse, values

from . import frames, server_tools, thinking
from .reading import Block

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


@dataclass(slots=True)
class WithBlocks(Reply):
    """A reply with blocks that the neutral one has no place for."""

    blocks: Sequence[Block] = ()  # they follow its thinking

    @classmethod
    def added(cls, reply: Reply, *blocks: Block) -> WithBlocks:
        given = {field.name: getattr(reply, field.name) for field in fields(Reply)}
        return cls(**given, blocks=[*getattr(reply, "blocks", ()), *blocks])


def content_of(request: Request, reply: Reply) -> list[Block]:
    text = _after_prefill(request, reply.refusal or reply.text or "")
    said = [{"type": "text", "text": text}] if text else []
    calls = [_call(call) for call in reply.calls]
    content = [*calls, *said] if reply.text_last else [*said, *calls]
    if isinstance(reply, WithBlocks):
        content = [*reply.blocks, *content]
    if (reply.reasoning or thinking.is_on(request)) and (content or reply.finish == "length"):
        content.insert(0, thinking.block(request))
    return [*server_tools.resumed(request), *content]


def _after_prefill(request: Request, text: str) -> str:
    """Leave out the words that the app began the assistant's turn with."""
    begun = [message.text for message in request.messages[-1:] if message.role == "assistant"]
    return text.removeprefix("".join(begun)) or text


def _call(call: Call) -> Block:
    head = {"type": "tool_use", "id": call.id, "name": call.name}
    return {**head, "input": _input(call.arguments), "caller": {"type": "direct"}}


def _input(arguments: str) -> dict[str, Any]:
    """Parse a call's arguments. If they were cut off, keep the values that are whole."""
    if isinstance(whole := values.read(arguments), dict):
        return whole
    try:
        return values.as_dict(jiter.from_json(values.encode(arguments), partial_mode=True))
    except ValueError:
        return {}


def _ending(reply: Reply) -> dict[str, Any]:
    usual = "refusal" if reply.refusal else "tool_use" if reply.calls else "end_turn"
    reason = _STOP_REASONS.get(reply.finish, reply.finish) if reply.finish else usual
    details = {"type": "refusal", "category": None, "explanation": reply.refusal}
    return {
        "stop_reason": reason,
        "stop_sequence": None,
        "stop_details": details if reason == "refusal" else None,
    }


def _counts(request: Request, reply: Reply) -> dict[str, Any]:
    used = tokens.usage(request, reply)
    counts: dict[str, Any] = {
        "input_tokens": used.input - used.cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": used.cached,
        "output_tokens": used.output,
    }
    if used.reasoning:
        counts["output_tokens_details"] = {"thinking_tokens": used.reasoning}
    return counts


def render(request: Request, reply: Reply, reply_id: str, content: list[Block]) -> Wire:
    ending, counts = _ending(reply), _counts(request, reply)
    usage = {
        **counts,
        "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
        "service_tier": "standard",
        "inference_geo": "not_available",
    }
    head = {"model": request.model, "id": reply_id, "type": "message"}
    message = {**head, "role": "assistant", "content": content, **ending, "usage": usage}
    if not request.stream:
        return frames.plain(message)
    message.update(dict.fromkeys(ending), content=[], usage={**usage, "output_tokens": 1})
    events = [frames.frame("message_start", message=message), *_block_events(reply, content)]
    events.insert(2, frames.frame("ping"))
    events.append(frames.frame("message_delta", delta=ending, usage=counts))
    return frames.stream([*events, frames.frame("message_stop")])


def _block_events(reply: Reply, content: list[Block]) -> Iterator[bytes]:
    calls = iter(reply.calls)
    emptied: Block
    for index, block in enumerate(content):
        kind = block["type"]
        if kind in ("text", "thinking"):
            emptied = dict.fromkeys(block.keys() - {"type"}, "")
            deltas = [(kind, kind, piece) for piece in sse.pieces(block[kind], reply.cuts)]
            if kind == "thinking":
                deltas.append(("signature", "signature", block["signature"]))
        elif "input" in block:
            text = next(calls).arguments if kind == "tool_use" else values.dumps(block["input"])
            # The first fragment is empty, and a call with no arguments gets no other.
            pieces = ["", *sse.pieces("" if text == "{}" else text, reply.cuts)]
            emptied, deltas = {"input": {}}, [("input_json", "partial_json", p) for p in pieces]
        else:
            emptied, deltas = {}, []
        yield frames.frame("content_block_start", index=index, content_block={**block, **emptied})
        for name, key, piece in deltas:
            delta = {"type": f"{name}_delta", key: piece}
            yield frames.frame("content_block_delta", index=index, delta=delta)
        yield frames.frame("content_block_stop", index=index)
