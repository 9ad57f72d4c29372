"""Turning a cassette, a log or a trace into a transcript, and into a scenario."""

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
from tooldrill.mockserver.support.redact import MARK, Redactor
from tooldrill.mockserver.transcript import Conversation, Exchange

from .incidents import Incident

UNNAMED = "unnamed"  # stands for an empty name, which a scenario does not allow
_TEXT_FIELD = re.compile(r'"([\w.-]{1,64})"\s*:\s*"((?:[^"\\]|\\.)*+)')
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
    if isinstance(cassette, Incident):
        cassette.keep_real_violations(session.exchanges, list(rules_off))
        _learn_secret_fields(session)
    return session


def _learn_secret_fields(session: Session) -> None:
    """Learn the value of each field such as `password` in the calls and their results.

    A log has real users' passwords, which need not look random. The fields are found by a pattern,
    so that those in malformed arguments are found too.
    """
    for exchange in session.exchanges:
        texts = [call.arguments for call in exchange.calls]
        texts += [message.text for message in exchange.link.added if message.role == "tool"]
        for text in texts:
            for key, written in _TEXT_FIELD.findall(text):
                session.redactor.learn_from_body({key: values.read(f'"{written}"')})


def scenarios(cassette: Cassette, redactor: Redactor | None = None) -> list[Scenario]:
    """Make a scenario of each conversation. A lone answer beside a loop becomes its `otherwise`.

    The `redactor` learns the secrets in it, and so can remove them when a scenario is written.
    """
    session = transcript(cassette, redactor=redactor)
    answered = [c for c in session.conversations if any(e.delivered for e in c.exchanges)]
    loops = [c for c in answered if len(c.exchanges) > 1 or _offers_tools(c.exchanges[0])]
    looping = set(loops)
    asides = [c.exchanges[0].reply for c in answered if loops and c not in looping]
    otherwise = next((reply.text for reply in asides if reply and reply.text), None)
    found = [
        _Converter(c, cassette, session.redactor).scenario(otherwise) for c in loops or answered
    ]
    return [replace(s, prompt=cassette.prompt or s.prompt) for s in found[:1]] + found[1:]


def _offers_tools(exchange: Exchange) -> bool:
    return bool(exchange.calls or (exchange.request and exchange.request.tools))


def _leaves(value: Any, path: list[str | int]) -> Iterator[tuple[list[str | int], Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, [*path, key])
    else:
        yield path, value


class _SeenWords:
    """The words and pairs of words that the model saw outside tool results."""

    def __init__(self) -> None:
        self._seen: set[str | tuple[str, str]] = set()

    def add(self, text: str) -> None:
        words = _WORD.findall(text)
        self._seen.update(words, pairwise(words))

    def has(self, text: str) -> bool:
        words = _WORD.findall(text)
        return self._seen.issuperset(words) and self._seen.issuperset(pairwise(words))


class _Converter:
    def __init__(self, conversation: Conversation, file: Cassette, redactor: Redactor) -> None:
        self._file, self._redactor = file, redactor
        self._exchanges = conversation.exchanges
        self._results = {id(r.call): r for e in self._exchanges for r in e.link.results}
        self._uses = Counter(call.name for e in self._exchanges for call in e.calls)
        self._seen: Counter[str] = Counter()
        self._sources: dict[str, str] = {}  # the reference for each distinctive value, by its JSON
        self._known = _SeenWords()

    def scenario(self, otherwise: str | None) -> Scenario:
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
        if steps[-1].calls and isinstance(self._file, Incident):
            steps.append(Step("Done."))  # the app stopped there, and will go on once it is fixed
        dialect, name = "react" if react else None, self._file.name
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
        name, args = call.name or UNNAMED, values.read(call.arguments or "{}")
        result = self._results.get(id(call))
        for text in (call.arguments, result.text if result else ""):
            self._redactor.finds_any(text)  # it learns the values that only their keys give away
        if call.flaw == "unknown_tool":
            unknown = CallSpec(name, label=label, fault=FaultSpec("unknown_tool"))
            if isinstance(args, dict):
                return replace(unknown, args=escape(args))
            return replace(unknown, raw_args=call.arguments)
        # With no schema to go by, a call that was never answered may well be what went wrong.
        unchecked = isinstance(self._file, Incident) and not self._file.has_tools
        if call.flaw or (unchecked and result is None):
            return CallSpec(name, raw_args=call.arguments, label=label)
        exact = result is not None and result.via in ("message", "unpaired")
        returns = self._without_secrets(pairing.value_of(result)) if result and exact else UNSET
        args = args if isinstance(args, dict) else call.arguments
        return CallSpec(name, self._with_references(args), label=label, returns=returns)

    def _without_secrets(self, result: Any) -> Any:
        """Drop the parts of a result that hold secrets, since no tool returns `[REDACTED]`."""

        def is_plain(value: Any) -> bool:
            return MARK not in self._redactor.text(values.dumps(value))

        if isinstance(result, dict) and not is_plain(result):
            result = {key: value for key, value in result.items() if is_plain({key: value})}
            return escape(result) if result else UNSET
        return escape(result) if is_plain(result) else UNSET

    def _learn(self, name: str, result: Any) -> None:
        """Remember the values in a result, so that a later call can refer to them."""
        for path, value in _leaves(result, []):
            # A short word or a small number may be the same by chance.
            distinctive = type(value) in (str, int, float) and len(str(value)) >= 4
            if distinctive and not self._known.has(str(value)):
                if reference := references.written(name, path):
                    self._sources[values.dumps(value)] = reference

    def _with_references(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_references(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_references(item) for item in value]
        return self._sources.get(values.dumps(value)) or escape(value)
