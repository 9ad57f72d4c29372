"""The source for an app that must not ask the model."""

from __future__ import annotations

from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.sources.base import Answer, Ask
from tooldrill.mockserver.support import values

from .player import Player


class Silence(Player):
    """The endpoints around the model are still answered: a cache may look by embedding."""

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
