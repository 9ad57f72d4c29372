"""One small request in each wire form, for tests that need no server."""

import json

from tooldrill.mockserver import dialects
from tooldrill.mockserver.model import Incoming

from .tiny import CITY

_TOOL = {"name": "lookup", "parameters": CITY}
_MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]


def incoming(path, body):
    return Incoming("POST", path, json.dumps(body).encode())


def parsed(request, memory=None):
    dialect = dialects.claiming(request)
    return dialect.parse(request, json.loads(request.body), memory or dialects.Memory())


def _openai(path, **body):
    return lambda stream: incoming(path, {"model": "m", "stream": stream, **body})


def _anthropic(stream):
    body = {"model": "m", "max_tokens": 99, "stream": stream, "system": "Be brief."}
    tools = [{"name": "lookup", "input_schema": CITY}]
    return incoming("/v1/messages", {**body, "messages": _MESSAGES[1:], "tools": tools})


def _gemini(stream):
    body = {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        "tools": [{"functionDeclarations": [_TOOL]}],
    }
    path = f"/v1beta/models/m:{'streamGenerateContent' if stream else 'generateContent'}"
    return Incoming("POST", path, json.dumps(body).encode(), "alt=sse" * stream)


# By form: given whether to stream, the request.
SAMPLES = {
    "tools": _openai(
        "/v1/chat/completions", messages=_MESSAGES, tools=[{"type": "function", "function": _TOOL}]
    ),
    "functions": _openai("/v1/chat/completions", messages=_MESSAGES, functions=[_TOOL]),
    "responses": _openai("/v1/responses", input=_MESSAGES, tools=[{"type": "function", **_TOOL}]),
    "anthropic": _anthropic,
    "gemini": _gemini,
}
