"""The source that answers from a cassette."""

from __future__ import annotations

import difflib
import os
import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.cassette import matching
from tooldrill.mockserver.cassette.interactions import Cassette, Interaction
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Incoming, Reply, Request, Wire
from tooldrill.mockserver.support import redact, sse

from .base import Answer, Ask, Source

_Key = tuple[str, ...]
_DIFF_LINES = 6
_WIDTH = 160


class Replayer(Source):
    kind, relays = "replay", True

    def __init__(
        self,
        cassettes: Sequence[Cassette],
        *,
        ignore: Iterable[str] = (),
        patterns: Iterable[str] = (),
        rerecord: str = "",
    ) -> None:
        self._ignore = list(map(re.compile, ignore))
        self._redactor = redact.Redactor(patterns=patterns)
        self._rerecord = rerecord and f"\nTo record it again: {rerecord}"
        self._all = [each for cassette in cassettes for each in cassette.interactions]
        self._keys = {each: self._key(each.incoming) for each in self._all}
        self._redacted = [
            key for key in dict.fromkeys(self._keys.values()) if redact.MARK in "".join(key)
        ]
        self._played: set[Interaction] = set()
        self._asked = self._missed = False
        # Requests that mean the same are served in their recorded order, but one that is the very
        # same has first claim on its own reply.
        self._queues: dict[Hashable, deque[Interaction]] = defaultdict(deque)
        for each, key in self._keys.items():
            self._queues[key].append(each)
            self._queues[key, _exactly(each.request)].append(each)

    def _key(self, incoming: Incoming, request: Request | None = None) -> _Key:
        try:
            lines = matching.lines(incoming, request)
        except RecursionError:
            return ("(nested too deeply to compare)",)
        for pattern in self._ignore:
            lines = [pattern.sub("[IGNORED]", line) for line in lines]
        return tuple(self._redactor.text("\n".join(lines)).split("\n"))

    async def answer(self, ask: Ask) -> Answer:
        incoming, self._asked = ask.incoming, True
        self._redactor.learn(redact.credentials(incoming.headers, incoming.query))
        key = self._key(incoming, ask.request)
        if key not in self._queues:
            key = next((known for known in self._redacted if _fits(known, key)), key)
        if key not in self._queues:
            if wire := dialects.unscripted(incoming):
                return Answer(wire)
            self._missed = True
            return ask.refuse(facts.Miss(self._miss(key)))
        queues = self._queues.get((key, _exactly(incoming.body))), self._queues[key]
        heads = [self._head(queue) for queue in queues if queue]
        found = next((each for each in heads if each not in self._played), heads[0])
        self._played.add(found)
        return Answer(_wire(found, ask.request))

    def request_limit(self, limit: int) -> int:
        return limit + len(self._all)

    def _head(self, queue: deque[Interaction]) -> Interaction:
        """The first that is not played. The last answers all further repeats."""
        while len(queue) > 1 and queue[0] in self._played:
            queue.popleft()
        return queue[0]

    def _miss(self, key: _Key) -> str:
        if not self._all:
            return f"The cassette is empty.{self._rerecord}"
        lines = set(key)
        nearest = min(
            self._all, key=lambda each: (len(lines ^ set(self._keys[each])), each in self._played)
        )
        number = self._all.index(nearest) + 1
        message = f"No recorded request matches this one. Against the nearest, number {number}:"
        return "\n".join([message, *_diff(self._keys[nearest], key)]) + self._rerecord

    def closing_facts(self) -> list[Fact]:
        """Other recorders also catch traffic to other services, which never comes to us."""
        hosts = {each.host for each in self._all if each.asks_model}
        ours = [each for each in self._all if each.host in hosts or not hosts]
        left = [each for each in ours if each not in self._played]
        if not left or self._missed or not self._asked:
            return []
        ending = self._keys[left[0]][-1][:_WIDTH]
        message = (
            f"{len(left)} of the {len(ours)} recorded requests never came. The first is number "
            f"{self._all.index(left[0]) + 1}, which ends with:\n- {ending}{self._rerecord}"
        )
        return [facts.Unplayed(message)]


def _exactly(body: bytes) -> int:
    return hash(b"".join(body.split()))


def _fits(recorded: _Key, key: _Key) -> bool:
    """Whether a request is the recorded one, with anything in place of its secrets."""
    if len(recorded) != len(key):
        return False
    for known, line in zip(recorded, key, strict=True):
        if known == line:
            continue
        first, *rest = known.split(redact.MARK)
        if not rest or not line.startswith(first) or not line.endswith(rest[-1]):
            return False
        at = len(first)
        for part in rest:
            if (at := line.find(part, at)) < 0:
                return False
            at += len(part)
    return True


def _diff(old: _Key, new: _Key) -> list[str]:
    rows = []
    for tag, i, j, k, m in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            same = len(os.path.commonprefix([old[i], new[k]])) if tag == "replace" else 0
            rows += [f"- {_around(line, same if n == 0 else 0)}" for n, line in enumerate(old[i:j])]
            rows += [f"+ {_around(line, same if n == 0 else 0)}" for n, line in enumerate(new[k:m])]
    more = [f"  and {len(rows) - _DIFF_LINES} more lines"] if len(rows) > _DIFF_LINES else []
    return rows[:_DIFF_LINES] + more


def _around(line: str, at: int) -> str:
    """A long line's label, and the place where it differs."""
    if at > _WIDTH - 40:
        line = f"{line[:24]}…{line[at - 40 :]}"
    return line if len(line) <= _WIDTH else f"{line[: _WIDTH - 1]}…"


def _wire(found: Interaction, request: Request | None) -> Wire:
    streamed = sse.is_stream(found.response)
    if request and found.status == 200 and request.stream != streamed:
        dialect = dialects.of(request)
        reply = dialect.restreams and dialect.read(request, found.response, Memory())
        if isinstance(reply, Reply):
            return dialect.render(request, reply, Memory())
    if streamed or found.response.lstrip().startswith(b"{"):
        kind = "text/event-stream; charset=utf-8" if streamed else "application/json"
    else:
        kind = found.headers.get("content-type", "application/octet-stream")
    headers = {"content-type": kind, "x-request-id": found.headers.get("x-request-id", "")}
    headers = {name: value for name, value in headers.items() if re.fullmatch("[ -~]+", value)}
    status = found.status if 200 <= found.status < 600 else 502  # HAR has 0 for "no answer"
    return Wire(status, {**headers, "retry-after-ms": "1"}, [found.response])
