"""The dialect of the Responses API."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.dialects.cacheable import Prompt
from tooldrill.mockserver.dialects.openai import caching, http_faults
from tooldrill.mockserver.dialects.openai.base import OpenAIDialect, attachments_in, deployment
from tooldrill.mockserver.dialects.openai.fields import ITEMS
from tooldrill.mockserver.dialects.openai.rules.book import RuleBook
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request, Wire
from tooldrill.mockserver.support import sse, values

from . import faults, history_rules, item_rules, reading, stored, writing
from .store import Store, input_of, is_reference

_LAST_FRAME = re.compile(rb'response\.(completed|incomplete|failed)"')


class Responses(OpenAIDialect):
    name, path = "responses", "/responses"
    forms = (ITEMS,)
    book = RuleBook(name, item_rules, history_rules)
    rules = book.rules
    faults = (*faults.TABLE, *http_faults.TABLE)

    def parse(self, incoming: Incoming, body: dict[str, Any], memory: Memory) -> Request:
        request = reading.parse(body, memory)
        request.model = request.model or deployment(incoming.path)
        return request

    def render(self, request: Request, reply: Reply, memory: Memory) -> Wire:
        return writing.render(request, reply, memory.of(Store))

    def read(self, request: Request, body: bytes, memory: Memory) -> Reply | ApiError | None:
        if sse.is_stream(body):
            return reading.read_stream(request, sse.events(body), memory.of(Store))
        return reading.read(request, values.loaded(body), memory.of(Store))

    def answer(self, incoming: Incoming, memory: Memory) -> Wire | None:
        return stored.answer(incoming, memory)

    def ends_stream(self, frames: bytes) -> bool:
        return bool(_LAST_FRAME.search(frames))

    def as_sent(self, incoming: Incoming, request: Request) -> Request:
        # Stored history is named by recorded ids, so those are compared, not what they stand for.
        return self.parse(incoming, request.body, Memory())

    def cacheable(self, model: str, body: dict[str, Any]) -> Prompt | None:
        # What the server holds of a history cannot change, so only the text before it is compared.
        is_stored = body.get("previous_response_id") or body.get("conversation")
        return caching.prompt_of(model, body, [] if is_stored else input_of(body))

    def particulars(self, request: Request) -> Iterator[tuple[str, Any]]:
        yield from super().particulars(request)
        yield from (
            ("item", item.get("id")) for item in input_of(request.body) if is_reference(item)
        )

    def attachments(self, request: Request) -> Iterator[tuple[str, Any]]:
        return attachments_in(input_of(request.body))
