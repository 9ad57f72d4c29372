"""The source that answers from a cassette."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.cassette import bodies, carry, checkout, matching, misses
from tooldrill.mockserver.cassette.comparing import Comparer
from tooldrill.mockserver.cassette.index import Found, Index, Verbatim
from tooldrill.mockserver.cassette.interactions import Cassette, Interaction
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Incoming, Reply, Request, Wire
from tooldrill.mockserver.support import sse, values
from tooldrill.mockserver.support.redact import MARK, Redactor

from .base import Answer, Ask, Source

RECORD_AGAIN = "To record it again: "
_WIDTH = 160
_MATCHED_ANY_TEXT = facts.Loose(
    f"A request matched only because {MARK} stood for several words, which may hide a change. "
    "Give this run the redact patterns of the recording, and it is compared exactly."
)


@dataclass(frozen=True)
class RecordAdvice:
    """Tells the user how to record a cassette again."""

    command: str = ""
    only_changed: str = ""  # the flag that asks the upstream for the misses alone
    caution: str = ""

    def advice(self, *, missed: bool) -> list[str]:
        cheaper = f"With {self.only_changed}, only the requests that changed are asked again."
        lines = [RECORD_AGAIN + self.command, self.caution, cheaper * missed]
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
        again: RecordAdvice | None = None,
    ) -> None:
        self.redactor, self._again = redactor or Redactor(), again or RecordAdvice()
        if self._again.command:
            self.redactor.exempt(self._again.command)
        self.cassettes, self._loose = cassettes, tuple(dict.fromkeys(loose))
        self._all = [each for cassette in cassettes for each in cassette.interactions]
        self.providers = [name for each in cassettes for name in each.other_providers()]
        self._numbers = {each: number for number, each in enumerate(self._all, 1)}
        self._played: set[Interaction] = set()
        self._asked = self._missed = False
        recorded_in = dict.fromkeys(each.checkout for each in self._all if each.checkout)
        self._here = checkout.of(cassettes[0].name) if recorded_in else ""
        self._elsewhere = [folder for folder in recorded_in if self._here not in ("", folder)]
        self._loosely: dict[str, None] = {}  # the parts that did differ
        self._matched_any_text = False  # a redacted value stood for more than one word
        self._carried: carry.Swaps = {}
        # Without the patterns of the recording, we cannot tell what a redacted value looked like.
        lacks_patterns = any(each.patterns > len(self.redactor.patterns) for each in cassettes)
        self._comparer = Comparer(self.redactor, ignore, any_words=lacks_patterns)
        self._strict = Comparer(self.redactor)
        self._build()
        self._verbatim = Verbatim(self._all, self._played)

    def _build(self) -> None:
        self._secrets_seen = len(self.redactor.known)
        self._comparer = self._comparer.afresh()
        self._built = [Index(self._all, self._comparer, self._played)]

    def _holds_new_secret(self) -> bool:
        """Say whether a recorded request holds a value that is now known to be a secret.

        Live requests lose that value before they are compared, so the recorded ones must too.
        """
        new = [values.encode(secret) for secret in self.redactor.known[self._secrets_seen :]]
        self._secrets_seen += len(new)
        return any(secret in each.request for secret in new for each in self._all)

    def _indexes(self) -> Iterator[Index]:
        """Yield the indexes from strictest to loosest. Each is built when it is first needed."""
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
        """Find the recorded exchange for a request, and prepare its reply for the app."""
        self._asked = True
        played = self._play(ask)
        if played is None and self._holds_new_secret():
            self._build()
            played = self._play(ask)
        return played

    def _play(self, ask: Ask) -> tuple[Interaction, Wire] | None:
        if not (played := next(filter(None, map(self._find, self._versions(ask))), None)):
            return None
        recorded, body = played
        self._played.add(recorded)
        if recorded.checkout in self._elsewhere:
            body = checkout.moved(body, recorded.checkout, self._here, "model")
        return recorded, _wire(recorded, body, ask)

    def _versions(self, ask: Ask) -> Iterator[Ask]:
        """Yield the request, and then its form in each folder that the cassette was recorded in."""
        incoming = decoded(ask.incoming)
        yield replace(ask, incoming=incoming)
        for folder in self._elsewhere:
            if (body := checkout.moved(incoming.body, self._here, folder)) != incoming.body:
                moved, request = replace(incoming, body=body), None
                if ask.dialect and ask.request:
                    request = ask.dialect.parse(moved, values.loaded(body), Memory(partial=True))
                yield replace(ask, incoming=moved, request=request)

    def _find(self, ask: Ask) -> tuple[Interaction, bytes] | None:
        for index in self._indexes():
            if found := index.find(ask.incoming, ask.request):
                if index.comparer.loose:
                    self._note_looseness(found.interaction, ask.incoming, ask.request)
                if index.comparer.any_words and not self._strict.is_same(
                    found.recorded, found.live
                ):
                    self._matched_any_text = True
                return found.interaction, self._reply(found, ask)
        same = self._verbatim.find(ask.incoming, self._strict)
        if same is None and self._comparer.any_words:
            same = self._verbatim.find(ask.incoming, self._comparer)
            self._matched_any_text |= same is not None
        return (same, same.response) if same else None

    def _reply(self, found: Found, ask: Ask) -> bytes:
        swaps = self._ignored_values(found, ask) if self._comparer.ignore else {}
        if ask.request and MARK.encode() in found.interaction.response:
            reply = found.interaction.read()[1]
            if isinstance(reply, Reply) and any(MARK in call.arguments for call in reply.calls):
                swaps = swaps | carry.token_in(ask.request)
        return carry.carried(found, swaps) if swaps else found.interaction.response

    def _ignored_values(self, found: Found, ask: Ask) -> carry.Swaps:
        swaps = carry.swaps(found, self._comparer.ignore)
        self._carried.update(swaps)
        # A history that is stored on the server is not in the request, and nor are its values.
        sent = ask.request and dialects.of(ask.request).as_sent(ask.incoming, ask.request)
        return swaps if sent and sent.history_known else self._carried

    def _note_looseness(
        self, recorded: Interaction, incoming: Incoming, request: Request | None
    ) -> None:
        for part in self._loose:
            if part not in self._loosely:
                others = self._comparer.wider([each for each in self._loose if each != part])
                if not others.is_same(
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
        widest, ask = self._built[-1], [*self._versions(ask)][-1]
        incoming = ask.incoming
        nearest = self._nearest.to(widest.comparer.meaning(incoming, ask.request).key, self._played)
        number = self._numbers[nearest]
        lines = [f"No recorded request matches this one. Against the nearest, number {number}:"]
        lines += misses.explain(widest, nearest, incoming, ask.request)
        return "\n".join([*lines, *self._again.advice(missed=True)])

    def closing_facts(self) -> list[Fact]:
        return [*self.looseness(), *self._unplayed()]

    def looseness(self) -> list[Fact]:
        found: list[Fact] = [_MATCHED_ANY_TEXT] if self._matched_any_text else []
        every = (*matching.LOOSE_PARTS, matching.RESULTS)
        if parts := ", ".join(part for part in every if part in self._loosely):
            found.append(facts.Loose(f"Requests matched only because these may differ: {parts}."))
        return found

    def _unplayed(self) -> list[Fact]:
        ours = [each for cassette in self.cassettes for each in cassette.own_interactions()]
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
    """Decompress a request's body, since a cassette holds it uncompressed."""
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
