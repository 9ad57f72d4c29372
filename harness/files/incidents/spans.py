"""Finding the spans in a trace, whichever exporter wrote it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dicts

# What holds spans or log records in OTLP, and in the exports of Tempo, Jaeger and Langfuse.
_CONTAINERS = (
    *("resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "spans", "batches"),
    *("resourceLogs", "scopeLogs", "logRecords", "data", "traces", "observations"),
)
_SPAN_IDS = ("spanId", "span_id", "spanID", "traceId", "context")
_DETAILS = "gen_ai.client.inference.operation.details"


@dataclass(slots=True)
class Span:
    name: str
    attributes: dict[str, Any]
    start: float  # in seconds
    end: float
    error: str


def spans_in(value: Any) -> Iterator[Span]:
    for item in dicts(value if isinstance(value, list) else [value]):
        if "attributes" in item or "tags" in item and "spanID" in item:
            if any(key in item for key in _SPAN_IDS) or "name" in item:
                yield _span(item)
        elif isinstance(item.get("type"), str) and item.keys() & {"startTime", "input", "traceId"}:
            if item["type"].isupper():
                yield _observation(item)
        for key in _CONTAINERS:
            if isinstance(item.get(key), list):
                yield from spans_in(item[key])


def is_trace(value: Any) -> bool:
    """Say whether a value is laid out as a trace, even one with no spans."""
    return bool(as_dict(value).keys() & {"resourceSpans", "observations"}) or any(spans_in(value))


def _span(item: dict[str, Any]) -> Span:
    attributes = _attributes(item.get("attributes") or item.get("tags"))
    for event in dicts(item.get("events")):
        if event.get("name") == _DETAILS:
            attributes |= _attributes(event.get("attributes"))
    status = as_dict(item.get("status"))
    code = str(status.get("code", status.get("status_code")))
    failed = code == "2" or code.endswith("ERROR")
    said = as_str(status.get("message") or status.get("description")) or "The request failed."
    start = _time(item, "startTimeUnixNano", "start_time_unix_nano", "timeUnixNano", "start_time")
    end = _time(item, "endTimeUnixNano", "end_time_unix_nano", "end_time")
    name = as_str(item.get("name") or item.get("operationName"))
    return Span(name, attributes, start or _time(item, "startTime"), end, said * failed)


def _observation(item: dict[str, Any]) -> Span:
    """Give an observation from Langfuse's API the attributes with which its SDK sends one."""
    fields = {"type": item["type"].lower(), "model.name": item.get("model")}
    fields |= {key: item.get(key) for key in ("input", "output")}
    attributes = {f"langfuse.observation.{k}": v for k, v in fields.items() if v is not None}
    said = as_str(item.get("statusMessage")) or "The request failed."
    times = _time(item, "startTime"), _time(item, "endTime")
    return Span(as_str(item.get("name")), attributes, *times, said * (item.get("level") == "ERROR"))


def _time(item: dict[str, Any], *keys: str) -> float:
    given = str(next((item[key] for key in keys if item.get(key)), 0))
    try:
        return int(given) / 1e9 if given.isdecimal() else datetime.fromisoformat(given).timestamp()
    except (ValueError, OverflowError):
        return 0


def _attributes(given: Any) -> dict[str, Any]:
    if isinstance(given, dict):
        return dict(given)
    return {as_str(pair.get("key")): _value(pair.get("value")) for pair in dicts(given)}


def _value(value: Any) -> Any:
    """Unwrap one of OTLP's typed values, such as {"stringValue": "a"}."""
    if not isinstance(value, dict):
        return value
    kind = next(iter(value), "")
    inner: Any = value.get(kind)
    if kind.startswith("array"):
        return list(map(_value, as_list(as_dict(inner).get("values"))))
    if kind.startswith("kvlist"):
        return _attributes(as_dict(inner).get("values"))
    is_number = kind.startswith("int") and as_str(inner).lstrip("-").isdecimal()
    return int(inner[:20]) if is_number else inner
