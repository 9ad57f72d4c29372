"""Telling a log or a trace from a scenario or a cassette, and opening it."""

from __future__ import annotations

import json
import re
from typing import Any

from tooldrill.mockserver.model import Request
from tooldrill.mockserver.support import limits, values, yamlfile
from tooldrill.mockserver.support.errors import FileError

from . import conventions, logs, spans
from .model_call import ModelCall, Unreadable
from .rebuilding import Incident, incident

_SIGNS = re.compile(
    r"""["'](role|contents|resourceSpans|resource_spans|observations|attributes|spans|traceId)\\?["']"""
)
_OTHER_FILES = re.compile(r"""["'](interactions|http_interactions|log|steps)["']\s*:""")
_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined each have their byte order mark
_PRINTED = (
    "looks like printed Python, but is not one whole list or dict of plain values. Log it with "
    "`json.dumps`, and the SDK's objects with `model_dump()`"
)


def of_file(path: str, content: bytes) -> Incident | None:
    """Open a log or a trace, which may be several JSON values. Return None for any other file."""
    encoding = json.detect_encoding(content)
    start = content[: 2**16].decode(encoding, "replace").lstrip()
    if not start.startswith(("{", "[")) or not (sign := _SIGNS.search(start)):
        return None
    if _OTHER_FILES.search(start, 0, sign.start()):
        return None
    if len(content) > limits.TRACE_BYTES:
        cause = f"is over the limit of {limits.TRACE_BYTES >> 20} MiB for a log or a trace"
        raise FileError(path, f"{cause}. Keep only the conversation that went wrong")
    try:
        text = content.decode(encoding)
        found = _values(text)
    except UnicodeDecodeError:
        raise FileError(path, "is not UTF-8 text; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        if isinstance(printed := values.read(text), dict | list):  # as Python's `print` gives it
            return of_data(path, printed)
        if path.lower().endswith((".yaml", ".yml")):
            return None
        if text.startswith("'", error.pos):
            raise FileError(path, _PRINTED, error.lineno) from None
        is_cut = not text[error.pos :].strip() or error.msg.startswith("Unterminated")
        problem = re.sub(r"( starting)? at$", "", error.msg)  # the message gives the line instead
        advice = "It may be cut short" if is_cut else "JSON has no comments and no trailing commas"
        raise FileError(path, f"is not valid JSON: {problem}. {advice}", error.lineno) from None
    except (ValueError, RecursionError):
        raise FileError(path, "nests too deeply, or has a number that is too long") from None
    return of_data(path, found[0] if len(found) == 1 else found)


def _values(text: str) -> list[Any]:
    decoder, found, at = json.JSONDecoder(), [], 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        value, at = decoder.raw_decode(text, space.end())
        found.append(value)
    return found


def of_data(path: str, data: Any) -> Incident | None:
    try:
        if isinstance(data, str):  # JSON that was encoded twice
            data = values.read(data)
        if entry := logs.entry_of(data):
            return _of_logs(path, [entry])
        entries = list(map(logs.entry_of, values.as_list(data)))
        if entries and all(entries):
            return _of_records(path, entries)
        if spans.is_trace(data):
            calls, notes = conventions.calls_in(list(spans.spans_in(data)))
            found = incident(path, calls, "a trace")
            found.notes = notes
            return found
        if any(entries):
            return _of_records(path, entries)
    except Unreadable as error:
        raise FileError(path, str(error)) from None
    except RecursionError:
        raise FileError(path, f"nests deeper than {limits.DEPTH} levels") from None
    return None


def _of_records(path: str, entries: list[logs.Entry | None]) -> Incident:
    """Open a logger's records. Some may be about other things, or have been cut short."""
    found = _of_logs(path, list(filter(None, entries)))
    if others := entries.count(None):
        found.notes = [
            f"{others} of its {len(entries)} records were left out, since they hold no whole "
            f"request. The first is record {entries.index(None) + 1}"
        ]
    return found


def _of_logs(path: str, entries: list[logs.Entry]) -> Incident:
    if yamlfile.too_deep([list(entry) for entry in entries]):
        raise RecursionError
    requests = [logs.request_of(entry.request) for entry in entries]
    # Where every request of a loop was logged, the last one holds all the others.
    calls = [
        _call_of(request, entry.response)
        for entry, request, later in zip(entries, requests, [*requests[1:], None], strict=True)
        if not (later and _is_continued_in(request, later))
    ]
    found = incident(path, calls, "a log")
    last = entries[-1].request
    if calls[-1].reply is None:
        found.last_request = requests[-1]
        found.is_whole_body = isinstance(last, dict) and ("model" in last or "contents" in last)
    return found


def _is_continued_in(request: Request, later: Request) -> bool:
    return later.messages[: len(request.messages)] == request.messages


def _call_of(request: Request, response: Any) -> ModelCall:
    """Make a model call of a log. With no response, a last message of the model's is the reply."""
    asked, reply = request.messages, logs.reply_of(response)
    if reply is None and len(asked) > 1 and asked[-1].role == "assistant":
        asked, reply = asked[:-1], asked[-1]
    return ModelCall(asked, reply, list(request.tools.values()), request.model)
