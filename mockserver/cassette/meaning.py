"""What a request means, as lines of text: equal lines match, and unequal ones make the diff."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from .. import dialects, redact, values
from ..dialects import frames
from ..dialects.store import input_of, is_reference
from ..model import Incoming, Request
from ..values import as_dict, dicts

_PREFIX = re.compile(r"^.*/v\d\w*(?=/)|^[^/]*/+(?=/)|^[^/]+")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _value(value: Any) -> str:
    if isinstance(value, str):
        return " ".join(value.split())
    return json.dumps(_plain(value), ensure_ascii=False, sort_keys=True)


def _digest(data: bytes) -> str:
    return f"({len(data)} bytes, {hashlib.sha256(data).hexdigest()[:16]})"


def lines(incoming: Incoming, request: Request | None = None) -> list[str]:
    """`request` saves parsing the body again."""
    api = dialects.api_of(incoming.path) if incoming.method == "POST" else None
    # Stored history is named by recorded ids, so those are compared, and not what they stand for.
    if api and (request is None or api == "responses"):
        body = frames.loaded(incoming.body)
        request = dialects.parse(incoming.path, body, dialects.Store()) if body else None
    return list(_of_model(request) if request else _of_other(incoming))


def _of_other(incoming: Incoming) -> Iterator[str]:
    yield f"{incoming.method} {_PREFIX.sub('', incoming.path)}"
    for key, value in sorted(parse_qsl(incoming.query)):
        if not redact.is_credential(key):
            yield f"?{key}={value}"
    if body := frames.loaded(incoming.body):
        yield from (f"{key}: {_value(body[key])}" for key in sorted(body))
    elif data := incoming.body:
        boundary = data.partition(b"\r\n")[0] if data.startswith(b"--") else b"--"
        yield f"body: {_digest(data.replace(boundary, b'--'))}"


def _of_model(request: Request) -> Iterator[str]:
    body = request.body
    yield f"{request.api} model: {request.model}"
    for name, tool in sorted(request.tools.items()):
        yield f"tool {name}: {_value(tool.description)} {_value(tool.parameters or {})}"
    built_in = {str(tool.get("type")) for tool in dicts(body.get("tools"))} - {"function", "custom"}
    yield from (f"built-in tool: {kind}" for kind in sorted(built_in))
    if request.choice != "auto":
        yield f"tool_choice: {request.chosen or request.choice}"
    if request.output_schema is not None:
        yield f"response format: {_value(request.output_schema)}"
    if request.api == "responses" and request.stream:
        yield "stream: true"
    for key in ("n", "previous_response_id", "conversation", "prompt"):
        if body.get(key) not in (None, 1):
            yield f"{key}: {_value(body[key])}"
    numbers: dict[str, int] = {}  # an app may give calls ids of its own
    for message in request.messages:
        if message.role == "tool":
            number = numbers.setdefault(message.call_id, len(numbers) + 1)
            yield f"result {number}: {_value(values.read(message.text))}"
        elif message.text.strip() or not message.calls:
            text = (
                values.read(message.text) if message.text.startswith(("{", "[")) else message.text
            )
            yield f"{message.role}: {_value(text)}"
        for call in message.calls:
            number = numbers.setdefault(call.id, len(numbers) + 1)
            yield f"call {number}: {call.name} {_value(values.read(call.arguments or '{}'))}"
    for item in dicts(body.get("messages")) if request.api == "chat" else input_of(body):
        if is_reference(item):
            yield f"item: {item.get('id')}"
        for part in dicts(item.get("content") or item.get("output")):
            if part.get("type") not in _TEXT_PARTS and item.get("type") != "reasoning":
                given = {key: v for key, v in part.items() if v is not None}
                source = as_dict(given.get("image_url")).get("url") or given
                yield f"{part.get('type')}: {_digest(values.encode(_value(source)))}"
