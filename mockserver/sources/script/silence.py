"""The source for an app that must not ask the model."""

from __future__ import annotations

from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.sources.base import Answer, Ask
from tooldrill.mockserver.support import values

from .player import Player


class Silence(Player):
    """Refuses requests to the model. Embeddings are still answered, as a cache may use them."""

    def __init__(self) -> None:
        super().__init__([])

    def closing_facts(self) -> list[facts.Fact]:
        return [facts.NoneExpected("The test expects no request.")]

    async def answer(self, ask: Ask) -> Answer:
        if ask.request is None:
            return await super().answer(ask)
        asked = values.clip(history.last_user_text(ask.request.messages))
        answer = ask.refuse(
            facts.Unwanted(f"The test expects no request, but the app asked {asked!r}.")
        )
        answer.side = True
        return answer
