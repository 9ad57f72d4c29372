"""The session, which passes each request of a run to its source and keeps the transcript."""

from __future__ import annotations

import json
import sys
import threading
import traceback
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Sequence,
    Set,
)
from dataclasses import replace
from functools import partial

from tooldrill import _clock

from . import dialects, facts
from .conversations.cap import RequestCap
from .conversations.linker import Linker
from .conversations.text_calls import with_text_calls
from .dialects import known, unserved
from .dialects.rules import Context, Memory
from .facts import Fact
from .faults.syntax import flaw_of
from .model import ApiError, Call, Incoming, Reply, Request, Wire
from .sources.base import Answer, Ask, Source
from .support import limits, redact, values
from .transcript import UNLINKED, Conversation, Exchange

# Waits for that many seconds, or until the app hangs up; says whether it did.
Pause = Callable[[float], Awaitable[bool]]
_LATE = facts.Late("This request answers a call from an earlier test or run.")
_FORGOTTEN = facts.Forgotten(
    "This request continues a conversation that the server dropped, to stay inside its limits."
)


class Session:
    def __init__(
        self,
        source: Source,
        cap: RequestCap | None = None,
        rules_off: Collection[str] = (),
        provider: str = "",
    ) -> None:
        self.source = source
        self.exchanges: list[Exchange] = []
        self.redactor = source.redactor or redact.Redactor()  # learns the credentials that it sees
        self.count = 0
        self.lock = threading.RLock()  # hold it to read the transcript while requests may come
        self.stop = threading.Event()  # set when the app must be ended
        self.busy = 0  # requests that are being answered
        self.keeps_alive = True  # whether a connection may be used again
        self.ignores_probes = False  # a request for a route that nobody has leaves no trace
        # Sees each request first, and may give a reason to refuse it.
        self.on_request: Callable[[Incoming, Exchange], Fact | None] | None = None
        self.on_offer: Callable[[Request], None] | None = None  # sees each request to the model
        # Sees the calls of each answer, and whether it has a fault. It too may refuse the request.
        self.on_calls: Callable[[Ask, Sequence[Call], bool], Fact | None] | None = None
        self.answer = source.answer  # a target that kills the app wraps this
        many_users = cap is not None and cap.shared
        self._cap = cap
        self._linker = Linker(source.may_continue, source.expects_templates, many_users)
        self._context = Context(Memory(partial=source.relays), off=rules_off)
        self._provider = provider
        self._streams: dict[Exchange, tuple[int, list[bytes]]] = {}
        self._judged_but_needed: set[Exchange] = set()
        self._has_forgotten = False

    @property
    def conversations(self) -> list[Conversation]:
        return self._linker.conversations

    async def respond(self, incoming: Incoming, pause: Pause | None = None) -> Wire:
        redact.IN_USE.set(self.redactor)  # each request has a task of its own
        ask = Ask(incoming, self._context, dialects.claiming(incoming))
        exchange = self._open(incoming)
        exchange.arrived = _clock.now()
        try:
            with self.lock:
                refusal = self._receive(ask, exchange)
            answer = refusal or await self.answer(ask)
            if self.ignores_probes and _is_probe(ask, answer):
                return self._pass_over(exchange)
            with self.lock:
                if objection := self._objection_to(ask, answer):
                    answer = refusal = ask.refuse(objection)
                self._keep(answer, exchange, joins=not (refusal or answer.side))
        except Exception as error:
            with self.lock:
                answer = ask.refuse(_failure(error))
                self._keep(answer, exchange, joins=False)
        if pause and (answer.delay or answer.wire.pace):
            exchange.under_way = True
            answer.wire.before_end = partial(setattr, exchange, "under_way", False)
        if answer.delay and pause and await pause(answer.delay):
            with self.lock:
                exchange.lost, exchange.place = True, answer.place_if_lost
                self._linker.index(exchange)
        if answer.wire.stall:
            answer.wire.outwaited = partial(self._outwaited, exchange, answer.wire.stall)
        return answer.wire

    def _objection_to(self, ask: Ask, answer: Answer) -> Fact | None:
        if not (self.on_calls and ask.request):
            return None
        reply: object = answer.reply
        if self.source.kind == "replay" and not answer.error:
            body = b"".join(answer.wire.frames)
            reply = dialects.read(ask.request, answer.wire.status, body, Memory(partial=True))
        calls = reply.calls if isinstance(reply, Reply) else ()
        return self.on_calls(ask, calls, answer.fault is not None)

    def _pass_over(self, probe: Exchange) -> Wire:
        with self.lock:
            self.exchanges.remove(probe)
            self.count -= probe.number == self.count
        message = (
            f"There is no {probe.method} {probe.path}. To see if we are up, GET /tooldrill/health."
        )
        return dialects.DEFAULT.render_error(replace(ApiError.own(message, "no_route"), status=404))

    def _outwaited(self, exchange: Exchange, seconds: float) -> None:
        with self.lock:
            message = f"The reply stalled, and the app was still waiting after {seconds:g} s."
            exchange.facts.append(facts.Outwaited(message))

    def observe(self, incoming: Incoming, status: int, body: bytes) -> None:
        """Add an exchange that took place elsewhere."""
        exchange = self._open(incoming)
        answer = self._receive(Ask(incoming, self._context, dialects.claiming(incoming)), exchange)
        self._keep(answer or Answer(Wire(status, {}, [body])), exchange, joins=False)

    def settle(self) -> None:
        """Read the streams that are still open, since an app may act on one before it closes."""
        for exchange, (status, chunks) in self._streams.items():
            self._read(exchange, status, b"".join(chunks))

    def forget(
        self, over: Collection[Conversation], judged: Collection[Exchange], needed: Set[Exchange]
    ) -> None:
        """Drop these conversations, and remove the judged exchanges from the transcript.

        A judged exchange that is not `needed` keeps only its reply, so that its call ids stay
        known.
        """
        gone = set(judged)
        self.exchanges = [exchange for exchange in self.exchanges if exchange not in gone]
        gone |= self._judged_but_needed
        self._judged_but_needed = gone & needed
        for exchange in gone - needed:  # emptied, since a later link may still name it
            exchange.raw, exchange.request, exchange.link = b"", None, UNLINKED
            exchange.place = exchange.place and replace(exchange.place, results={}, expected=())
        self._linker.forget(set(over), self._cap.limit if self._cap else sys.maxsize)
        self._has_forgotten |= bool(over)
        self.source.forget()

    def _open(self, incoming: Incoming) -> Exchange:
        with self.lock:
            self.count += 1
            exchange = Exchange(self.count, incoming.method, incoming.path, incoming.body)
            self.exchanges.append(exchange)
            self.redactor.learn(redact.credentials(incoming.headers, incoming.query))
        return exchange

    def _receive(self, ask: Ask, exchange: Exchange) -> Answer | None:
        """Parse a request and link it to its conversation. Return a refusal if it gets one here."""
        if self.on_request and (objection := self.on_request(ask.incoming, exchange)):
            return ask.refuse(objection)
        if len(ask.incoming.body) > limits.BODY_BYTES:
            exchange.raw = b""
            message = f"The request's body is over the limit of {limits.BODY_BYTES >> 20} MiB."
            return ask.refuse(facts.TooLarge(message))
        self.settle()
        self._parse(ask)
        if (request := ask.request) is None:
            return None
        exchange.request = request
        if self.on_offer:
            self.on_offer(request)
        if not self.source.relays and self._is_late(request):
            return ask.refuse(_FORGOTTEN if self._has_forgotten else _LATE)
        ask.link = exchange.link = link = self._linker.link(request)
        if link.refutes:
            link.refutes.facts.append(
                facts.Refuted(f"Request {exchange.number} is the real follow-up.")
            )
        if self._cap and (runaway := self._cap.passed_by(link)):
            answer = ask.refuse(runaway)
            answer.place = exchange.place = (
                link.conversation.exchanges[-1].place if link.conversation else None
            )
            self._linker.join(exchange)
            return answer
        if self.source.relays:  # it joins now, since its answer may be long in coming
            exchange.violations = dialects.check(request, self._context)
            self._linker.join(exchange)
        return None

    def _parse(self, ask: Ask) -> None:
        if ask.dialect is None:
            self.redactor.learn_from_body(values.loaded(ask.incoming.body))
            return
        try:
            body = values.loads(ask.incoming.body)
        except (json.JSONDecodeError, UnicodeDecodeError):
            body = None
        except ValueError:
            ask.unreadable = facts.TooLarge(
                f"A number in the request has over {limits.DIGITS:,} digits."
            )
            return
        if isinstance(body, dict):
            self.redactor.learn_from_body(body)
            request = ask.dialect.parse(ask.incoming, body, self._context.memory)
            request.provider = self._provider
            ask.request = with_text_calls(request, expected=self.source.expects_react)
        else:
            ask.unreadable = facts.NotJson("The request's body is not a JSON object.")

    def _is_late(self, request: Request) -> bool:
        call_id = request.messages[-1].call_id if request.messages else ""
        return request.form.is_our_id(call_id) and not self._linker.knows(call_id)

    def _keep(self, answer: Answer, exchange: Exchange, *, joins: bool) -> None:
        exchange.reply, exchange.error, exchange.fault = answer.reply, answer.error, answer.fault
        exchange.violations = answer.violations or exchange.violations
        exchange.refused, exchange.place = answer.refused, answer.place
        exchange.facts += answer.facts
        if answer.facts and exchange.has(facts.Runaway):
            self.stop.set()
        if exchange.request is None:
            return
        if joins and exchange.conversation is None:
            self._linker.join(exchange)
        if self._cap:
            self._cap.answered(exchange)
        wire = answer.wire
        if answer.reply or answer.error:
            exchange.request.body = {}  # the judge has no use for it, and it is most of the memory
        elif isinstance(wire.chunks, Sequence):
            self._read(exchange, wire.status, b"".join(wire.chunks))
        else:
            wire.chunks = self._tap(exchange, wire.status, wire.chunks)

    async def _tap(
        self, exchange: Exchange, status: int, chunks: AsyncIterator[bytes]
    ) -> AsyncIterator[bytes]:
        seen: list[bytes] = []
        with self.lock:
            self._streams[exchange] = status, seen
        try:
            async for chunk in chunks:
                seen.append(chunk)
                yield chunk
        finally:
            with self.lock:
                del self._streams[exchange]
                self._read(exchange, status, b"".join(seen))
            if close := getattr(chunks, "aclose", None):
                await close()

    def _read(self, exchange: Exchange, status: int, body: bytes) -> None:
        if exchange.request is None or (exchange.reply and exchange.reply.complete):
            return
        with self.lock:
            answer = dialects.read(exchange.request, status, body, self._context.memory)
            if isinstance(answer, Reply):
                exchange.reply = answer
                for call in answer.calls if answer.complete else ():
                    call.flaw = flaw_of(call, exchange.request)
            else:
                exchange.error = answer
            self._linker.index(exchange)


def _is_probe(ask: Ask, answer: Answer) -> bool:
    unanswered = ask.dialect is None and answer.error is not None and answer.error.is_ours
    if not unanswered or known.has_route(ask.incoming.method, ask.incoming.path):
        return False
    return unserved.api_of(ask.incoming) is None


def _failure(error: Exception) -> Fact:
    if isinstance(error, RecursionError):
        return facts.TooLarge(
            f"The request nests too deeply: keep it within {limits.DEPTH} levels."
        )
    return facts.Internal("".join(traceback.format_exception(error)))
