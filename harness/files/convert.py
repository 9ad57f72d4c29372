"""A cassette as a transcript, and as a scenario."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.conversations import history, pairing
from tooldrill.mockserver.model import Call
from tooldrill.mockserver.scenario import (
    UNSET,
    CallSpec,
    FaultSpec,
    Scenario,
    Step,
    escape,
    references,
)
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.replay import Replayer
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import FileError
from tooldrill.mockserver.support.redact import Redactor
from tooldrill.mockserver.transcript import Conversation, Exchange

_WORD = re.compile(r"[A-Za-z]+|[0-9]+|\S")


def transcript(
    cassette: Cassette,
    rules_off: Collection[str] = (),
    redactor: Redactor | None = None,
    provider: str = "",
) -> Session:
    session = Session(Replayer([], redactor=redactor), rules_off=rules_off, provider=provider)
    for each in cassette.interactions:
        if each.asks_model:
            try:
                session.observe(each.incoming, each.status, each.response)
            except RecursionError:
                raise FileError(cassette.name, "a request nests too deeply") from None
    return session


def scenarios(cassette: Cassette) -> list[Scenario]:
    """One for each conversation. Lone answers beside a tool loop become its `otherwise`."""
    answered = [
        c for c in transcript(cassette).conversations if any(e.delivered for e in c.exchanges)
    ]
    loops = [c for c in answered if len(c.exchanges) > 1 or _offers_tools(c.exchanges[0])]
    looping = set(loops)
    asides = [c.exchanges[0].reply for c in answered if loops and c not in looping]
    otherwise = next((reply.text for reply in asides if reply and reply.text), None)
    found = [_Converter(c).scenario(cassette.name, otherwise) for c in loops or answered]
    return [replace(s, prompt=cassette.prompt or s.prompt) for s in found[:1]] + found[1:]


def _offers_tools(exchange: Exchange) -> bool:
    return bool(exchange.calls or (exchange.request and exchange.request.tools))


def _leaves(value: Any, path: list[str | int]) -> Iterator[tuple[list[str | int], Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, [*path, key])
    else:
        yield path, value


class _Known:
    """What the model could have known without any result: words, and which follows which."""

    def __init__(self) -> None:
        self._seen: set[str | tuple[str, str]] = set()

    def add(self, text: str) -> None:
        words = _WORD.findall(text)
        self._seen.update(words, pairwise(words))

    def has(self, text: str) -> bool:
        words = _WORD.findall(text)
        return self._seen.issuperset(words) and self._seen.issuperset(pairwise(words))


class _Converter:
    def __init__(self, conversation: Conversation) -> None:
        self._exchanges = conversation.exchanges
        self._results = {id(r.call): r for e in self._exchanges for r in e.link.results}
        self._uses = Counter(call.name for e in self._exchanges for call in e.calls)
        self._seen: Counter[str] = Counter()
        self._sources: dict[str, str] = {}  # the reference for each telling value, by its JSON
        self._known = _Known()

    def scenario(self, name: str, otherwise: str | None) -> Scenario:
        steps: list[Step] = []
        prompt, react = None, False
        for exchange in self._exchanges:
            request = exchange.request
            assert request is not None
            react = react or request.form.in_text
            asked = history.last_user_text(exchange.link.added)
            asked = asked.rpartition("\nQuestion:")[2].strip() if react else asked
            for message in exchange.link.added:
                if message.role in ("user", "system"):
                    self._known.add(message.text)
            if prompt is None:
                prompt = asked
            elif asked and not (exchange.link.results or exchange.link.repeats) and steps:
                steps.append(Step(user=escape(asked)))
            if exchange.delivered:
                steps.append(self._step(exchange))
        while steps[-1].user is not None:
            steps.pop()
        dialect = "react" if react else None
        return Scenario(tuple(steps), name, prompt or None, dialect=dialect, otherwise=otherwise)

    def _step(self, exchange: Exchange) -> Step:
        reply = exchange.reply
        assert reply is not None
        specs = [self._call(call) for call in reply.calls]
        for call, spec in zip(reply.calls, specs, strict=True):
            self._known.add(call.arguments)
            if result := self._results.get(id(call)):
                self._learn(spec.label or spec.name, pairing.value_of(result))
        said = reply.text or reply.refusal or (None if specs else "")
        return Step(escape(said), tuple(specs))

    def _call(self, call: Call) -> CallSpec:
        self._seen[call.name] += 1
        label = f"{call.name}_{self._seen[call.name]}" if self._uses[call.name] > 1 else None
        name, args = call.name or "unnamed", values.read(call.arguments or "{}")
        if call.flaw == "unknown_tool":
            return CallSpec(name, escape(args), label=label, fault=FaultSpec("unknown_tool"))
        if call.flaw:
            return CallSpec(name, raw_args=call.arguments, label=label)
        result = self._results.get(id(call))
        exact = result is not None and result.via in ("message", "unpaired")
        returns = escape(pairing.value_of(result)) if result and exact else UNSET
        args = args if isinstance(args, dict) else call.arguments
        return CallSpec(name, self._referring(args), label=label, returns=returns)

    def _learn(self, name: str, result: Any) -> None:
        for path, value in _leaves(result, []):
            # A short word or a small number may be the same by chance.
            telling = type(value) in (str, int, float) and len(str(value)) >= 4
            if telling and not self._known.has(str(value)):
                if reference := references.written(name, path):
                    self._sources[values.dumps(value)] = reference

    def _referring(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._referring(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._referring(item) for item in value]
        return self._sources.get(values.dumps(value)) or escape(value)
