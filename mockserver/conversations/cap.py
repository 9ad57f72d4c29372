"""The cap on requests, which ends an app that would ask for ever."""

from __future__ import annotations

from collections import Counter

from tooldrill.mockserver import facts
from tooldrill.mockserver.transcript import Conversation, Exchange, Link


class RequestCap:
    def __init__(self, limit: int, *, shared: bool = False, one_user: bool = False) -> None:
        """With `shared`, any number of apps may ask, so equal openings are not a loop.

        With `one_user`, many openings that differ are a loop too.
        """
        self.limit, self.shared = limit, shared
        self._abandoned = 0  # unfinished openings since any conversation last went on
        self._most_abandoned = limit * (5 if one_user else 100)
        self._openings: Counter[int] = Counter()  # by fingerprint
        self._unfinished: Counter[int] = Counter()

    def passed_by(self, link: Link) -> facts.Runaway | None:
        limit, key = self.limit, link.fingerprint
        if self.shared and link.follows is None:
            return None
        if link.conversation is not None:
            if self._length(link.conversation) >= limit:
                return facts.Runaway(f"The app was still asking after {limit} requests.")
        elif not self.shared:
            # A loop that keeps no history opens a new conversation each time round. So do many
            # users at once, which is why these bounds are wider.
            self._openings[key] += 1
            if self._unfinished[key] >= 5 * limit or self._openings[key] > 100 * limit:
                return facts.Runaway(
                    f"The app sent the same opening request {self._openings[key]} times."
                )
            if self._abandoned >= self._most_abandoned:
                return facts.Runaway(
                    f"The app began {self._abandoned} conversations, and went on with none."
                )
        return None

    def answered(self, exchange: Exchange) -> None:
        conversation = exchange.conversation
        if self.shared or exchange.place is None:
            return
        if exchange.link.conversation is None and (conversation or exchange.error):
            self._unfinished[exchange.link.fingerprint] += 1
            self._abandoned += 1
        if conversation and (conversation.finished or exchange.link.conversation):
            self._abandoned = 0
        if conversation and conversation.finished:
            self._unfinished[conversation.exchanges[0].link.fingerprint] -= 1

    def _length(self, conversation: Conversation) -> int:
        """Count its requests. A shared script may be played again in one chat, from zero."""
        exchanges = conversation.exchanges
        if self.shared and len(exchanges) >= self.limit:
            if any(e.reply and e.place and not e.place.next for e in exchanges[-self.limit :]):
                return 0
        return len(exchanges)
