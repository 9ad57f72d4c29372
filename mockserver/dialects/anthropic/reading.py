"""Reading the Messages API: requests, and other servers' replies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from tooldrill.mockserver.model import ApiError, Call, CallIds, Form, Message, Reply, Request, Tool
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dicts

from . import frames

Block = dict[str, Any]
FORM = Form("anthropic", "Anthropic's Messages API", CallIds("toolu_01", 22))
THINKING = ("thinking", "redacted_thinking")

# The app runs these built-in tools itself, and no request gives their schemas.
_RUN_BY_APP = ("bash_", "browser_", "computer_", "memory_", "text_editor_")
_SAID = ("text", "tool_use", "tool_result", *THINKING)
_FINISHES = {
    "tool_use": None,
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_FRAGMENTS = ("text", "thinking", "signature", "partial_json")


def is_own_tool(tool: dict[str, Any]) -> bool:
    return tool.get("type") in (None, "custom")


def blocks_of(content: Any) -> list[Block]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else dicts(content)


def parse(body: dict[str, Any]) -> Request:
    request = Request(FORM.name, FORM, body, as_str(body.get("model")))
    if system := _text(blocks_of(body.get("system"))):
        request.messages.append(Message("system", system))
    for raw in dicts(body.get("messages")):
        request.messages += _messages(raw.get("role"), blocks_of(raw.get("content")))
    request.history_known = as_dict(body.get("thread")).get("type") != "continue"
    _offer(request, tools := dicts(body.get("tools")))
    built_in = [tool for tool in tools if not is_own_tool(tool)]
    request.kept = {"thinking": as_dict(body.get("thinking")), "built_in": built_in}
    choice = as_dict(body.get("tool_choice"))
    match choice.get("type"):
        case "any":
            request.choice = "required"
        case "none":
            request.choice = "none"
        case "tool":
            request.choice, request.chosen = "named", as_str(choice.get("name"))
    request.parallel = choice.get("disable_parallel_tool_use") is not True
    request.stream = body.get("stream") is True
    request.object_arguments = not request.stream
    request.stops = list(map(as_str, as_list(body.get("stop_sequences"))))
    if form := as_dict(body.get("output_config")).get("format") or body.get("output_format"):
        request.output_schema = as_dict(as_dict(form).get("schema"))
        request.output_name = as_str(request.output_schema.get("title"))
    return request


def _offer(request: Request, tools: list[dict[str, Any]]) -> None:
    request.tools_known = request.history_known
    for tool in tools:
        if is_own_tool(tool) and (name := as_str(tool.get("name"))):
            schema, about = as_dict(tool.get("input_schema")), as_str(tool.get("description"))
            request.tools[name] = Tool(name, schema or None, about, tool.get("strict") is True)
        elif as_str(tool.get("type")).startswith(_RUN_BY_APP):
            request.tools_known = False


def _messages(role: Any, blocks: list[Block]) -> Iterator[Message]:
    if role == "assistant":
        yield Message("assistant", _text(blocks, ""), _calls(blocks))
    elif role == "system":
        yield Message("system", _text(blocks))
    else:
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for result in results:
            call_id, failed = as_str(result.get("tool_use_id")), result.get("is_error") is True
            yield Message("tool", _result(result), call_id=call_id, is_error=failed)
        if (text := _text(blocks)) or not results:
            yield Message("user", text)


def _text(blocks: list[Block], between: str = "\n") -> str:
    return between.join([as_str(b.get("text")) for b in blocks if b.get("type") == "text"])


def _result(result: Block) -> str:
    content = result.get("content")
    if isinstance(content, str) or content is None:
        return content or ""
    if not isinstance(content, list) or not all(as_dict(part).get("type") for part in content):
        return values.dumps(content)
    # A picture alone is no empty result.
    return _text(content) or " ".join(f"[{b['type']}]" for b in content if b["type"] != "text")


def _calls(blocks: list[Block]) -> list[Call]:
    return [
        Call(as_str(block.get("id")), as_str(block.get("name")), _arguments(block))
        for block in blocks
        if block.get("type") == "tool_use"
    ]


def _arguments(block: Block) -> str:
    return as_str(block.get("partial_json")) or values.dumps(block.get("input", {}))


def attachments(body: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the pictures, documents and other files that the app or its tools sent."""
    for message in dicts(body.get("messages")):
        for block in dicts(message.get("content")) if message.get("role") != "assistant" else ():
            inner = dicts(block.get("content")) if block.get("type") == "tool_result" else [block]
            for part in inner:
                if part.get("type") not in _SAID:
                    given = {k: v for k, v in part.items() if v and k != "cache_control"}
                    yield str(part.get("type")), given


def reply_of(message: dict[str, Any]) -> Reply:
    blocks, reason = dicts(message.get("content")), as_str(message.get("stop_reason"))
    reply = Reply(_text(blocks, "") or None, _calls(blocks), _FINISHES.get(reason, reason or None))
    reply.reasoning = any(block.get("type") in THINKING for block in blocks)
    reply.refusal = as_str(as_dict(message.get("stop_details")).get("explanation")) or None
    return reply


def joined(events: Iterable[dict[str, Any]]) -> dict[str, Any] | ApiError:
    """Join a stream's events into one message. A call's input stays text, in `partial_json`."""
    message: dict[str, Any] = {}
    blocks: dict[str, Block] = {}
    for event in events:
        index, delta = str(event.get("index")), as_dict(event.get("delta"))
        match event.get("type"):
            case "error":
                return frames.read_error(event, 200)
            case "message_start":  # a call that the server's own code makes comes whole, in here
                message = as_dict(event.get("message"))
            case "content_block_start":
                blocks[index] = as_dict(event.get("content_block"))
            case "content_block_delta" if index in blocks:
                for key in filter(delta.get, _FRAGMENTS):
                    blocks[index][key] = as_str(blocks[index].get(key)) + as_str(delta[key])
            case "message_delta":
                message.update(delta)
    return {**message, "content": [*dicts(message.get("content")), *blocks.values()]}
