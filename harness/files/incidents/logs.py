"""Reading logged messages and request bodies, in the form of any API that we serve."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import Call, Incoming, Message, Request, Tool
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

from .model_call import Unreadable, as_one_reply

_CHAT, _RESPONSES, _ANTHROPIC = "/v1/chat/completions", "/v1/responses", "/v1/messages"
_GEMINI = "/v1beta/models/{}:generateContent"
_ROLES = {
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "ai", "model"], "assistant"),
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["tool", "function"], "tool"),
}
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")
# How Vercel's SDK and Bedrock write calls and results. Taken for text, they would be lost.
_OTHER_FORMS = re.compile(r"tool-call|tool-result|toolUse|toolResult")
_REQUEST_KEYS = ("request", "request_body", "body")
_RESPONSE_KEYS = ("response", "response_body")


class Entry(NamedTuple):
    """What a log has of one call to a model."""

    request: Any  # a body, or a list of messages
    response: Any = None


def entry_of(logged: Any) -> Entry | None:
    """Find a request in a logged value: the value itself, or a field of a logger's record."""
    if is_messages(logged):
        return Entry(logged)
    record = as_dict(logged)
    responses = (_unwrapped(record.get(key)) for key in _RESPONSE_KEYS)
    response = next(filter(_is_response, responses), None)
    if is_body(logged):
        return Entry({k: v for k, v in record.items() if k not in _RESPONSE_KEYS}, response)
    requests = (_unwrapped(record.get(key)) for key in _REQUEST_KEYS)
    request = next((each for each in requests if is_messages(each) or is_body(each)), None)
    return Entry(request, response) if request and "steps" not in record else None


def _is_response(logged: Any) -> bool:
    """Say whether a value is an API's whole reply, and not an error, a status or a stream."""
    return any(as_dict(logged).get(key) for key in ("choices", "candidates", "output", "role"))


def _unwrapped(field: Any) -> Any:
    """Return a record's field as data. It may be JSON text, or lie beside a URL as `body`."""
    field = as_dict(field).get("body", field)
    is_json = isinstance(field, str) and field.lstrip().startswith(("{", "["))
    return values.read(field) if is_json else field


def is_messages(value: Any) -> bool:
    """Say whether a list holds messages, and not, for example, the steps of a scenario."""
    return isinstance(value, list) and any(
        "role" in item or item.get("type") in ("function_call", "function_call_output")
        for item in dicts(value)
    )


def is_body(value: Any) -> bool:
    body = as_dict(value)
    listed = any(is_messages(body.get(key)) for key in ("messages", "input", "contents"))
    lone_text = "model" in body and isinstance(body.get("input"), str)
    return "steps" not in body and (listed or lone_text or bool(dicts(body.get("contents"))))


def request_of(logged: Any) -> Request:
    """Parse a request's body, or a list of messages, with the dialect that it is written in."""
    body = logged if isinstance(logged, dict) else {"messages": logged}
    listed = body.get("messages") or body.get("contents") or body.get("input") or []
    if isinstance(listed, list):
        _check(listed)
    items = dicts(listed)
    if "contents" in body or any("parts" in item for item in items):
        if any("type" in part for item in items for part in dicts(item.get("parts"))):
            request = _parsed(_CHAT, {**body, "messages": []})
            request.messages = of_parts(items)
            return request
        model = as_str(body.get("model")).rpartition("/")[2] or "gemini"
        # Google's SDK takes as `config` what the API has at the top.
        body = {**as_dict(body.get("config")), **_moved(body, "contents")}
        return _parsed(_GEMINI.format(model), body)
    if "input" in body or any("role" not in item for item in items):
        return _parsed(_RESPONSES, _moved(body, "input"))
    if _is_anthropic(body, items):
        return _parsed(_ANTHROPIC, body)
    return _parsed(_CHAT, {**body, "messages": list(map(_as_chat, items))})


def _is_anthropic(body: dict[str, Any], messages: list[dict[str, Any]]) -> bool:
    """Tell Anthropic's form from OpenAI's. A plain conversation differs only in its model."""
    tools = dicts(body.get("tools"))
    if any(each.get("tool_calls") for each in messages) or any("function" in t for t in tools):
        return False
    kinds = [block.get("type") for each in messages for block in dicts(each.get("content"))]
    return (
        "system" in body
        or any("input_schema" in tool for tool in tools)
        or any(kind in _ANTHROPIC_BLOCKS for kind in kinds)
        or ("max_tokens" in body and as_str(body.get("model")).startswith("claude-"))
    )


def _moved(body: dict[str, Any], key: str) -> dict[str, Any]:
    return {key if name == "messages" else name: value for name, value in body.items()}


def _check(listed: list[Any]) -> None:
    for number, item in enumerate(listed, 1):
        if not isinstance(item, dict):
            raise Unreadable(f"message {number} is not an object. Log messages as JSON")
        if "role" in item and as_str(item["role"]).lower() not in _ROLES:
            role = values.clip(repr(item["role"]))
            raise Unreadable(f"message {number} has the role {role}, which no API has")
        if not item.keys() & {"role", "type", "parts"}:
            raise Unreadable(f"message {number} has no `role`")
        for part in dicts(item.get("content")):
            if any(_OTHER_FORMS.fullmatch(word) for word in (*part, as_str(part.get("type")))):
                raise Unreadable(
                    f"message {number} is not in the form of OpenAI's, Anthropic's or Gemini's "
                    "API. Log the body of the request that is sent"
                )


def _parsed(path: str, body: dict[str, Any]) -> Request:
    incoming = Incoming("POST", path)
    dialect = dialects.claiming(incoming)
    assert dialect is not None
    return dialect.parse(incoming, body, Memory(partial=True))


def _as_chat(message: dict[str, Any]) -> dict[str, Any]:
    """Undo what LangChain changes: it has its own roles, and calls with `name` and `args`."""
    role = message["role"].lower()
    changed = {"role": role if role in ("developer", "function") else _ROLES[role]}
    calls = [*dicts(message.get("tool_calls")), *dicts(message.get("invalid_tool_calls"))]
    if not any("args" in call for call in calls):
        return message | changed
    functions = [{"name": call.get("name"), "arguments": call.get("args")} for call in calls]
    listed = [{"id": c.get("id"), "function": f} for c, f in zip(calls, functions, strict=True)]
    return message | changed | {"tool_calls": listed}


def reply_of(output: Any) -> Message | None:
    """Read a logged reply: a text, a message, a list of items or blocks, or a whole response."""
    if isinstance(output, str):
        return Message("assistant", output)
    if isinstance(output, list):
        items = dicts(output)
        if items and all(item.get("type") in ("text", *_ANTHROPIC_BLOCKS) for item in items):
            items = [{"role": "assistant", "content": items}]
    elif choices := dicts(as_dict(output).get("choices") or as_dict(output).get("candidates")):
        items = [as_dict(choices[0].get("message") or choices[0].get("content"))]
    elif isinstance(as_dict(output).get("output"), list):
        items = dicts(output["output"])
    else:
        items = [output] if isinstance(output, dict) else []
    if items and not any(item.keys() & {"role", "type"} for item in items):
        return Message("assistant", values.dumps(output))  # a structured answer
    return as_one_reply(request_of(items).messages) if items else None


def role_of(name: Any) -> Any:
    return _ROLES.get(as_str(name).lower(), "user")


def text_of(value: Any) -> str:
    """Return arguments or a result as the text that was sent. A malformed text stays as it is."""
    return value if isinstance(value, str) else "" if value is None else values.dumps(value)


def of_parts(listed: list[dict[str, Any]]) -> list[Message]:
    """Read messages in OpenTelemetry's form, where each has a role and typed parts."""
    messages = []
    for item in listed:
        texts, calls, results = [], [], []
        for part in dicts(item.get("parts")):
            call_id, name = as_str(part.get("id")), as_str(part.get("name"))
            if part.get("type") == "text":
                texts.append(text_of(part.get("content")))
            elif part.get("type") == "tool_call":
                calls.append(Call(call_id, name, text_of(part.get("arguments"))))
            elif part.get("type") == "tool_call_response":  # pydantic-ai calls it `result`
                result = text_of(part.get("response", part.get("result")))
                results.append(Message("tool", result, call_id=call_id, name=name))
        messages += results
        if texts or calls or not results:
            messages.append(Message(role_of(item.get("role")), "\n".join(texts), calls))
    return messages


def tools_of(definitions: list[Any]) -> list[Tool]:
    """Read tools in the form of any API. One with no name is built in, and is left out."""
    specs = [as_dict(each.get("function")) or each for each in dicts(definitions)]
    return [
        Tool(
            spec["name"],
            as_dict(spec.get("parameters") or spec.get("input_schema")) or None,
            as_str(spec.get("description")),
            custom=spec.get("type") == "custom" and "input_schema" not in spec,
        )
        for spec in specs
        if as_str(spec.get("name"))
    ]
