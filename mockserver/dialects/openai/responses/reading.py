"""Reading the Responses API: requests, and other servers' replies."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.openai import fields, frames
from tooldrill.mockserver.dialects.openai.fields import ITEMS
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import ApiError, Call, Message, Reply, Request
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

from . import updates
from .compaction import Compactions
from .store import Item, Store, input_of, is_reference

CALLS = ("function_call", "custom_tool_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def parse(body: dict[str, Any], memory: Memory) -> Request:
    request, store = Request("responses", ITEMS, body, as_str(body.get("model"))), memory.of(Store)
    earlier, whole = store.earlier(body)
    sent = earlier + list(map(store.resolve, input_of(body)))
    items = memory.of(Compactions).expanded(sent)
    if instructions := as_str(body.get("instructions")):
        request.messages.append(Message("system", instructions))
    request.messages += _messages(items)
    if items is not sent:
        request.compacted_tokens = tokens.in_history(_messages(items)) - tokens.in_history(
            _messages(sent)
        )
    hidden = any(is_reference(item) or item.get("type") == "compaction" for item in sent)
    request.history_known = whole and not hidden
    settings = updates.applied(body, changes := updates.among(items))
    request.kept = {"tools_updated": any("tools" in change for change in changes)}
    for holder in (settings, *[item for item in items if "tools" in item]):
        if holder.get("type") != "mcp_list_tools":
            _offer(request, dicts(holder.get("tools")))
    request.tools_known = not body.get("prompt")
    fields.choose(request, body.get("tool_choice"))
    request.parallel = body.get("parallel_tool_calls") is not False
    request.stream = body.get("stream") is True
    output_format = as_dict(settings.get("text")).get("format")
    request.output_schema = fields.output_schema(output_format)
    request.output_name = fields.output_name(output_format)
    return request


def _offer(request: Request, tools: list[dict[str, Any]]) -> None:
    for tool in tools:
        kind = tool.get("type")
        if kind == "namespace":
            _offer(request, dicts(tool.get("tools")))
        elif kind in ("function", "custom"):
            # Here a function is strict unless it says otherwise.
            strict = kind == "function" and tool.get("strict") is not False
            fields.offer(request, tool, custom=kind == "custom", strict=strict)


def _messages(items: list[Item]) -> list[Message]:
    """Turn items into messages, with one assistant message for each turn of the model's."""
    messages: list[Message] = []
    for item in items:
        kind, role = item.get("type"), item.get("role")
        last = messages[-1] if messages and messages[-1].role == "assistant" else None
        if kind in CALLS:
            if last is None:
                messages.append(last := Message("assistant"))
            last.calls = [*last.calls, _call(item)]
        elif kind in OUTPUTS:
            text = fields.text_of(item.get("output"))
            messages.append(Message("tool", text, call_id=as_str(item.get("call_id"))))
        elif role and kind in (None, "message"):
            text = fields.text_of(item.get("content"))
            if role != "assistant":
                messages.append(Message("user" if role == "user" else "system", text))
            elif last and last.calls and not last.text:
                last.text = text
            else:
                messages.append(Message("assistant", text))
    return messages


def _call(item: Item) -> Call:
    custom = item.get("type") == "custom_tool_call"
    arguments = fields.arguments_of(item.get("input" if custom else "arguments"))
    return Call(as_str(item.get("call_id")), as_str(item.get("name")), arguments, custom)


def read(request: Request, body: dict[str, Any], store: Store) -> Reply | ApiError | None:
    if body.get("error"):
        return frames.read_error(body, 200)
    if not isinstance(body.get("output"), list):
        return None
    output = dicts(body["output"])
    store.keep(request.body, as_str(body.get("id")), output)
    reason = as_dict(body.get("incomplete_details")).get("reason")
    reply = _reply(output)
    reply.finish = "length" if reason == "max_output_tokens" else as_str(reason) or None
    return reply


def _reply(output: list[Item]) -> Reply:
    content = [p for i in output if i.get("type") == "message" for p in dicts(i.get("content"))]
    return Reply(
        "\n".join(filter(None, (as_str(part.get("text")) for part in content))) or None,
        [_call(item) for item in output if item.get("type") in CALLS],
        refusal="".join(as_str(part.get("refusal")) for part in content) or None,
    )


def read_stream(
    request: Request, events: Iterable[dict[str, Any]], store: Store
) -> Reply | ApiError | None:
    done: list[Item] = []
    for event in events:
        kind = event.get("type")
        if kind == "error":
            return frames.read_error(event, 200)
        if kind == "response.output_item.done":
            done.append(as_dict(event.get("item")))
        elif kind in _ENDS:
            response = as_dict(event.get("response"))
            return read(request, {**response, "output": response.get("output") or done}, store)
    reply = _reply(done)
    reply.complete = False
    return reply
