"""The dialect of chat completions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.dialects.cacheable import Prompt
from tooldrill.mockserver.dialects.openai import caching, frames, http_faults
from tooldrill.mockserver.dialects.openai.base import OpenAIDialect, attachments_in, deployment
from tooldrill.mockserver.dialects.openai.fields import LEGACY, TOOLS
from tooldrill.mockserver.dialects.openai.rules.book import RuleBook
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request, Wire
from tooldrill.mockserver.support import sse, values
from tooldrill.mockserver.support.values import dicts

from . import (
    call_faults,
    message_rules,
    pairing_rules,
    reading,
    server_faults,
    server_rules,
    stream_faults,
    writing,
)

_LAST_FRAME = re.compile(rb'"finish_reason": ?"[^"]|data: ?\[DONE\]')


class ChatCompletions(OpenAIDialect):
    name, path = "chat", "/chat/completions"
    forms = (TOOLS, LEGACY)
    book = RuleBook(name, message_rules, pairing_rules, server_rules.TABLE)
    rules = book.rules
    faults = (*call_faults.TABLE, *stream_faults.TABLE, *http_faults.TABLE, *server_faults.TABLE)
    restreams = True

    def parse(self, incoming: Incoming, body: dict[str, Any], memory: Memory) -> Request:
        request = reading.parse(body)
        request.model = request.model or deployment(incoming.path)
        return request

    def render(self, request: Request, reply: Reply, memory: Memory) -> Wire:
        return writing.render(request, reply)

    def read(self, request: Request, body: bytes, memory: Memory) -> Reply | ApiError | None:
        if sse.is_stream(body):
            return reading.read_stream(sse.events(body), ended=sse.is_done(body))
        data = values.loaded(body)
        return frames.read_error(data, 200) if data.get("error") else reading.read(data)

    def ends_stream(self, frames: bytes) -> bool:
        return bool(_LAST_FRAME.search(frames))

    def cacheable(self, model: str, body: dict[str, Any]) -> Prompt | None:
        return caching.prompt_of(model, body, dicts(body.get("messages")))

    def attachments(self, request: Request) -> Iterator[tuple[str, Any]]:
        return attachments_in(dicts(request.body.get("messages")))
