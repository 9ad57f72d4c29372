"""The source that answers from a cassette."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.cassette import bodies, carry, matching, misses
from tooldrill.mockserver.cassette.comparing import Comparer
from tooldrill.mockserver.cassette.index import Found, Index, Verbatim, is_same
from tooldrill.mockserver.cassette.interactions import Cassette, Interaction
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Incoming, Reply, Request, Wire
from tooldrill.mockserver.support import sse, values
from tooldrill.mockserver.support.redact import Redactor

from .base import Answer, Ask, Source

_WIDTH = 160


@dataclass(frozen=True)
class Again:
    """How the user records a cassette again."""

    command: str = ""
    only_changed: str = ""  # the flag that asks the upstream for the misses alone
    caution: str = ""

    def advice(self, *, missed: bool) -> list[str]:
        cheaper = f"With {self.only_changed}, only the requests that changed are asked again."
        lines = [f"To record it again: {self.command}", self.caution, cheaper * missed]
        return list(filter(None, lines)) if self.command else []


class Replayer(Source):
    kind, relays = "replay", True
    redactor: Redactor

    def __init__(
        self,
        cassettes: Sequence[Cassette],
        *,
        ignore: Iterable[str] = (),
        loose: Sequence[str] = (),
        redactor: Redactor | None = None,
        again: Again | None = None,
    ) -> None:
        self.redactor, self._again = redactor or Redactor(), again or Again()
        if self._again.command:
            self.redactor.spare(self._again.command)
        self._cassettes, self._loose = cassettes, tuple(dict.fromkeys(loose))
        self._all = [each for cassette in cassettes for each in cassette.interactions]
        self.providers = [name for each in cassettes for name in each.other_providers()]
        self._numbers = {each: number for number, each in enumerate(self._all, 1)}
        self._played: set[Interaction] = set()
        self._asked = self._missed = False
        self._loosely: dict[str, None] = {}  # the parts that did differ
        self._carried: carry.Swaps = {}
        self._comparer = Comparer(self.redactor, ignore)
        self._built = [Index(self._all, self._comparer, self._played)]
        self._verbatim = Verbatim(self._all, self._played)

    def _indexes(self) -> Iterator[Index]:
        """From the strictest to the widest. Each is built when the one before first fails."""
        wider = [()] * bool(self._comparer.ignore) + [self._loose] * bool(self._loose)
        yield from self._built
        for loose in wider[len(self._built) - 1 :]:
            self._built.append(Index(self._all, self._comparer.wider(loose), self._played))
            yield self._built[-1]

    async def answer(self, ask: Ask) -> Answer:
        if played := self.play(ask):
            return Answer(played[1])
        if wire := dialects.unscripted(ask.incoming):
            return Answer(wire)
        self._missed = True
        return ask.refuse(facts.Miss(self._miss(ask)))

    def play(self, ask: Ask) -> tuple[Interaction, Wire] | None:
        """The recorded exchange for a request, and its reply as the app must get it."""
        incoming, self._asked = decoded(ask.incoming), True
        for index in self._indexes():
            if found := index.find(incoming, ask.request):
                if index.comparer.loose:
                    self._note_looseness(found.interaction, incoming, ask.request)
                recorded, body = found.interaction, self._reply(found, ask)
                break
        else:
            if not (same := self._verbatim.find(incoming)):
                return None
            recorded, body = same, same.response
        self._played.add(recorded)
        return recorded, _wire(recorded, body, ask)

    def _reply(self, found: Found, ask: Ask) -> bytes:
        if not self._comparer.ignore:
            return found.interaction.response
        swaps = carry.swaps(found, self._comparer.ignore)
        self._carried.update(swaps)
        # A history that is stored on the server is not in the request, and nor are its values.
        sent = ask.request and dialects.of(ask.request).as_sent(ask.incoming, ask.request)
        return carry.carried(found, swaps if sent and sent.history_known else self._carried)

    def _note_looseness(
        self, recorded: Interaction, incoming: Incoming, request: Request | None
    ) -> None:
        for part in self._loose:
            if part not in self._loosely:
                others = self._comparer.wider([each for each in self._loose if each != part])
                if not is_same(
                    others.meaning(recorded.incoming), others.meaning(incoming, request)
                ):
                    self._loosely[part] = None

    def request_limit(self, limit: int) -> int:
        return limit + len(self._all)

    @cached_property
    def _nearest(self) -> misses.Nearest:
        return misses.Nearest({each: m.key for each, m in self._built[-1].meanings.items()})

    def _miss(self, ask: Ask) -> str:
        if not self._all:
            return "\n".join(["The cassette is empty.", *self._again.advice(missed=False)])
        widest, incoming = self._built[-1], decoded(ask.incoming)
        nearest = self._nearest.to(widest.comparer.meaning(incoming, ask.request).key, self._played)
        number = self._numbers[nearest]
        lines = [f"No recorded request matches this one. Against the nearest, number {number}:"]
        lines += misses.explain(widest, nearest, incoming, ask.request)
        return "\n".join([*lines, *self._again.advice(missed=True)])

    def closing_facts(self) -> list[Fact]:
        return [*self.looseness(), *self._unplayed()]

    def looseness(self) -> list[Fact]:
        if not self._loosely:
            return []
        parts = ", ".join(part for part in matching.LOOSE_PARTS if part in self._loosely)
        return [facts.Loose(f"Requests matched only because these may differ: {parts}.")]

    def _unplayed(self) -> list[Fact]:
        ours = [each for cassette in self._cassettes for each in cassette.own_interactions()]
        left = [each for each in ours if each not in self._played]
        if not left or self._missed or not self._asked:
            return []
        ending = values.clip("".join(self._built[0].meanings[left[0]].key[-1:]), _WIDTH)
        message = (
            f"{len(left)} of the {len(ours)} recorded requests never came. The first is number "
            f"{self._numbers[left[0]]}, which ends with:"
        )
        lines = [message, *misses.rows_of((ending, None)), *self._again.advice(missed=False)]
        return [facts.Unplayed("\n".join(lines))]


def decoded(incoming: Incoming) -> Incoming:
    """A cassette holds a request's body without its Content-Encoding."""
    encoding = incoming.headers.get("content-encoding")
    return replace(incoming, body=bodies.plain(incoming.body, encoding)) if encoding else incoming


def _wire(found: Interaction, body: bytes, ask: Ask) -> Wire:
    streamed, request = sse.is_stream(body), ask.request
    if request and found.status == 200 and request.stream != streamed:
        dialect = dialects.of(request)
        reply = dialect.restreams and dialect.read(request, body, Memory())
        if isinstance(reply, Reply):
            return dialect.render(request, reply, Memory())
    kind = found.headers.get("content-type", "")
    if ask.dialect or not kind:  # other recorders often have a model's reply under the wrong type
        if streamed:
            kind = "text/event-stream; charset=utf-8"
        elif body.lstrip().startswith(b"{") and "ndjson" not in kind:
            kind = "application/json"
    headers = {
        "content-type": kind or "application/octet-stream",
        "x-request-id": found.headers.get("x-request-id", ""),
    }
    for name in ask.dialect.provider.kept_headers if ask.dialect else ():
        headers[name] = found.headers.get(name, "")
    headers = {name: value for name, value in headers.items() if re.fullmatch("[ -~]+", value)}
    status = found.status if 200 <= found.status < 600 else 502  # HAR has 0 for "no answer"
    return Wire(status, {**headers, "retry-after-ms": "1"}, [body])
