"""The dialect of Anthropic's Messages API."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.base import Dialect
from tooldrill.mockserver.dialects.cacheable import Prompt
from tooldrill.mockserver.dialects.rules import Context, Memory, Violation, breaches, declared_in
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request, Wire
from tooldrill.mockserver.support import sse, values
from tooldrill.mockserver.support.values import as_str, dicts

from . import (
    caching,
    faults,
    frames,
    reading,
    sampling_rules,
    shape_rules,
    thinking_rules,
    tool_rules,
    turn_rules,
    writing,
)
from .declared import ANTHROPIC, is_for
from .hints import HINTS
from .reading import Block
from .thinking import Thoughts
from .threads import Threads, repeated_fields
from .view import View

_LAST_FRAME = re.compile(rb'"stop_reason": ?"|"message_stop"')


class Messages(Dialect):
    name, provider, forms = reading.FORM.name, ANTHROPIC, (reading.FORM,)
    rules = declared_in(shape_rules, sampling_rules, tool_rules, turn_rules, thinking_rules)
    faults, hints = faults.TABLE, HINTS

    def claims(self, incoming: Incoming) -> bool:
        return is_for(incoming, "/messages")

    def parse(self, incoming: Incoming, body: dict[str, Any], memory: Memory) -> Request:
        request = reading.parse(memory.of(Threads).whole(body))
        request.kept = {
            **request.kept,
            "betas": incoming.headers.get("anthropic-beta", ""),
            "repeated_in_thread": repeated_fields(body),
        }
        return request

    def as_sent(self, incoming: Incoming, request: Request) -> Request:
        # A thread is named by a recorded id, so that is compared, not what it stands for.
        sent = values.loaded(incoming.body) if request.body.get("thread") else None
        return reading.parse(sent) if sent else request

    def check(self, request: Request, context: Context) -> list[Violation]:
        return breaches(self.rules, View(request, context))

    def render(self, request: Request, reply: Reply, memory: Memory) -> Wire:
        reply_id, content = frames.new_id("msg"), writing.content_of(request, reply)
        _remember(request, reply_id, content, memory)
        return writing.render(request, reply, reply_id, content)

    def read(self, request: Request, body: bytes, memory: Memory) -> Reply | ApiError | None:
        streamed = sse.is_stream(body)
        message = reading.joined(sse.events(body)) if streamed else values.loaded(body)
        if isinstance(message, ApiError):
            return message
        if not isinstance(message.get("content"), list):
            return frames.read_error(message, 200) if message.get("error") else None
        reply = reading.reply_of(message)
        reply.complete = not streamed or bool(message.get("stop_reason"))
        if reply.complete:
            _remember(request, as_str(message.get("id")), dicts(message["content"]), memory)
        return reply

    def answer(self, incoming: Incoming, memory: Memory) -> Wire | None:
        if not is_for(incoming, "/messages/count_tokens"):
            return None
        body = values.loaded(incoming.body)
        if missing := [key for key in ("model", "messages") if key not in body]:
            return frames.render_error(ApiError(f"{missing[0]}: Field required"))
        return frames.plain({"input_tokens": tokens.estimate(reading.parse(body))})

    def render_error(self, error: ApiError) -> Wire:
        return frames.render_error(error)

    def read_error(self, status: int, body: bytes) -> ApiError:
        return frames.read_error(values.loaded(body), status)

    def error_frame(self, error: ApiError) -> bytes:
        return frames.error_frame(error)

    def ends_stream(self, frames: bytes) -> bool:
        return bool(_LAST_FRAME.search(frames))

    def cacheable(self, model: str, body: dict[str, Any]) -> Prompt | None:
        return caching.prompt_of(model, body)

    def particulars(self, request: Request) -> Iterator[tuple[str, Any]]:
        kinds = {str(tool["type"]) for tool in request.kept["built_in"]}
        yield from (("built-in tool", kind) for kind in sorted(kinds))
        if thread := request.body.get("thread"):
            yield "thread", thread

    def attachments(self, request: Request) -> Iterator[tuple[str, Any]]:
        return reading.attachments(request.body)


def _remember(request: Request, reply_id: str, content: list[Block], memory: Memory) -> None:
    memory.of(Thoughts).note(request, content)
    memory.of(Threads).keep(request.body, reply_id, content)


DIALECT = Messages()
