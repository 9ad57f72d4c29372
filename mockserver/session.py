"""One run's traffic: takes HTTP requests to a source, and keeps the transcript."""

from __future__ import annotations

import json
import threading
import traceback
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence

from . import dialects, limits, rules, values
from .faults import flaw_of
from .model import ApiError, Incoming, Reply, Request, Wire, own_error
from .player import Player
from .tracker import Tracker
from .transcript import Conversation, Exchange, Note, Relay
from .turn import ID_PREFIX, Turn

_NOT_JSON = (
    "We could not parse the JSON body of your request. (HINT: This likely means you aren't using "
    "your HTTP library correctly. The OpenAI API expects a JSON payload, but what was sent was not "
    "valid JSON. If you have trouble figuring out how to fix this, please contact us through our "
    "help center at help.openai.com.)"
)

# Waits for that many seconds, or until the app hangs up; says whether it did.
Pause = Callable[[float], Awaitable[bool]]


class Session:
    """With no cap on requests it serves all comers, and guesses at no conversation."""

    def __init__(
        self,
        source: Player | Relay | None,
        *,
        max_requests: int | None = 100,
        rules_off: Collection[str] = (),
    ) -> None:
        self.source = source
        self.exchanges: list[Exchange] = []
        self.notes: list[Note] = []
        self.count = 0
        self.lock = threading.RLock()  # hold it to read the transcript while requests may come
        self.stop = threading.Event()  # set when the app must be ended
        self.busy = 0  # requests that are being answered
        # Sees each request first, and may give a reason to refuse it.
        self.on_request: Callable[[Incoming, Exchange], Note | None] | None = None
        self.max_requests = max_requests
        scripted = isinstance(source, Player)
        self._tracker = Tracker(guess=scripted and max_requests is not None)
        self._store = dialects.Store(foreign=not scripted)
        self._context = rules.Context(self._store, off=rules_off)
        self._streams: dict[Exchange, tuple[int, list[bytes]]] = {}
        self._openings: Counter[int] = Counter()
        self._unfinished: Counter[int] = Counter()

    @property
    def conversations(self) -> list[Conversation]:
        return self._tracker.conversations

    async def respond(self, incoming: Incoming, pause: Pause | None = None) -> Wire:
        source, turn = self.source, None
        with self.lock:
            exchange = self._open(incoming)
            try:
                if early := self._receive(incoming, exchange):
                    return early
                if isinstance(source, Player):
                    turn = self._play(source, exchange)
            except Exception as error:
                return self._fail(exchange, error)
        if turn is not None:
            if turn.delay and pause and await pause(turn.delay):
                with self.lock:
                    exchange.lost, exchange.place = True, turn.start
                    self._tracker.index(exchange)
            return turn.wire
        assert source is not None and not isinstance(source, Player)
        try:
            return self._relay(exchange, await source.answer(incoming, exchange))
        except Exception as error:
            return self._fail(exchange, error)

    def observe(self, incoming: Incoming, status: int, body: bytes) -> Exchange:
        """Add an exchange that took place elsewhere."""
        exchange = self._open(incoming)
        self._receive(incoming, exchange)
        self._read(exchange, status, body)
        return exchange

    def settle(self) -> None:
        """Read the streams that are under way: an app may act on one before it has closed."""
        for exchange, (status, chunks) in self._streams.items():
            self._read(exchange, status, b"".join(chunks))

    def forget(self, conversations: Sequence[Conversation], exchanges: Sequence[Exchange]) -> None:
        """Drop part of the transcript, once it has been judged."""
        gone, over = set(exchanges), set(conversations)
        self.exchanges = [exchange for exchange in self.exchanges if exchange not in gone]
        for exchange in self.exchanges:
            if exchange.follows in gone or exchange.repeats in gone:
                exchange.follows = exchange.repeats = None
                exchange.results = []
        self._tracker.rebuild([c for c in self.conversations if c not in over])
        for conversation in conversations:
            conversation.exchanges.clear()  # a cycle, which would wait for the garbage collector
        if isinstance(self.source, Player):
            self.source.attempts.clear()

    def _open(self, incoming: Incoming) -> Exchange:
        self.count += 1
        exchange = Exchange(self.count, incoming.method, incoming.path, incoming.body)
        self.exchanges.append(exchange)
        return exchange

    def _receive(self, incoming: Incoming, exchange: Exchange) -> Wire | None:
        """Parse and place a request. Gives the answer where no source is needed for it."""
        source = self.source
        player = source if isinstance(source, Player) else None
        if self.on_request and (objection := self.on_request(incoming, exchange)):
            return _refuse(exchange, objection.kind, objection.message)
        if len(incoming.body) > limits.BODY_BYTES:
            exchange.raw = b""
            message = f"The request's body is over the limit of {limits.BODY_BYTES >> 20} MiB."
            return _refuse(exchange, "too_large", message)
        if incoming.method != "POST" or dialects.api_of(incoming.path) is None:
            return _other_endpoint(exchange) if player else None
        try:
            body = values.loads(incoming.body)
        except (json.JSONDecodeError, UnicodeDecodeError):
            body = None
        except ValueError:
            message = f"A number in the request has over {limits.DIGITS:,} digits."
            return _refuse(exchange, "too_large", message) if player else None
        if not isinstance(body, dict):
            if player is None:
                return None
            exchange.notes.append(Note("not_json", "The request's body is not a JSON object."))
            exchange.error = ApiError(_NOT_JSON)
            return dialects.render_error(exchange.error)
        self.settle()
        react = player is not None and player.react
        request = exchange.request = dialects.parse(
            incoming.path, body, self._store, as_react=react
        )
        if player and self._is_late(request):
            message = "This request answers a call from an earlier test or run."
            exchange.notes.clear()  # any suspicion of this is now a certainty
            return _refuse(exchange, "late", message)
        self._tracker.locate(exchange, request)
        if message := self._runs_away(exchange):
            self.stop.set()
            if exchange.conversation:
                exchange.place = exchange.conversation.exchanges[-1].place
            self._tracker.add(exchange)
            return _refuse(exchange, "runaway", message)
        if player is None:
            exchange.violations = rules.check(request, self._context)
            self._tracker.add(exchange)
        return None

    def _is_late(self, request: Request) -> bool:
        call_id = request.messages[-1].call_id if request.messages else ""
        return call_id.startswith(ID_PREFIX) and (
            len(call_id) == len(ID_PREFIX) + 18 and not self._tracker.knows(call_id)
        )

    def _runs_away(self, exchange: Exchange) -> str:
        limit, key = self.max_requests, exchange.fingerprint
        if limit is None or self.source is None:
            return ""
        if exchange.conversation is not None:
            over = len(exchange.conversation.exchanges) >= limit
            return f"The app was still asking after {limit} requests." if over else ""
        # A loop that keeps no history opens a new conversation each time round. So do many
        # users at once, which is why these bounds are wider.
        self._openings[key] += 1
        self._unfinished[key] += isinstance(self.source, Player)
        if self._unfinished[key] > 5 * limit or self._openings[key] > 100 * limit:
            return f"The app sent the same opening request {self._openings[key]} times."
        return ""

    def _play(self, player: Player, exchange: Exchange) -> Turn:
        assert exchange.request is not None
        turn = player.answer(exchange, exchange.request, self._context)
        exchange.request.body = {}  # the judge has no use for it, and it is most of the memory
        if turn.side:
            if self.max_requests and not exchange.conversation and not exchange.error:
                self._unfinished[exchange.fingerprint] -= 1
            exchange.conversation = None
        else:
            self._tracker.add(exchange)
            if self.max_requests and exchange.conversation and exchange.conversation.finished:
                self._unfinished[exchange.conversation.exchanges[0].fingerprint] -= 1
        return turn

    def _relay(self, exchange: Exchange, wire: Wire) -> Wire:
        if isinstance(wire.chunks, Sequence):
            self._read(exchange, wire.status, b"".join(wire.chunks))
        else:
            wire.chunks = self._tap(exchange, wire.status, wire.chunks)
        return wire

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
            answer = dialects.read(exchange.request, status, body, self._store)
            if isinstance(answer, Reply):
                exchange.reply = answer
                for call in answer.calls if answer.complete else ():
                    call.flaw = flaw_of(call, exchange.request)
            else:
                exchange.error = answer
            self._tracker.index(exchange)

    def _fail(self, exchange: Exchange, error: Exception) -> Wire:
        if exchange.conversation and exchange not in exchange.conversation.exchanges[-1:]:
            exchange.conversation = None
        if isinstance(error, RecursionError):
            exchange.request = None
            message = f"The request nests too deeply: keep it within {limits.DEPTH} levels."
            return _refuse(exchange, "too_large", message)
        return _refuse(exchange, "internal", "".join(traceback.format_exception(error)))


def _refuse(exchange: Exchange, kind: str, message: str) -> Wire:
    exchange.notes.append(Note(kind, message))
    exchange.error = own_error(message, kind)
    return dialects.render_error(exchange.error)


def _other_endpoint(exchange: Exchange) -> Wire:
    if exchange.method == "GET" and (wire := dialects.render_models(exchange.path)):
        return wire
    message = f"{exchange.method} {exchange.path} is not an endpoint that a scenario can answer."
    return _refuse(exchange, "unserved", message)
