"""Reading chat completions: requests, and other servers' replies."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tooldrill.mockserver.dialects.openai import fields, frames
from tooldrill.mockserver.dialects.openai.fields import LEGACY, TOOLS
from tooldrill.mockserver.model import ApiError, Call, Message, Reply, Request
from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dicts


def parse(body: dict[str, Any]) -> Request:
    legacy = bool(body.get("functions")) and not body.get("tools")
    messages = [_message(raw) for raw in as_list(body.get("messages")) if isinstance(raw, dict)]
    if not body.get("tools") and messages and messages[-1].role == "tool":
        legacy = legacy or not messages[-1].call_id
    request = Request(
        "chat", LEGACY if legacy else TOOLS, body, as_str(body.get("model")), messages
    )
    for tool in dicts(body.get("functions" if legacy else "tools")):
        spec = tool if legacy else as_dict(tool.get("function") or tool.get("custom"))
        fields.offer(request, spec, custom="custom" in tool, strict=spec.get("strict") is True)
    fields.choose(request, body.get("function_call" if legacy else "tool_choice"))
    request.parallel = not legacy and body.get("parallel_tool_calls") is not False
    stop = body.get("stop")
    request.stops = [stop] if isinstance(stop, str) else list(map(as_str, as_list(stop)))
    request.stream = body.get("stream") is True
    request.output_schema = fields.output_schema(body.get("response_format"))
    request.output_name = fields.output_name(body.get("response_format"))
    return request


def _message(raw: dict[str, Any]) -> Message:
    role, text = raw.get("role"), raw.get("content")
    if not isinstance(text, str):
        text = "" if text is None else fields.text_of(text)
    if role == "user":
        return Message("user", text)
    if role == "tool" or role == "function":
        return Message("tool", text, (), as_str(raw.get("tool_call_id")), as_str(raw.get("name")))
    if role == "assistant":
        return Message("assistant", text, _calls(raw))
    return Message("system" if role == "system" or role == "developer" else "user", text)


def _calls(message: dict[str, Any]) -> list[Call]:
    if listed := message.get("tool_calls"):
        return [_call(call) for call in as_list(listed) if isinstance(call, dict)]
    legacy = as_dict(message.get("function_call"))
    return [_call({"function": legacy})] if legacy.get("name") else []


def _call(raw: dict[str, Any]) -> Call:
    function, call_id = raw.get("function"), raw.get("id")
    if type(function) is dict and type(call_id) is str:  # the usual form: a history has hundreds
        name, given = function.get("name"), function.get("arguments")
        if type(name) is str and type(given) is str:
            return Call(call_id, name, given)
    custom = not raw.get("function") and "custom" in raw
    spec = as_dict(raw.get("custom" if custom else "function"))
    arguments = fields.arguments_of(spec.get("input" if custom else "arguments"))
    return Call(as_str(raw.get("id")), as_str(spec.get("name")), arguments, custom)


def read(body: dict[str, Any]) -> Reply | None:
    for choice in dicts(body.get("choices")):
        message = as_dict(choice.get("message"))
        return Reply(
            fields.text_of(message.get("content")) or None,
            _calls(message),
            as_str(choice.get("finish_reason")) or None,
            as_str(message.get("refusal")) or None,
        )
    return None


def read_stream(chunks: Iterable[dict[str, Any]], *, ended: bool) -> Reply | ApiError:
    """Join the first choice of a stream, allowing for the habits of other providers."""
    text, refusal, finish = [], [], ""
    calls: list[Call] = []
    by_index: dict[str, Call] = {}
    for chunk in chunks:
        if chunk.get("error"):
            return frames.read_error(chunk, 200)
        for choice in dicts(chunk.get("choices")):
            if choice.get("index"):
                continue
            delta = as_dict(choice.get("delta"))
            text.append(fields.text_of(delta.get("content")))
            refusal.append(as_str(delta.get("refusal")))
            finish = as_str(choice.get("finish_reason")) or finish
            legacy = as_dict(delta.get("function_call"))
            fragments = [{"function": legacy}] if any(legacy.values()) else []
            for raw in dicts(delta.get("tool_calls")) or fragments:
                _join(raw, calls, by_index)
    whole = bool(finish) or ended
    said = "".join(text) or None
    return Reply(said, calls, finish or None, "".join(refusal) or None, complete=whole)


def _join(raw: dict[str, Any], calls: list[Call], by_index: dict[str, Call]) -> None:
    piece, index = _call(raw), str(raw.get("index"))
    call = by_index.get(index)
    if (
        call is None
        or (piece.id not in ("", call.id) and call.id)
        or (piece.name and "index" not in raw and not piece.id)
    ):
        calls.append(piece)
        by_index[index] = piece
    else:
        call.id, call.name = call.id or piece.id, call.name or piece.name
        call.arguments += piece.arguments
