"""Reading generateContent: requests, and other servers' replies."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tooldrill.mockserver.model import ApiError, Call, Message, Reply, Request, Tool
from tooldrill.mockserver.support import sse, values
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

from . import frames, models, proto, schemas
from .turns import Part, Turn, paired, turns_of

NAME = "gemini"
# The keys under which clients put a tool's value, since a response must be an object.
_WRAPPERS = ("result", "output", "return_value", "content", "response")
_FINISHES = {"STOP": None, "MAX_TOKENS": "length", "SAFETY": "content_filter"}
_BARE_ERROR = re.compile(rb'^\{\s*"error"', re.MULTILINE)


@dataclass(slots=True)
class ContentRequest(Request):
    as_array: bool = False  # it is streamed as one JSON array, for want of `alt=sse`


def parse(model: str, body: dict[str, Any]) -> ContentRequest:
    given = proto.fields(body)
    request = ContentRequest(NAME, models.form_of(model), body, model, object_arguments=True)
    instruction = proto.repeated(as_dict(given.get("system_instruction")).get("parts"))
    if system := "\n".join(filter(None, (as_str(p.get("text")) for p in dicts(instruction)))):
        request.messages.append(Message("system", system))
    request.messages += _messages(turns_of(given.get("contents")))
    request.tools = {tool.name: tool for tool in _tools(values.dumps(given.get("tools")))}
    _choose(request, proto.fields(given.get("tool_config")).get("function_calling_config"))
    config = proto.fields(given.get("generation_config"))
    request.stops = list(map(as_str, proto.repeated(config.get("stop_sequences"))))
    request.output_schema = _output_schema(config)
    request.output_name = as_str((request.output_schema or {}).get("title"))
    if given.get("cached_content"):  # it may hold the tools, and the start of the history
        request.tools_known, request.history_known = bool(request.tools), False
    return request


@lru_cache(maxsize=16)
def _tools(as_json: str) -> list[Tool]:
    """Parse the tools. This is cached, since an app sends the same ones again and again."""
    return [
        Tool(
            name,
            _schema(each, "parameters_json_schema", "parameters"),
            as_str(each.get("description")),
        )
        for _, each in declarations({"tools": json.loads(as_json)})
        if (name := as_str(each.get("name")))
    ]


def declarations(body: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the path and the fields of each function that the request declares."""
    for t, tool in enumerate(proto.repeated(body.get("tools"))):
        for k, each in enumerate(proto.repeated(proto.fields(tool).get("function_declarations"))):
            yield f"tools[{t}].function_declarations[{k}]", proto.fields(each)


def _schema(holder: dict[str, Any], as_json: str, as_googles: str) -> dict[str, Any] | None:
    return as_dict(holder.get(as_json)) or schemas.as_json_schema(holder.get(as_googles)) or None


def _output_schema(config: dict[str, Any]) -> dict[str, Any] | None:
    if config.get("response_mime_type") == "application/json":
        return _schema(config, "response_json_schema", "response_schema") or {}
    for form in proto.repeated(config.get("response_format")):
        text = proto.fields(proto.fields(form).get("text"))
        if proto.enum(text.get("mime_type")).endswith("JSON"):
            return as_dict(text.get("schema") or text.get("json_schema"))
    return None


def _choose(request: Request, given: Any) -> None:
    config = proto.fields(given)
    mode = config.get("mode")
    allowed = proto.repeated(config.get("allowed_function_names"))
    if allowed:
        request.tools = {name: tool for name, tool in request.tools.items() if name in allowed}
    if mode == 3 or proto.enum(mode) == "NONE":
        request.choice = "none"
    elif mode == 2 or proto.enum(mode) == "ANY":
        request.choice = "required"
        if len(allowed) == 1 and request.tools:
            request.choice, request.chosen = "named", allowed[0]


def _messages(turns: list[Turn]) -> list[Message]:
    messages: list[Message] = []
    asked: list[Part] = []
    for turn in turns:
        if turn.by_model:
            asked = turn.functions
            calls = [_call(part.function) for part in asked]
            messages.append(Message("assistant", _said(part.fields for part in turn.parts), calls))
            continue
        messages += _results(turn.functions, asked, messages[-1] if asked else None)
        if len(turn.parts) > len(turn.functions):
            messages += _user_messages(turn)
    return messages


def _said(parts: Iterable[dict[str, Any]]) -> str:
    """Join the text of these parts, which may be a stream's fragments. Thoughts are left out."""
    return "".join([as_str(part.get("text")) for part in parts if not part.get("thought")])


def _user_messages(turn: Turn) -> list[Message]:
    """Make one message for each content. Media beside a function's response are left out."""
    texts: dict[int, list[str]] = {}
    for part in turn.parts:
        if (text := as_str(part.fields.get("text"))) or not turn.functions:
            texts.setdefault(part.content, []).append(text)
    return [Message("user", "\n".join(filter(None, each))) for each in texts.values()]


def _call(function: dict[str, Any]) -> Call:
    arguments = values.dumps(function.get("args", {}))
    return Call(as_str(function.get("id")), as_str(function.get("name")), arguments)


def _results(responses: list[Part], asked: list[Part], said: Message | None) -> Iterator[Message]:
    """Make a result for each response. It shares an id with its call, if either has one."""
    for response, answered in paired(asked, responses):
        call_id = as_str(response.function.get("id"))
        if answered and said:
            call = said.calls[asked.index(answered)]
            call_id = call.id = call.id or call_id
        name = as_str(response.function.get("name"))
        text, *others = _readings(response.function.get("response", {}), name)
        failed = bool(as_dict(response.function.get("response")).get("error"))
        yield Message("tool", text, (), call_id, name, other_readings=others, is_error=failed)


def _readings(response: Any, name: str) -> list[str]:
    """List the ways to read a response, the likeliest first.

    A response's only key may be the client's wrapping, or a part of the tool's own value.
    """
    whole = values.dumps(response)
    inner = as_dict(response)
    if len(inner) == 2 and inner.get("name") == name:
        inner = {key: value for key, value in inner.items() if key != "name"}
    if len(inner) != 1:
        return [whole]
    ((key, value),) = inner.items()
    bare = values.text_or_json(value)
    return [bare, whole] if key in _WRAPPERS and bare.strip() else [whole, bare]


def read(body: bytes) -> Reply | ApiError | None:
    """Parse the first candidate of a reply, which is plain, a stream of events, or an array."""
    if sse.is_stream(body):
        if bare := _BARE_ERROR.search(body):
            return frames.read_error(body[bare.start() :], 200)
        return _joined(list(sse.events(body)), streamed=True)
    document = values.read(body.decode("utf-8", "replace"))
    chunks = dicts(proto.repeated(document))
    if not any(chunk.keys() & {"candidates", "promptFeedback", "error"} for chunk in chunks):
        return None
    return _joined(chunks, streamed=isinstance(document, list))


def _joined(chunks: list[dict[str, Any]], *, streamed: bool) -> Reply | ApiError:
    parts: list[dict[str, Any]] = []
    reason = ""
    for chunk in chunks:
        if chunk.get("error"):
            return frames.error_in(chunk, 200)
        if as_dict(chunk.get("promptFeedback")).get("blockReason"):
            reason = "SAFETY"
        for candidate in dicts(chunk.get("candidates")):
            if not candidate.get("index"):
                parts += map(proto.fields, dicts(as_dict(candidate.get("content")).get("parts")))
                reason = str(candidate.get("finishReason") or reason)
    calls = [_call(proto.fields(p["function_call"])) for p in parts if "function_call" in p]
    finish = _FINISHES.get(reason, reason or None)
    return Reply(_said(parts) or None, calls, finish, complete=bool(reason) or not streamed)
