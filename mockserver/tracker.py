"""Threads requests into conversations, with no counter and no header.

A request belongs to the conversation whose call ids it carries; else to the one whose calls or
texts it echoes; else, when guessing is on, to the one conversation that it plainly goes on from.
Twins, which have the same history and no ids, are interchangeable, so any waiting one will do.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count, islice

from . import history, values
from .model import Call, Message, Request
from .transcript import Conversation, Exchange

_CALL_ID = re.compile(r"call_[A-Za-z0-9]{24}")
_TIED = ("message", "unpaired")
_CANDIDATES = 64  # bounds the work for a request that names no id

_Waiting = dict[Hashable, dict[Exchange, None]]


class Tracker:
    def __init__(self, *, guess: bool) -> None:
        self.conversations: list[Conversation] = []
        self._guess = guess
        self._numbers = count(1)
        self.rebuild([])

    def rebuild(self, conversations: list[Conversation]) -> None:
        """Forget all but these conversations."""
        self.conversations = conversations
        self._by_id: dict[str, Exchange] = {}
        self._by_echo: dict[Hashable, Exchange] = {}
        self._waiting: _Waiting = defaultdict(dict)  # the same keys, for replies not yet taken up
        self._keys: dict[Exchange, list[Hashable]] = {}
        self._open: dict[Conversation, None] = {}  # those that are owed a request
        self._guessed: set[Exchange] = set()
        for conversation in conversations:
            for exchange in conversation.exchanges:
                self.index(exchange)

    def knows(self, call_id: str) -> bool:
        return call_id in self._by_id

    def locate(self, exchange: Exchange, request: Request) -> None:
        """Say what the request goes on from. It joins its conversation only in `add`."""
        exchange.fingerprint = history.fingerprint(request.messages)
        anchor = self._by_ids(request) or self._by_echoes(request.messages)
        if anchor is not None and anchor.conversation is not None:
            self._split_after(anchor, anchor.conversation)
            conversation = anchor.conversation
        elif found := self._unanchored(exchange, request):
            conversation = found
            self._guessed.add(exchange)
        else:
            exchange.added = request.messages
            return
        head = conversation.exchanges[-1]
        follows = head if head.delivered or head is anchor else head.follows
        exchange.conversation = conversation
        twin = self._twin(exchange, conversation, anchor)
        if twin is not None:
            exchange.repeats, follows = twin, twin.follows
            if twin is not head or not (self._guess or twin.spoiled):
                exchange.conversation = None  # the same history, taken another way
        exchange.follows = follows
        if follows is None or follows.request is None:
            exchange.added = request.messages
            return
        before = follows.request.messages
        exchange.added = history.added(before, request.messages)
        if follows.calls:
            found_results = history.results(follows.calls, before, request.messages, exchange.added)
            turns = _user_turns(follows)
            exchange.results = [
                r for r in found_results if r.via != "prose" or r.text.strip() not in turns
            ]

    def add(self, exchange: Exchange) -> None:
        if exchange.conversation is None:
            exchange.conversation = self._new()
        exchange.conversation.exchanges.append(exchange)
        self.index(exchange)

    def index(self, exchange: Exchange) -> None:
        """Take note of an exchange's reply, once it is known."""
        conversation, reply = exchange.conversation, exchange.reply
        if conversation is None:
            return
        self._open.pop(conversation, None)
        if exchange.spoiled or exchange.calls or not conversation.finished:
            self._open[conversation] = None
        if reply is None:
            return
        self._by_id.update((call.id, exchange) for call in reply.calls if call.id)
        if not reply.complete:
            return
        # A reply that was seemingly retried goes on waiting: the retry may be another user.
        if taken := exchange.follows:
            for key in self._keys.pop(taken, ()):
                self._waiting[key].pop(taken, None)
        spoiled = any(call.flaw or call.meant for call in reply.calls)
        said = _names(reply.calls) if spoiled else _said(reply.text or "", reply.calls)
        keys = [(said, exchange.fingerprint), said]
        self._keys[exchange] = keys
        self._by_echo[keys[0]] = exchange
        for key in keys:
            self._waiting[key][exchange] = None

    def _new(self) -> Conversation:
        self.conversations.append(Conversation(next(self._numbers)))
        return self.conversations[-1]

    def _by_ids(self, request: Request) -> Exchange | None:
        known = self._by_id
        for message in reversed(request.messages) if known else ():
            if message.call_id in known:
                return known[message.call_id]
            for call in message.calls:
                if call.id in known:
                    return known[call.id]
            # Some agents write calls out in prose. Without tools, that is a summary instead.
            if "call_" in message.text and request.tools:
                for call_id in reversed(_CALL_ID.findall(message.text)):
                    if call_id in known:
                        return known[call_id]
        return None

    def _by_echoes(self, messages: Sequence[Message]) -> Exchange | None:
        spoken = (i for i in range(len(messages) - 1, -1, -1) if messages[i].role == "assistant")
        for index in islice(spoken, 4):
            message = messages[index]
            said = _said(message.text, message.calls)
            for key in (said, _names(message.calls)):
                if key not in self._waiting:
                    continue
                exact = key, history.fingerprint(messages[:index])
                # A window that slides over equal rounds sends the very same history each time.
                slid = key, history.fingerprint(messages)
                waiting = self._waiting.get(exact) or self._waiting.get(slid) or {}
                found = next(reversed(waiting), None) or self._by_echo.get(exact)
                if found := found or _likeliest(self._waiting[key], messages, index):
                    return found
        return None

    def _unanchored(self, exchange: Exchange, request: Request) -> Conversation | None:
        recent = list(islice(reversed(self._open), _CANDIDATES))
        for conversation in recent:
            head = conversation.exchanges[-1]
            if head.fingerprint == exchange.fingerprint and head.spoiled:
                return conversation
        if not self._guess:
            return None
        fitting = [
            c
            for c in recent
            if _goes_on_from(c.exchanges[-1], request) and not _starts_over(c, exchange)
        ]
        return fitting[0] if len(fitting) == 1 else None

    def _split_after(self, anchor: Exchange, conversation: Conversation) -> None:
        """Undo a guess: the real sequel to `anchor` has come, so the other was a stranger."""
        exchanges = conversation.exchanges
        if anchor is exchanges[-1] or not self._guessed:
            return
        cut = exchanges.index(anchor) + 1
        stranger = exchanges[cut]
        if stranger not in self._guessed or any(r.via in _TIED for r in stranger.results):
            return
        self._guessed.remove(stranger)
        stranger.follows = stranger.repeats = None
        stranger.results = []
        if _was_on_the_side(stranger):
            del exchanges[cut]
            stranger.conversation, stranger.notes = None, []
            if cut == len(exchanges):
                return
        other = self._new()
        other.exchanges, conversation.exchanges = exchanges[cut:], exchanges[:cut]
        for moved in other.exchanges:
            moved.conversation = other
        self.index(other.exchanges[-1])

    @staticmethod
    def _twin(
        exchange: Exchange, conversation: Conversation, anchor: Exchange | None
    ) -> Exchange | None:
        """The latest earlier request with the same history."""
        for earlier in reversed(conversation.exchanges[-_CANDIDATES:]):
            if earlier is anchor and anchor.calls:
                break
            if earlier.fingerprint == exchange.fingerprint:
                return earlier if anchor is not None or earlier.spoiled else None
        return None


def _was_on_the_side(exchange: Exchange) -> bool:
    """Such as a tool's own question to the model, which quotes the user's and the tool's data."""
    answerable = exchange.place is not None and exchange.place.scenario.otherwise is not None
    return answerable and exchange.request is not None and not exchange.request.tools


def _starts_over(conversation: Conversation, exchange: Exchange) -> bool:
    first, head = conversation.exchanges[0], conversation.exchanges[-1]
    return first.fingerprint == exchange.fingerprint and bool(head.results) and not head.delivered


def _names(calls: Sequence[Call]) -> Hashable:
    return tuple(call.name for call in calls)


def _said(text: str, calls: Sequence[Call]) -> Hashable:
    """Equal for a reply and for its echo, however the app wrote the arguments again."""
    if not calls:
        return text.strip()
    return tuple((call.name, _gist(call.arguments)) for call in calls)


def _gist(arguments: str) -> str:
    value = values.read(arguments)
    parts = [value[key] for key in sorted(value)] if isinstance(value, dict) else [value]
    return str(parts[0]).strip() if len(parts) == 1 else str(parts)


def _likeliest(
    waiting: Iterable[Exchange], messages: Sequence[Message], index: int
) -> Exchange | None:
    """Who said `messages[index]`, where the app has trimmed or reworded what came before."""
    asked = history.last_user_text(messages[:index])
    echo = messages[index]
    candidates = [
        (exchange, exchange.request.messages)
        for exchange in islice(waiting, _CANDIDATES)
        if exchange.request is not None
    ]
    for exchange, before in candidates:
        earlier = history.last_user_text(before)
        is_an_example = len(before) == len(messages) and before[index] == echo
        if not (is_an_example and messages[-1].role == "user") and (
            earlier.strip().startswith(asked.strip()) if asked else len(candidates) == 1
        ):
            return exchange
    return candidates[0][0] if len(candidates) == 1 and messages[-1].role == "tool" else None


def _user_turns(exchange: Exchange) -> set[str]:
    steps = exchange.place.scenario.steps[exchange.place.step :][:8] if exchange.place else ()
    return {step.user.strip() for step in steps if step.user is not None}


def _goes_on_from(head: Exchange, request: Request) -> bool:
    """Whether a request that echoes nothing of ours is the sequel to `head`."""
    if head.request is None or head.place is None:
        return False
    before, now = head.request.messages, request.messages
    asked, step = history.last_user_text(before).strip(), head.place.next
    if step and step.user is not None and not head.calls:
        return history.last_user_text(now).strip() == step.user.strip() != asked
    kept = any(
        m.text.strip() == asked or m.text.startswith((f"{asked}\n", f"{asked} "))
        for m in now
        if m.role == "user"
    )
    offered = bool(request.tools) or not head.request.tools
    if head.spoiled:
        return kept and offered
    if not head.calls or not (kept or not offered or now[-1:] and now[-1].role == "tool"):
        return False
    fresh = history.added(before, now)
    if any(m.role == "tool" for m in fresh):
        return True
    if offered:  # another user's opening has only another system prompt, of much the same form
        prompts = [m.text for m in before if m.role == "system"]
        extended = any(old in m.text for m in fresh for old in prompts if m.role == "system")
        return len(now) > len(before) or extended
    if not fresh or not any(asked in m.text for m in now):
        return False
    # A title or a summary quotes the question too, but nothing of the call.
    words = "\n".join(m.text for m in fresh)
    return (
        head.place.scenario.otherwise is None
        or history.holds_data(words)
        or any(call.name in words for call in head.calls)
    )
