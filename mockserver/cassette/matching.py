"""What a request means, as lines of text: equal lines match, and unequal ones make the diff."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from tooldrill.mockserver import dialects
from tooldrill.mockserver.conversations.text_calls import with_text_calls
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import Incoming, Request
from tooldrill.mockserver.support import redact, values

_PREFIX = re.compile(r"^.*/v\d\w*(?=/)|^[^/]*/+(?=/)|^[^/]+")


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
    if request is not None:
        request = dialects.of(request).as_sent(incoming, request)
    elif (dialect := dialects.claiming(incoming)) and (body := values.loaded(incoming.body)):
        request = dialect.parse(incoming, body, Memory())
    if request is None:
        return list(_of_other(incoming))
    return list(_of_model(request if request.form.in_text else with_text_calls(request)))


def _of_other(incoming: Incoming) -> Iterator[str]:
    yield f"{incoming.method} {_PREFIX.sub('', incoming.path)}"
    for key, value in sorted(parse_qsl(incoming.query)):
        if not redact.is_credential(key):
            yield f"?{key}={value}"
    if body := values.loaded(incoming.body):
        yield from (f"{key}: {_value(body[key])}" for key in sorted(body))
    elif data := incoming.body:
        boundary = data.partition(b"\r\n")[0] if data.startswith(b"--") else b"--"
        yield f"body: {_digest(data.replace(boundary, b'--'))}"


def _of_model(request: Request) -> Iterator[str]:
    dialect = dialects.of(request)
    yield f"{request.dialect} model: {request.model}"
    for name, tool in sorted(request.tools.items()):
        yield f"tool {name}: {_value(tool.description)} {_value(tool.parameters or {})}"
    if request.choice != "auto":
        yield f"tool_choice: {request.chosen or request.choice}"
    if request.output_schema is not None:
        yield f"response format: {_value(request.output_schema)}"
    if request.stream and not dialect.restreams:
        yield "stream: true"
    yield from (f"{label}: {_value(value)}" for label, value in dialect.particulars(request))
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
    for kind, value in dialect.attachments(request):
        yield f"{kind}: {_digest(values.encode(_value(value)))}"
