"""Turning a run into the redacted JSON data that docs/reference/reports.md describes."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from tooldrill.harness.judge.findings import Finding
from tooldrill.harness.judge.verdict import Run
from tooldrill.mockserver import dialects
from tooldrill.mockserver.conversations.history import system_prompt

from . import speakers

if TYPE_CHECKING:
    from tooldrill.mockserver.model import Call, Request
    from tooldrill.mockserver.transcript import Exchange

Data = dict[str, Any]
_Clean = Callable[[str], str]

_TEXT_CHARS = 10_000  # of any one string, but for those below
_MESSAGE_CHARS = 100_000  # of a message, or a string in a raw request
_ROLE_CHARS = 300  # of an agent's system prompt, by which a reader tells it from the others
_COMPARED_AGENTS = 50  # whose prompts each one is told from; a standing server may see thousands
_MESSAGES = 40  # new in one request
_BODY_CHARS = 200_000  # new in one raw request
# Of a run's messages, after which they are cut like any string, and again of its raw requests,
# after which only those with a finding are kept.
_RUN_CHARS = 1_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Known(Finding):
    """A finding that the baseline lets pass."""

    entry: Data  # the baseline's


def to_data(run: Run, *, raw: bool = True) -> Data:
    """Return everything that reports say about a run. `raw=False` leaves out the request bodies."""
    redact = run.redactor.text

    def redacted(text: str) -> str:
        # Neither UTF-8 nor xdist can carry a lone surrogate.
        return redact(text).encode("utf-8", "backslashreplace").decode("utf-8")

    whole = cache(redacted)  # each request has the earlier ones' strings again

    cuts: set[int] = set()

    def clean(text: str, limit: int = _TEXT_CHARS) -> str:
        return _shorten(whole(text), limit, cuts)  # in this order, or half a secret would stay

    def long(text: str) -> str:
        return clean(text, _MESSAGE_CHARS)

    room = _RUN_CHARS if raw else 0

    def message(text: str) -> str:
        nonlocal room
        kept = clean(text, _MESSAGE_CHARS if room > 0 else _TEXT_CHARS)
        room -= len(kept)
        return kept

    began = next((exchange.arrived for exchange in run.exchanges), None)
    timeline = [_step(exchange, began, message) for exchange in run.exchanges]
    agents = _add_speakers(run, timeline, clean, whole)
    if raw:
        _add_bodies(run, timeline, long, redacted, cuts)
    outcome = run.outcome and {
        "kind": run.outcome.kind,
        "summary": clean(run.outcome.summary),
        "exception": clean(run.outcome.exception),
        "trace": clean(run.outcome.trace),
        "output": run.outcome.output and clean(run.outcome.output),
    }
    data = {
        "name": clean(run.name),
        "ok": None,  # these two follow from the rest
        "status": None,
        "test": None,
        "skipped": run.skipped and clean(run.skipped),
        "family": run.family,
        "command": [whole(argument) for argument in run.command],
        "seconds": round(run.seconds, 3),
        "findings": [_finding(finding, long) for finding in run.findings],
        "allowed": [_finding(finding, long) for finding in run.allowed],
        "outcome": outcome,
        "unwatched_tools": [clean(name) for name in run.unwatched],
        "not_tested": [clean(sentence) for sentence in run.not_tested],
        "timeline": timeline,
        "tools": _tools(run, clean),
        "agents": agents,
    }
    return revised(data, cuts=sorted(cuts))


def revised(run: Data, **changes: Any) -> Data:
    """Return a copy with these values, and with the `ok` and `status` that follow from them."""
    run = {**run, **changes}
    ok = all(finding["severity"] != "error" for finding in run["findings"])
    return {**run, "ok": ok, "status": _status(run) if ok else "failed"}


def _shorten(text: str, limit: int, cuts: set[int]) -> str:
    """Cut a text's middle. `cuts` gets the length cut, which tells our note from the app's text."""
    if len(text) <= limit:
        return text
    half = limit // 2
    count = len(text) - 2 * half
    cuts.add(count)
    return f"{text[:half]}[... {count} characters cut ...]{text[-half:]}"


def _tools(run: Run, clean: _Clean) -> Data:
    offered = [name for e in run.exchanges if e.request for name in e.request.tools]
    called = [call.name for exchange in run.exchanges for call in exchange.calls]
    return {
        "offered": list(map(clean, dict.fromkeys([*run.tools_offered, *offered]))),
        "called": list(map(clean, dict.fromkeys([*run.tools_followed, *called]))),
    }


def _status(run: Data) -> str:
    if run["skipped"] is not None:
        return "skipped"
    return "warned" if run["findings"] else "passed"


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
        "baseline": finding.entry if isinstance(finding, Known) else None,
        "proof": finding.proof,
        "proof_text": clean(finding.proof_text),
        "topic": clean(finding.topic),
    }


def _step(exchange: Exchange, began: float | None, clean: _Clean) -> Data:
    request, reply, error = exchange.request, exchange.reply, exchange.error
    sent, arrived = _sent(exchange, clean), exchange.arrived
    return {
        "request": exchange.number,
        "seconds": None if began is None or arrived is None else round(arrived - began, 3),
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


def _add_speakers(run: Run, timeline: list[Data], clean: _Clean, whole: _Clean) -> list[Data]:
    """Add the provider, model, agent, user and turn to each request, and return the agents."""
    firsts, agents = speakers.agents(run.exchanges)
    turns = speakers.turns(run.exchanges, run.turns)
    for exchange, step in zip(run.exchanges, timeline, strict=True):
        request = exchange.request
        step["provider"] = request and _provider(request, run.provider)
        step["model"] = request and clean(request.model)
        step["agent"] = agents.get(exchange)
        step["user"], step["turn"] = turns.get(exchange, (None, None))
    prompts = [whole(system_prompt(first.messages)) for first in firsts]
    return [
        {
            "system": prompt[:_ROLE_CHARS],
            "own_part": speakers.own_part(prompt, prompts[:_COMPARED_AGENTS])[:_ROLE_CHARS],
            "tools": list(map(clean, first.tools)),
        }
        for first, prompt in zip(firsts, prompts, strict=True)
    ]


def _provider(request: Request, declared: str) -> str:
    """Name the provider. An OpenAI-compatible one is known only if the user declared it."""
    provider = dialects.of(request).provider
    copies = provider is dialects.DEFAULT.provider and declared in dialects.COMPATIBLE
    return declared if copies else provider.name


def _call(call: Call, clean: _Clean) -> Data:
    return {"id": clean(call.id), "name": clean(call.name), "arguments": clean(call.arguments)}


def _sent(exchange: Exchange, clean: _Clean) -> list[Data]:
    """Return the new messages in a request, without its echo of the previous reply."""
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
            entry["is_error"] = message.is_error
        sent.append(entry)
    return sent


def _add_bodies(
    run: Run, timeline: list[Data], clean: _Clean, whole: _Clean, cuts: set[int]
) -> None:
    """Add each raw request as what it changes in the one before, since loops resend history."""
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
        text = _shorten(body[head : len(body) - tail], _BODY_CHARS, cuts)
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
    """Find the length of the common prefix by bisection, since comparing slices is fast."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low
