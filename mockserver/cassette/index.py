"""Looking up the recorded request that matches a live one, without comparing them all."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence, Set
from functools import cached_property
from typing import NamedTuple

from tooldrill.mockserver.model import Incoming, Request
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.redact import MARK

from . import bodies, matching
from .comparing import Comparer, Key, Meaning, unquoted
from .interactions import Interaction

# For each line with a secret: its place, and how much comes before the first and after the last.
_Template = tuple[tuple[int, int, int], ...]
_Group = tuple[Key, frozenset[str]]
# Cassettes from the first release lack query fields with such names, taken for credentials.
_ONCE_DROPPED = re.compile(r"auth|key|token|secret|password|signature|organization|project", re.I)


class Found(NamedTuple):
    interaction: Interaction
    recorded: Meaning
    live: Meaning


class Index:
    """The recorded requests, as one comparer sees them."""

    def __init__(
        self, interactions: Sequence[Interaction], comparer: Comparer, played: Set[Interaction]
    ) -> None:
        self.comparer, self._played = comparer, played
        self.meanings = {each: comparer.meaning(each.incoming) for each in interactions}
        # Requests that mean the same are served in their recorded order, but an identical request
        # gets its own reply first.
        self._queues: dict[Hashable, deque[Interaction]] = defaultdict(deque)
        self._tools: dict[Key, dict[frozenset[str], None]] = defaultdict(dict)
        self._redacted: dict[int, dict[_Template, dict[Key, list[Key]]]] = defaultdict(dict)
        for each, (key, tools, *_) in self.meanings.items():
            if key not in self._tools and (template := _template(key)):
                outlines = self._redacted[len(key)].setdefault(template, {})
                outlines.setdefault(_outline(key, template), []).append(key)
            self._tools[key][tools] = None
            self._queues[key, tools].append(each)
            self._queues[key, tools, _exactly(each.request)].append(each)

    def find(self, incoming: Incoming, request: Request | None) -> Found | None:
        """Find a match, preferring one not yet played. The last one answers all further repeats."""
        live, exact = self.comparer.meaning(incoming, request), _exactly(incoming.body)
        repeat = None
        for group in self._groups(live):
            for queue in filter(None, [self._queues.get((*group, exact)), self._queues[group]]):
                while len(queue) > 1 and queue[0] in self._played:
                    queue.popleft()
                if queue[0] not in self._played:
                    return Found(queue[0], self.meanings[queue[0]], live)
                repeat = repeat or queue[0]
        return Found(repeat, self.meanings[repeat], live) if repeat else None

    def _groups(self, live: Meaning) -> Iterator[_Group]:
        for key in self._keys(live.key):
            offers = [each for each in self._tools[key] if self.comparer.offers(each, live.tools)]
            yield from ((key, tools) for tools in sorted(offers, key=len, reverse=True))

    def _keys(self, live: Key) -> Iterator[Key]:
        if live in self._tools:
            yield live
        for template, outlines in self._redacted.get(len(live), {}).items():
            keys = outlines.get(_outline(live, template), ())
            yield from (key for key in keys if key != live and self.comparer.same_lines(key, live))


def _exactly(body: bytes) -> int:
    return hash(b"".join(body.split()))


def _template(key: Key) -> _Template:
    return tuple(
        (place, line.index(MARK), len(line.rpartition(MARK)[2]))
        for place, line in enumerate(key)
        if MARK in line
    )


def _outline(key: Key, template: _Template) -> Key:
    """Return a key without the parts that are secrets in this template."""
    lines = list(key)
    for place, head, tail in template:
        lines[place] = lines[place][:head] + lines[place][len(lines[place]) - tail :]
    return tuple(lines)


class Verbatim:
    """A last resort, which compares a request's text as it was sent.

    Redaction can change how a text is read: a key sorts elsewhere, or a literal is one no longer.
    """

    def __init__(self, interactions: Sequence[Interaction], played: Set[Interaction]) -> None:
        self._interactions, self._played = interactions, played

    @cached_property
    def _by_endpoint(self) -> dict[str, list[tuple[str, Interaction]]]:
        found = defaultdict(list)
        for each in self._interactions:
            if MARK.encode() in each.request or not each.asks_model:
                found[_endpoint(each.incoming)].append((_as_sent(each.request), each))
        return found

    def find(self, incoming: Incoming, comparer: Comparer) -> Interaction | None:
        endpoints = dict.fromkeys([_endpoint(incoming), _endpoint(incoming, as_once=True)])
        recorded = [pair for endpoint in endpoints for pair in self._by_endpoint.get(endpoint, ())]
        sent = _as_sent(incoming.body) if recorded else ""
        fitting = [each for text, each in recorded if comparer.fits(text, sent)]
        return next((each for each in fitting if each not in self._played), None) or (
            fitting[-1] if fitting else None
        )


def _endpoint(incoming: Incoming, *, as_once: bool = False) -> str:
    lines = matching.lines(Incoming(incoming.method, incoming.path, query=incoming.query))
    kept = (line for line in lines if not (as_once and _ONCE_DROPPED.search(line.label)))
    return " ".join(line.label + line.text for line in kept)


def _as_sent(body: bytes) -> str:
    """Return a body's text without JSON layout or multipart boundaries, since those vary."""
    if parts := bodies.parts(body):
        return "\n".join(bodies.as_text(part.head) + _as_sent(part.content) for part in parts)
    body = bodies.plain(body) if body.startswith(bodies.GZIP) else body
    rows = [body] if bodies.parsed(body) is not None else body.splitlines()
    texts = (values.dumps(d) if (d := bodies.parsed(row)) else bodies.as_text(row) for row in rows)
    return unquoted("\n".join(texts))
