"""The dialect of Anthropic's Messages API."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.base import Dialect
from tooldrill.mockserver.dialects.rules import Context, Memory, Violation, breaches, declared_in
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request, Wire
from tooldrill.mockserver.support import sse, values
from tooldrill.mockserver.support.values import dicts

from . import faults, frames, reading, shape_rules, thinking_rules, tool_rules, turn_rules, writing
from .declared import ANTHROPIC, is_for
from .hints import HINTS
from .thinking import Thoughts
from .view import View

_LAST_FRAME = re.compile(rb'"stop_reason": ?"|"message_stop"')


class Messages(Dialect):
    name, provider, forms = reading.FORM.name, ANTHROPIC, (reading.FORM,)
    rules = declared_in(shape_rules, tool_rules, turn_rules, thinking_rules)
    faults, hints = faults.TABLE, HINTS

    def claims(self, incoming: Incoming) -> bool:
        return is_for(incoming, "/messages")

    def parse(self, incoming: Incoming, body: dict[str, Any], memory: Memory) -> Request:
        return reading.parse(body)

    def check(self, request: Request, context: Context) -> list[Violation]:
        return breaches(self.rules, View(request, context))

    def render(self, request: Request, reply: Reply, memory: Memory) -> Wire:
        content = writing.content_of(request, reply)
        memory.of(Thoughts).note(request, content)
        return writing.render(request, reply, content)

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
            memory.of(Thoughts).note(request, dicts(message["content"]))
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

    def particulars(self, request: Request) -> Iterator[tuple[str, Any]]:
        tools = dicts(request.body.get("tools"))
        kinds = {str(tool["type"]) for tool in tools if not reading.is_own_tool(tool)}
        yield from (("built-in tool", kind) for kind in sorted(kinds))
        if thread := request.body.get("thread"):
            yield "thread", thread

    def attachments(self, request: Request) -> Iterator[tuple[str, Any]]:
        return reading.attachments(request.body)


DIALECT = Messages()
