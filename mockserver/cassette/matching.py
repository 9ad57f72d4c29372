"""Writing a request's meaning as lines of text, which are used both to match and to diff."""

from __future__ import annotations

import json
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl

from tooldrill.mockserver import dialects
from tooldrill.mockserver.conversations.text_calls import with_text_calls
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import Call, Incoming, Message, Request
from tooldrill.mockserver.support import secrets, values

from . import archives, bodies

LOOSE_PARTS = ("system", "descriptions", "extra_tools")
RESULTS = "results"  # may differ too, where the tools' results come from the cassette itself
_PREFIX = re.compile(r"^.*/v\d\w*(?=/)|^[^/]*/+(?=/)|^[^/]+")
_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True)
_WHOLE_FLOAT = re.compile(r"\.0\b|e\+\d")


class Line(NamedTuple):
    label: str  # ours, and so never redacted
    text: str
    kind: Literal["", "query", "tool", "system", "echo"] = ""  # an echo follows the model's words
    source: str = ""  # the text with its line breaks, which do not count but help to show a change


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def written(value: Any) -> str:
    """Write a value on one line, in the same way for equal values."""
    if isinstance(value, str):
        return " ".join(value.split())
    text = _ENCODER.encode(value)
    return _ENCODER.encode(_plain(value)) if _WHOLE_FLOAT.search(text) else text


def call_text(call: Call) -> str:
    return f"{call.name} {written(values.read(call.arguments or '{}'))}"


def lines(
    incoming: Incoming, request: Request | None = None, loose: Collection[str] = ()
) -> list[Line]:
    """Return the lines of a request. Pass `request` if it has been parsed already."""
    try:
        if request is not None:
            request = dialects.of(request).as_sent(incoming, request)
        elif (dialect := dialects.claiming(incoming)) and (body := values.loaded(incoming.body)):
            request = dialect.parse(incoming, body, Memory())
        if request is None:
            return list(_of_other(incoming))
        request = request if request.form.in_text else with_text_calls(request)
        found = _of_model(request, described="descriptions" not in loose)
        if RESULTS in loose:
            found = (line._replace(text="") if _is_result(line) else line for line in found)
        return [line for line in found if not (line.kind == "system" and "system" in loose)]
    except RecursionError:
        return [Line("(nested too deeply to compare)", "")]


def _is_result(line: Line) -> bool:
    return line.label.startswith("result ")


def endpoint(incoming: Incoming) -> str:
    """Return a request's path without the server's own prefix."""
    return _PREFIX.sub("", incoming.path)


def _of_other(incoming: Incoming) -> Iterator[Line]:
    yield Line(f"{incoming.method} ", endpoint(incoming))
    for key, value in sorted(parse_qsl(incoming.query)):
        if not secrets.is_credential(key, value):
            yield Line(f"?{key}=", value, "query")
    if body := values.loaded(incoming.body):
        yield from (Line("", f"{key}: {written(body[key])}") for key in sorted(body))
    elif parts := bodies.parts(incoming.body):
        for part in parts:
            head = written(bodies.as_text(part.head))
            yield Line("part: ", f"{head} {content(part.content)}")
    elif incoming.body:
        yield Line("body: ", content(incoming.body))


def content(data: bytes) -> str:
    """Return a whole file as text. A digest would hide what must be redacted or ignored."""
    data = bodies.plain(data) if data.startswith(bodies.GZIP) else data  # gzip notes the time
    if members := archives.members(data):  # and so does a zip file
        return " ".join(f"{info.filename}: {each.decode('latin-1')}" for info, each in members)
    if bodies.is_binary(data):
        return data.decode("latin-1")
    rows = [data] if bodies.parsed(data) is not None else data.splitlines()
    return " ".join(written(bodies.parsed(row) or bodies.as_text(row)) for row in rows)


def _of_model(request: Request, *, described: bool) -> Iterator[Line]:
    dialect = dialects.of(request)
    yield Line(f"{request.dialect} model: ", request.model)
    for name, tool in sorted(request.tools.items()):
        schema = tool.parameters or {}
        if described:
            about, shape = tool.description, written(schema)
            source = f"{about}\n{shape}" if "\n" in about else ""
            yield Line(f"tool {name}: ", f"{written(about)} {shape}", "tool", source)
        else:
            yield Line(f"tool {name}: ", written(_undescribed(schema)), "tool")
    if request.choice != "auto":
        yield Line("tool_choice: ", request.chosen or request.choice)
    if (output := request.output_schema) is not None:
        yield Line("response format: ", written(output if described else _undescribed(output)))
    if request.stream and not dialect.restreams:
        yield Line("stream: ", "true")
    yield from (Line(f"{label}: ", written(value)) for label, value in dialect.particulars(request))
    yield from _of_history(request.messages)
    yield from (Line(f"{kind}: ", written(value)) for kind, value in dialect.attachments(request))


def _undescribed(schema: Any) -> Any:
    """Remove a schema's descriptions. A property that is named `description` stays."""
    if isinstance(schema, list):
        return list(map(_undescribed, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key in ("const", "default", "enum") else _undescribed(value)
        for key, value in schema.items()
        if not (key == "description" and isinstance(value, str))
    }


def _of_history(messages: Sequence[Message]) -> Iterator[Line]:
    numbers = _CallNumbers()
    results: list[tuple[int, str, Any]] = []  # each value, after its call's number and id
    for message in messages:
        if message.role == "tool":
            results.append((numbers.of_result(message), message.call_id, values.read(message.text)))
            continue
        yield from _by_call(results)
        if message.text.strip() or not message.calls:
            is_data = message.text.startswith(("{", "["))
            said = values.read(message.text) if is_data else message.text
            yield Line(
                f"{message.role}: ", written(said), _KINDS.get(message.role, ""), _source(said)
            )
        for call in message.calls:
            yield Line(f"call {numbers.of_call(call)}: ", call_text(call), "echo")
    yield from _by_call(results)


_KINDS: dict[str, Literal["system", "echo"]] = {"system": "system", "assistant": "echo"}


def _source(value: Any) -> str:
    return value if isinstance(value, str) and "\n" in value else ""


def _by_call(results: list[tuple[int, str, Any]]) -> list[Line]:
    """Empty the list, and return its results in call order, since tools finish in any order.

    A call that is not in the request is stored on the server, and so has the recorded id.
    """
    ordered = sorted(results, key=lambda result: result[:2])
    results.clear()
    return [
        Line(f"result {number or place}: ", written(value), "echo", _source(value))
        for place, (number, _, value) in enumerate(ordered, 1)
    ]


class _CallNumbers:
    """Numbers the calls, since an app may give them ids of its own, or none."""

    def __init__(self) -> None:
        self._count = 0
        self._by_id: dict[str, int] = {}
        self._unanswered: dict[str, deque[int]] = defaultdict(deque)  # by name

    def of_call(self, call: Call) -> int:
        self._count += 1
        if call.id:
            self._by_id[call.id] = self._count
        else:
            self._unanswered[call.name].append(self._count)
        return self._count

    def of_result(self, result: Message) -> int:
        """Return the number of a result's call, or 0 if that call is not in the request."""
        if result.call_id in self._by_id:
            return self._by_id[result.call_id]
        waiting = self._unanswered.get(result.name)
        return waiting.popleft() if waiting else 0
