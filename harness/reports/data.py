"""A run as redacted JSON data, in the form that docs/ci.md describes."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from tooldrill.harness.judge.verdict import Run

if TYPE_CHECKING:
    from tooldrill.harness.judge.findings import Finding
    from tooldrill.mockserver.model import Call
    from tooldrill.mockserver.transcript import Exchange

Data = dict[str, Any]
_Clean = Callable[[str], str]

_TEXT_CHARS = 10_000  # of any one string
_MESSAGES = 40  # new in one request
_BODY_CHARS = 200_000  # new in one raw request
_RUN_CHARS = 1_000_000  # of a run's raw requests; those with a finding are kept beyond it


def to_data(run: Run, *, raw: bool = True) -> Data:
    """Everything that reports say about a run. `raw=False` leaves out the request bodies."""
    redact = run.redactor.text

    def whole(text: str) -> str:
        # Neither UTF-8 nor xdist can carry a lone surrogate.
        return redact(text).encode("utf-8", "backslashreplace").decode("utf-8")

    @cache
    def clean(text: str) -> str:
        return _shorten(whole(text), _TEXT_CHARS)  # in this order, or half a secret would stay

    timeline = [_step(exchange, clean) for exchange in run.exchanges]
    if raw:
        _add_bodies(run, timeline, clean, whole)
    outcome = run.outcome and {
        "kind": run.outcome.kind,
        "summary": clean(run.outcome.summary),
        "exception": clean(run.outcome.exception),
        "trace": clean(run.outcome.trace),
        "output": run.outcome.output and clean(run.outcome.output),
    }
    return {
        "name": clean(run.name),
        "ok": run.ok,
        "status": _status(run),
        "skipped": run.skipped and clean(run.skipped),
        "family": run.family,
        "command": [whole(argument) for argument in run.command],
        "seconds": round(run.seconds, 3),
        "findings": [_finding(finding, clean) for finding in run.findings],
        "allowed": [_finding(finding, clean) for finding in run.allowed],
        "outcome": outcome,
        "unwatched_tools": [clean(name) for name in run.unwatched],
        "timeline": timeline,
        "tools": _tools(run, clean),
    }


def _shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}[... {len(text) - 2 * half} characters cut ...]{text[-half:]}"


def _tools(run: Run, clean: _Clean) -> Data:
    offered = [name for e in run.exchanges if e.request for name in e.request.tools]
    called = [call.name for exchange in run.exchanges for call in exchange.calls]
    return {
        "offered": list(map(clean, dict.fromkeys([*run.tools_offered, *offered]))),
        "called": list(map(clean, dict.fromkeys([*run.tools_followed, *called]))),
    }


def _status(run: Run) -> str:
    if not run.ok:
        return "failed"
    if run.skipped is not None:
        return "skipped"
    return "warned" if run.findings else "passed"


def _finding(finding: Finding, clean: _Clean) -> Data:
    return {
        "check": finding.check,
        "severity": finding.severity,
        "message": clean(finding.message),
        "request": finding.request,
        "hint": clean(finding.hint),
        "blame": finding.blame,
        "count": finding.count,
        "circumstances": list(finding.circumstances),
    }


def _step(exchange: Exchange, clean: _Clean) -> Data:
    request, reply, error = exchange.request, exchange.reply, exchange.error
    sent = _sent(exchange, clean)
    return {
        "request": exchange.number,
        "conversation": exchange.conversation and exchange.conversation.number,
        "endpoint": clean(f"{exchange.method} {exchange.path}"),
        "dialect": request and request.form.name,
        "stream": bool(request and request.stream),
        "tools": [clean(name) for name in request.tools] if request else [],
        "repeats": exchange.link.repeats and exchange.link.repeats.number,
        "sent": sent[-_MESSAGES:],
        "sent_cut": max(0, len(sent) - _MESSAGES),
        "reply": reply
        and {
            "text": reply.text and clean(reply.text),
            "calls": [_call(call, clean) for call in reply.calls],
            "refusal": reply.refusal and clean(reply.refusal),
            "finish": reply.finish and clean(reply.finish),
            "complete": reply.complete,
        },
        "error": error and {"status": error.status, "message": clean(error.message)},
        "fault": exchange.fault and exchange.fault.name,
        "lost": exchange.lost,
    }


def _call(call: Call, clean: _Clean) -> Data:
    return {"id": clean(call.id), "name": clean(call.name), "arguments": clean(call.arguments)}


def _sent(exchange: Exchange, clean: _Clean) -> list[Data]:
    """What is new in a request, less its echo of the reply before."""
    follows = exchange.link.follows
    names = {call.id: call.name for call in follows.calls} if follows else {}
    said = (follows.reply.text or "").strip() if follows and follows.reply else None
    asked = {call.name for call in follows.calls} if follows else set()
    sent = []
    for message in exchange.link.added:
        names.update((call.id, call.name) for call in message.calls)
        if message.role == "assistant" and (
            all(call.name in asked for call in message.calls)
            if message.calls
            else message.text.strip() == said
        ):
            continue
        entry: Data = {"role": message.role, "text": clean(message.text)}
        if message.calls:
            entry["calls"] = [_call(call, clean) for call in message.calls]
        if message.role == "tool":
            entry["tool"] = clean(message.name or names.get(message.call_id, ""))
            entry["call_id"] = clean(message.call_id)
        sent.append(entry)
    return sent


def _add_bodies(run: Run, timeline: list[Data], clean: _Clean, whole: _Clean) -> None:
    """A loop resends its history, so keep only what each body adds to an earlier one."""
    pinned = {finding.request for finding in run.findings}
    latest: dict[int | None, tuple[int, str]] = {}
    room = _RUN_CHARS
    for exchange, step in zip(run.exchanges, timeline, strict=True):
        if room <= 0 and exchange.number not in pinned:
            step["raw"] = None
            continue
        body = whole(_body(exchange, clean))
        base, before = latest.get(step["conversation"], (None, ""))
        head = _shared(before, body)
        tail = _shared(before[head:][::-1], body[head:][::-1])
        text = _shorten(body[head : len(body) - tail], _BODY_CHARS)
        step["raw"] = {"base": base, "head": head, "text": text, "tail": tail}
        room -= len(text)
        kept = body[:head] + text + body[len(body) - tail :]
        latest[step["conversation"]] = exchange.number, kept


def _body(exchange: Exchange, clean: _Clean) -> str:
    text = exchange.raw.decode("utf-8", "replace")
    try:
        # String by string, since JSON's escapes would hide a secret from its pattern.
        return json.dumps(_walk(json.loads(text), clean), ensure_ascii=False, separators=(",", ":"))
    except (ValueError, RecursionError):
        return clean(text)


def _walk(value: Any, clean: _Clean) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, list):
        return [_walk(item, clean) for item in value]
    if isinstance(value, dict):
        return {clean(key): _walk(item, clean) for key, item in value.items()}
    return value


def _shared(one: str, other: str) -> int:
    """The length of the common prefix, by halving: slices compare at the speed of C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low
