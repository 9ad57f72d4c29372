"""Threads requests into conversations, with no counter and no header.

A request belongs to the conversation whose call ids it carries; else to the one whose calls or
texts it echoes; else to the one that a heuristic picks. Conversations with the same history and no
ids are interchangeable, so any waiting one will do.

No link is ever changed. When a request proves that it is the real follow-up, and that a guess gave
its place to another request, it goes on in a branch that leaves the mislinked one out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count, islice, takewhile
from typing import Literal, NamedTuple

from tooldrill.mockserver import facts
from tooldrill.mockserver.model import Call, Message, Request
from tooldrill.mockserver.scenario.script import Place
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import UNLINKED, Conversation, Exchange, Link, Result

from . import heuristics, history, pairing
from .side import is_side_request

_TIED = ("message", "unpaired")
_CANDIDATES = 64  # bounds the work for a request that names no id
_CACHED_CHARS = 1000

_Waiting = dict[Hashable, dict[Exchange, None]]


class _Anchor(NamedTuple):
    """The exchange whose reply a request quotes."""

    exchange: Exchange
    basis: Literal["id", "echo"]
    heuristic: str = ""


class Linker:
    def __init__(
        self,
        may_continue: Callable[[Request, Conversation], bool] = lambda *_: True,
        expects_templates: bool = False,
        many_users: bool = False,
    ) -> None:
        """`may_continue` rules out guesses that the source knows to be wrong."""
        self._may_continue, self._expects_templates = may_continue, expects_templates
        self._many_users = many_users
        self._numbers = count(1)
        self.conversations: list[Conversation] = []
        self._by_id: dict[str, Exchange] = {}
        self._by_echo: dict[tuple[Hashable, int], Exchange] = {}
        self._waiting: _Waiting = defaultdict(dict)  # the same keys, for replies not yet taken up
        self._keys: dict[Exchange, list[Hashable]] = {}
        self._open: dict[Conversation, heuristics.MatchKey] = {}  # those that are owed a request
        self._branches: dict[Exchange, Conversation] = {}  # for the past that a branch took over
        self._retryable: dict[int, dict[Conversation, None]] = {}  # by their last fingerprint

    def forget(self, over: Collection[Conversation], longest: int) -> None:
        """Drop these conversations, and the start of any that is longer than `longest`.

        An exchange whose request has been dropped is known from now on by its call ids alone.
        """
        self.conversations = [c for c in self.conversations if c not in over]
        gone = {e for c in over for e in c.exchanges if self._branches.get(e, e.conversation) is c}
        for exchange in gone:  # a cycle would wait for the collector, which we seldom run
            exchange.conversation = None
        for conversation in self.conversations:
            exchanges = conversation.exchanges
            if len(exchanges) > longest:
                oldest = list(takewhile(lambda e: e.request is None, exchanges[:-longest]))
                gone.update(oldest)
                del exchanges[: len(oldest)]

        def whole(exchange: Exchange) -> bool:
            return exchange.request is not None and exchange not in gone

        self._by_id = {key: e for key, e in self._by_id.items() if e not in gone}
        self._branches = {e: c for e, c in self._branches.items() if e not in gone}
        self._open = {c: key for c, key in self._open.items() if c not in over}
        self._by_echo = {key: e for key, e in self._by_echo.items() if whole(e)}
        self._keys = {e: keys for e, keys in self._keys.items() if whole(e)}
        self._waiting = defaultdict(dict, {said: {} for said, _ in self._by_echo})
        for exchange, keys in self._keys.items():
            for key in keys:
                self._waiting[key][exchange] = None
        retryable = (c for each in self._retryable.values() for c in each if c in self._open)
        self._retryable, waiting = {}, list(retryable)
        for conversation in waiting:
            self._note_if_retryable(conversation)

    def knows(self, call_id: str) -> bool:
        return call_id in self._by_id

    def link(self, request: Request) -> Link:
        """Find what the request continues from. It enters its conversation only with `join`."""
        fingerprint = history.fingerprint(request.messages)
        anchor = self._by_ids(request) or self._by_echoes(request)
        if anchor is not None:
            conversation, mislinked = self._going_on_from(anchor.exchange)
            link = Link(
                anchor.basis, anchor.heuristic, fingerprint, (), conversation, refutes=mislinked
            )
            return _completed(link, request, anchor.exchange)
        failed = islice(reversed(self._retryable.get(fingerprint, {})), _CANDIDATES)
        latest = islice(reversed(self._open.items()), _CANDIDATES)
        recent = self._eligible(heuristics.matching(latest, request, fingerprint), request)
        if guessed := heuristics.retry_of(self._eligible(failed, request), fingerprint):
            name = heuristics.retry_of.__name__
        elif guessed := heuristics.only_follow_up(
            recent, request, fingerprint, many_users=self._many_users
        ):
            name = heuristics.only_follow_up.__name__
        elif guessed := self._by_template(request):
            name = heuristics.same_template.__name__
        else:
            return Link("opening", "", fingerprint, request.messages)
        return _completed(Link("guess", name, fingerprint, (), guessed), request, None)

    def join(self, exchange: Exchange) -> None:
        if (conversation := exchange.link.conversation) is None:
            self.conversations.append(conversation := Conversation(next(self._numbers)))
        exchange.conversation = conversation
        conversation.exchanges.append(exchange)
        self.index(exchange)

    def index(self, exchange: Exchange) -> None:
        """Take note of an exchange's reply, once it is known."""
        conversation, reply = exchange.conversation, exchange.reply
        if conversation is None:
            return
        self._open.pop(conversation, None)
        if exchange.may_be_retried or exchange.calls or not conversation.finished:
            self._open[conversation] = heuristics.match_key(conversation.exchanges[-1])
        self._note_if_retryable(conversation)
        if reply is None:
            return
        self._by_id.update((call.id, exchange) for call in reply.calls if call.id)
        if not reply.complete:
            return
        # A reply that was seemingly retried goes on waiting: the retry may be another user.
        if taken := exchange.link.follows:
            for key in self._keys.pop(taken, ()):
                self._waiting[key].pop(taken, None)
        malformed = any(call.flaw or call.meant for call in reply.calls)
        said = _names(reply.calls) if malformed else _said(reply.text or "", reply.calls)
        exact = said, exchange.link.fingerprint
        self._keys[exchange] = keys = [exact, said]
        self._by_echo[exact] = exchange
        for key in keys:
            self._waiting[key][exchange] = None

    def _note_if_retryable(self, conversation: Conversation) -> None:
        """Index a failed request, so that its retry finds it however many users ask in between."""
        for earlier in conversation.exchanges[-2:] if self._retryable else ():
            self._retryable.get(earlier.link.fingerprint, {}).pop(conversation, None)
        if (head := conversation.exchanges[-1]).may_be_retried:
            self._retryable.setdefault(head.link.fingerprint, {})[conversation] = None

    def _eligible(self, found: Iterable[Conversation], request: Request) -> Iterator[Conversation]:
        """Keep the waiting conversations that this request may be guessed to continue."""
        return (c for c in found if c in self._open and self._may_continue(request, c))

    def _by_template(self, request: Request) -> Conversation | None:
        latest = islice(reversed(self._open) if request.tools else (), _CANDIDATES)
        eligible = self._eligible(latest, request)
        return heuristics.same_template(eligible, request, expected=self._expects_templates)

    def _by_ids(self, request: Request) -> _Anchor | None:
        known = self._by_id
        # Some agents write calls out in prose. Without tools, that is a summary instead.
        in_prose = request.form.call_ids if request.tools else None
        for message in reversed(request.messages) if known else ():
            if message.call_id in known:
                return _Anchor(known[message.call_id], "id")
            for call in message.calls:
                if call.id in known:
                    return _Anchor(known[call.id], "id")
            if in_prose and in_prose.prefix in message.text:
                for call_id in reversed(in_prose.quoted_in(message.text)):
                    if call_id in known:
                        return _Anchor(known[call_id], "id")
        return None

    def _by_echoes(self, request: Request) -> _Anchor | None:
        messages = request.messages
        spoken = (i for i in range(len(messages) - 1, -1, -1) if messages[i].role == "assistant")
        for index in islice(spoken, 4):
            message = messages[index]
            if message.calls and request.form.is_our_id(message.calls[0].id):
                continue  # an earlier run's, or its id would have placed it
            said = _said(message.text, message.calls)
            for key in (said, _names(message.calls)):
                if key not in self._waiting:
                    continue
                exact = key, history.fingerprint(messages[:index])
                # A window that slides over equal rounds sends the very same history each time.
                slid = key, history.fingerprint(messages)
                waiting = self._waiting.get(exact) or self._waiting.get(slid) or {}
                if found := next(reversed(waiting), None) or self._by_echo.get(exact):
                    return _Anchor(found, "echo")
                candidates = islice(self._waiting[key], _CANDIDATES)
                if found := heuristics.likeliest_speaker(candidates, messages, index):
                    return _Anchor(found, "echo", heuristics.likeliest_speaker.__name__)
        return None

    def _going_on_from(self, anchor: Exchange) -> tuple[Conversation, Exchange | None]:
        """Return the conversation that follows `anchor`, and any request that took its place."""
        conversation = self._branches.get(anchor) or anchor.conversation
        assert conversation is not None
        exchanges = conversation.exchanges
        if anchor is exchanges[-1]:
            return conversation, None
        cut = exchanges.index(anchor) + 1
        mislinked = exchanges[cut]
        if mislinked.link.basis != "guess" or any(r.via in _TIED for r in mislinked.link.results):
            return conversation, None
        self.conversations.append(branch := Conversation(conversation.number, exchanges[:cut]))
        self._branches.update(dict.fromkeys(branch.exchanges, branch))
        if _was_on_the_side(mislinked) and mislinked is exchanges[-1]:
            self._open.pop(conversation, None)
        return branch, mislinked


def without_wrong_guesses(conversations: Iterable[Conversation]) -> list[Conversation]:
    """Detach the requests that were linked to the wrong conversation."""
    found = []
    for conversation in conversations:
        exchanges = conversation.exchanges
        mislinked = [at for at, e in enumerate(exchanges) if e.facts and e.has(facts.Refuted)]
        if not mislinked:
            found.append(conversation)
        elif own := exchanges[mislinked[-1] + _was_on_the_side(exchanges[mislinked[-1]]) :]:
            found.append(Conversation(conversation.number, own))
    return found


def _was_on_the_side(mislinked: Exchange) -> bool:
    """Whether it was a side request, such as a tool's own question to the model."""
    if mislinked.request is None or mislinked.place is None:
        return False
    return is_side_request(mislinked.request, UNLINKED, Place(mislinked.place.scenario))


def _completed(link: Link, request: Request, anchor: Exchange | None) -> Link:
    """Complete the link with what the request repeats, follows and adds in its conversation."""
    conversation = link.conversation
    assert conversation is not None
    head = conversation.exchanges[-1]
    follows = head if head.delivered or head is anchor else head.link.follows
    if earlier_try := _same_history(link.fingerprint, conversation, anchor):
        follows = earlier_try.link.follows
        if earlier_try is not head or not (earlier_try.place or earlier_try.may_be_retried):
            conversation = None  # the same history, taken another way
    added: list[Message] = request.messages
    results: list[Result] = []
    if follows and follows.request:
        before = follows.request.messages
        added = history.added(before, request.messages, follows.calls)
        if follows.calls:
            turns = _user_turns(follows)
            paired = pairing.results(follows.calls, before, request.messages, added)
            results = [r for r in paired if r.via != "prose" or r.text.strip() not in turns]
            if not results and link.heuristic == heuristics.same_template.__name__:
                prompt = "\n".join(m.text for m in request.messages)  # as an equal result leaves it
                results = [Result(call, prompt, "prose") for call in follows.calls]
    return replace(
        link,
        added=added,
        conversation=conversation,
        follows=follows,
        repeats=earlier_try,
        results=results,
    )


def _same_history(
    fingerprint: int, conversation: Conversation, anchor: Exchange | None
) -> Exchange | None:
    """Find the latest earlier request with the same history."""
    for earlier in reversed(conversation.exchanges[-_CANDIDATES:]):
        if earlier is anchor and anchor.calls:
            break
        if earlier.link.fingerprint == fingerprint:
            return earlier if anchor is not None or earlier.may_be_retried else None
    return None


def _names(calls: Sequence[Call]) -> Hashable:
    return tuple(call.name for call in calls)


def _said(text: str, calls: Sequence[Call]) -> Hashable:
    """Return a key that is equal for a reply and its echo, however the arguments were rewritten."""
    if not calls:
        return text.strip()
    return tuple([(call.name, _normalised(call.arguments)) for call in calls])


def _normalised(arguments: str) -> str:
    if len(arguments) < _CACHED_CHARS:
        return _cached_normalised(arguments)
    return _cached_normalised.__wrapped__(arguments)


@lru_cache(maxsize=1024)
def _cached_normalised(arguments: str) -> str:
    value = values.read(arguments)
    parts = [value[key] for key in sorted(value)] if isinstance(value, dict) else [value]
    return str(parts[0]).strip() if len(parts) == 1 else str(parts)


def _user_turns(exchange: Exchange) -> set[str]:
    steps = exchange.place.scenario.steps[exchange.place.step :][:8] if exchange.place else ()
    return {step.user.strip() for step in steps if step.user is not None}
