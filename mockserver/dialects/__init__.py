"""Dialects turn one wire form into the neutral conversation, and back."""

from __future__ import annotations

import re
from typing import Any, Literal

from ..model import ApiError, Reply, Request, Wire
from . import chat, chat_replies, frames, react, responses, responses_replies
from .frames import render_error
from .store import Store

__all__ = ["Store", "api_of", "parse", "read", "render", "render_error", "render_models"]

_MODELS = ("gpt-4o", "gpt-4o-mini", "gpt-4.1", "gpt-4.1-mini", "gpt-5", "gpt-5-mini")
_AZURE = re.compile(r"/deployments/([^/]+)/|/(models)/chat/")
_MODELS_PATH = re.compile(r"/models(?:/(.+?))?/?$")


def api_of(path: str) -> Literal["chat", "responses"] | None:
    """Any prefix will do: Azure and gateways each have their own."""
    if path.endswith("/chat/completions"):
        return "chat"
    return "responses" if path.endswith("/responses") else None


def parse(path: str, body: dict[str, Any], store: Store, *, as_react: bool = False) -> Request:
    """Read any JSON object as a request. What is wrong with it is for the rules to say."""
    api = api_of(path) or "chat"
    request = chat.parse(body) if api == "chat" else responses.parse(body, store)
    request.api = api
    if not request.model and (azure := _AZURE.search(path)):
        request.model = azure[1] or azure[2]
    if not request.tools and request.messages and (as_react or react.is_asked_for(request)):
        react.convert(request)
    return request


def render(request: Request, reply: Reply, store: Store) -> Wire:
    if request.dialect == "react":
        reply = react.write(request, reply)
    if request.api == "responses":
        return responses_replies.render(request, reply, store)
    return chat_replies.render(request, reply)


def read(request: Request, status: int, body: bytes, store: Store) -> Reply | ApiError | None:
    """What another server answered, or None where that cannot be read."""
    answer: Reply | ApiError | None
    if status >= 400:
        return frames.read_error(frames.loaded(body), status)
    if request.api == "responses" and frames.is_stream(body):
        answer = responses.read_stream(request, frames.events(body), store)
    elif request.api == "responses":
        answer = responses.read(request, frames.loaded(body), store)
    elif frames.is_stream(body):
        answer = chat.read_stream(frames.events(body), ended=b"[DONE]" in body[-32:])
    else:
        data = frames.loaded(body)
        answer = frames.read_error(data, status) if data.get("error") else chat.read(data)
    if request.dialect == "react" and isinstance(answer, Reply) and not answer.calls:
        return react.read(answer)
    return answer


def render_models(path: str) -> Wire | None:
    """The list of models, or any one model that is asked for."""
    if not (found := _MODELS_PATH.search(path)):
        return None
    models = [
        {"id": name, "object": "model", "created": 1715367049, "owned_by": "system"}
        for name in ([found[1]] if found[1] else _MODELS)
    ]
    return frames.plain(models[0] if found[1] else {"object": "list", "data": models})
