"""The dialect of generateContent."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from tooldrill.mockserver.dialects.base import Dialect
from tooldrill.mockserver.dialects.cacheable import Prompt
from tooldrill.mockserver.dialects.rules import Context, Memory, Violation, breaches, declared_in
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request, Wire
from tooldrill.mockserver.support import values

from . import (
    caching,
    content_rules,
    declared,
    faults,
    frames,
    models,
    proto,
    reading,
    tool_rules,
    turn_rules,
    writing,
)
from .hints import HINTS
from .refusals import View
from .turns import turns_of

_OF_OPTIONS, _OF_HISTORY = declared_in(tool_rules), declared_in(content_rules, turn_rules)
_NOT_ATTACHED = ("text", "thought", "thought_signature", "function_call", "function_response")


class GenerateContent(Dialect):
    name, provider = reading.NAME, declared.PROVIDER
    forms = (models.WITH_IDS, models.WITHOUT_IDS)
    rules = (*_OF_OPTIONS, *_OF_HISTORY)
    faults = faults.TABLE
    hints = HINTS

    def claims(self, incoming: Incoming) -> bool:
        return declared.asks_model(incoming)

    def parse(self, incoming: Incoming, body: dict[str, Any], memory: Memory) -> Request:
        request = reading.parse(incoming.path.rpartition("/")[2].rpartition(":")[0], body)
        request.stream = incoming.path.endswith(declared.STREAMED)
        request.as_array = request.stream and not _wants_events(incoming)
        return request

    def check(self, request: Request, context: Context) -> list[Violation]:
        options = {key: value for key, value in request.body.items() if key != "contents"}
        known = _breaches_in_options(request.model, values.dumps(options))
        return known + breaches(_OF_HISTORY, View(request, context))

    def cacheable(self, model: str, body: dict[str, Any]) -> Prompt | None:
        return caching.prompt_of(model, body)

    def render(self, request: Request, reply: Reply, memory: Memory) -> Wire:
        return writing.render(request, reply)

    def render_error(self, error: ApiError) -> Wire:
        return frames.render_error(error)

    def refuse(self, incoming: Incoming, error: ApiError) -> Wire:
        wire = self.render_error(error)
        if incoming.path.endswith(declared.STREAMED) and _wants_events(incoming):
            wire.headers["content-type"] = frames.EVENT_STREAM  # though the body is plain JSON
        return wire

    def read(self, request: Request, body: bytes, memory: Memory) -> Reply | ApiError | None:
        return reading.read(body)

    def read_error(self, status: int, body: bytes) -> ApiError:
        return frames.read_error(body, status)

    def not_json(self) -> ApiError:
        return ApiError("Invalid JSON payload received.")

    def ends_stream(self, frames: bytes) -> bool:
        return b'"finishReason"' in frames or b'"blockReason"' in frames

    def error_frame(self, error: ApiError) -> bytes:
        return frames.bare_error(error)

    def particulars(self, request: Request) -> Iterator[tuple[str, Any]]:
        body = proto.fields(request.body)
        kinds = {kind for tool in proto.repeated(body.get("tools")) for kind in proto.fields(tool)}
        yield from (("built-in tool", kind) for kind in sorted(kinds - {"function_declarations"}))
        count = proto.fields(body.get("generation_config")).get("candidate_count", 1)
        if count != 1:
            yield "candidateCount", count
        if "cached_content" in body:
            yield "cachedContent", body["cached_content"]
        if writing.is_array(request):
            yield "alt", "json"

    def attachments(self, request: Request) -> Iterator[tuple[str, Any]]:
        for turn in turns_of(request.body.get("contents")):
            for part in turn.parts:
                for fields in (
                    part.fields,
                    *map(proto.fields, proto.repeated(part.function.get("parts"))),
                ):
                    for kind, value in fields.items():
                        if kind not in _NOT_ATTACHED:
                            yield kind, proto.fields(value) or value


@lru_cache(maxsize=16)
def _breaches_in_options(model: str, as_json: str) -> list[Violation]:
    """Check tools and options. This is cached, since an app sends the same ones each time."""
    request = reading.parse(model, json.loads(as_json))
    return breaches(_OF_OPTIONS, View(request, Context(Memory())))


def _wants_events(incoming: Incoming) -> bool:
    return any(
        name.lstrip("$") == "alt" and how == "sse" for name, how in parse_qsl(incoming.query)
    )


DIALECT = GenerateContent()
