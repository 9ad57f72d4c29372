"""Which values in an exchange are the protocol's own, such as ids, counts and timestamps.

A user's pattern is meant for what is said. Were it to change these, a client could no longer read
the reply.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

from tooldrill.mockserver.model import Reply
from tooldrill.mockserver.support import values

from . import bodies
from .interactions import Interaction

_OWN_NUMBERS = re.compile(r"created|\w+_at|index|\w*tokens")
_PEOPLE = ("name",)  # a tool's name in a reply, but in a request also a user's


class Envelope:
    def __init__(self, interaction: Interaction) -> None:
        self._interaction = interaction
        self.of_model = interaction.asks_model

    @property
    def kind_of_reply(self) -> bodies.Kind:
        return (
            "model" if self.of_model else "file" if self._interaction.method == "GET" else "stream"
        )

    def in_request(self, key: str, value: Any) -> bool:
        if not isinstance(value, str):
            return bool(_OWN_NUMBERS.fullmatch(key)) and value not in self._said
        return key not in _PEOPLE and self._is_name(key, value)

    def in_reply(self, key: str, value: Any) -> bool:
        if not isinstance(value, str):
            return value not in self._said if self.of_model else bool(_OWN_NUMBERS.fullmatch(key))
        # With no key, the value is one: in a model's reply, only those of arguments are free.
        return self._is_name(key, value) or (self.of_model and not key and self._is_key(value))

    def _is_name(self, key: str, value: str) -> bool:
        return self.of_model and key in bodies.NAMING and value not in self._said

    def _is_key(self, value: str) -> bool:
        return value.isidentifier() and value not in self._said

    @cached_property
    def _said(self) -> set[Any]:
        """The keys and values of arguments and results. Some dialects send them as plain JSON."""
        request, reply = self._interaction.read()
        messages = request.messages if request else []
        calls = [call for message in messages for call in message.calls]
        calls += reply.calls if isinstance(reply, Reply) else ()
        texts = [call.arguments for call in calls] + [m.text for m in messages if m.role == "tool"]
        return bodies.leaves(list(map(values.read, texts)))
