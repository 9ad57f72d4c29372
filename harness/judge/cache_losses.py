"""Finding the requests that pay again for text which a provider would have cached.

Two things count as a loss. A *slip* is a clock, an id or an order of things that changed, and
once is enough. Any other change may be meant, as when an app trims its history or hands over to
another agent, so it counts only when it happens on most requests of a conversation.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.cacheable import Part, Prompt
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Conversation, Exchange

from .cache_prefixes import Comparison

_SHORTEST_CACHED_TOKENS = 512  # on any model. Smaller requests are not even parsed
_REMEMBERED = 8  # prompts for each model, since several agents may take turns
_CHANGES, _AMONG_REQUESTS = 3, 5  # what "most requests" means


@dataclass(frozen=True, slots=True)
class Loss:
    earlier: Exchange
    later: Exchange
    before: Part  # where the two first differ
    after: Part
    tokens: int  # about how many the later request pays for again
    is_slip: bool


def losses(exchanges: Sequence[Exchange], *, with_history: bool = True) -> Iterator[Loss]:
    """Follow a cache through these exchanges, which may be of several runs.

    Without `with_history`, a history counts only where the app marked it for caching.
    """
    caches: dict[tuple[str, str], _Cache] = defaultdict(lambda: _Cache(with_history))
    for exchange in exchanges if len(exchanges) > 1 else ():  # one alone can lose nothing
        if exchange.request and (prompt := _prompt_of(exchange)):
            cache = caches[exchange.request.dialect, exchange.request.model]
            if loss := cache.receive(exchange, prompt):
                yield loss


def is_cached(exchange: Exchange) -> bool:
    """Say whether the provider would cache any of this request."""
    prompt = _prompt_of(exchange)
    return prompt is not None and Comparison(prompt, prompt).reused_tokens() > 0


def _prompt_of(exchange: Exchange) -> Prompt | None:
    is_long = tokens.in_characters(len(exchange.raw)) >= _SHORTEST_CACHED_TOKENS
    if not is_long or exchange.request is None or exchange.reply is None:
        return None
    request = exchange.request
    return dialects.of(request).cacheable(request.model, values.loaded(exchange.raw))


class _Cache:
    """What the provider would hold for one model."""

    def __init__(self, with_history: bool) -> None:
        self._with_history = with_history
        self._held: deque[tuple[Exchange, Prompt]] = deque(maxlen=_REMEMBERED)  # newest first
        self._changes: dict[Conversation, deque[bool]] = defaultdict(
            lambda: deque(maxlen=_AMONG_REQUESTS)
        )

    def receive(self, exchange: Exchange, prompt: Prompt) -> Loss | None:
        compared = [(earlier, Comparison(held, prompt)) for earlier, held in self._held]
        loss = self._loss(exchange, prompt, compared)
        for earlier, comparison in compared:
            if prompt.automatic and comparison.equal_parts == len(comparison.earlier.parts):
                self._held.remove((earlier, comparison.earlier))  # the new prompt holds all of it
        self._held.appendleft((exchange, prompt))
        return loss

    def _loss(
        self, exchange: Exchange, prompt: Prompt, compared: list[tuple[Exchange, Comparison]]
    ) -> Loss | None:
        conversation = exchange.conversation
        previous = next((pair for pair in compared if pair[0].conversation is conversation), None)
        if conversation and previous and not previous[1].difference:
            self._changes[conversation].append(False)
            return None
        with_history = self._with_history or not prompt.automatic
        reused = max((comparison.reused_tokens() for _, comparison in compared), default=0)
        for earlier, comparison in compared:
            if difference := comparison.difference:
                possible = comparison.tokens_but_for_slips(with_history=with_history)
                # Users ask different things, so in an opening only the text after that counts.
                is_question = difference[0].section == "opening"
                after = possible - comparison.equal_tokens() if is_question else possible
                if min(lost := possible - reused, after) >= prompt.minimum:
                    return Loss(earlier, exchange, *difference, lost, is_slip=True)
        if conversation and previous and (difference := previous[1].difference):
            lost = previous[1].tokens_sent_again(with_history=with_history) - reused
            changes = self._changes[conversation]
            changes.append(lost >= prompt.minimum)
            if changes[-1] and sum(changes) >= _CHANGES:
                return Loss(previous[0], exchange, *difference, lost, is_slip=False)
        return None
