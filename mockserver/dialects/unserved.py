"""Model APIs that tooldrill does not serve. We know them so that a message can name them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.support import values


@dataclass(frozen=True, slots=True)
class UnservedApi:
    title: str
    advice: str  # which served API the app could use in a test
    path: str  # a pattern for the end of its paths
    websocket: bool = False
    needs_model: bool = False  # its path is a common one, so the body must name a model too

    def explain(self, incoming: Incoming) -> str:
        return (
            f"The app uses {self.title} ({incoming.method} {incoming.path}), which tooldrill does "
            f"not serve. {self.advice}"
        )


_OTHER_CLIENT = "In tests, have it use Anthropic's Messages API or OpenAI's chat completions."
_OVER_HTTP = "Have the app use HTTP in this test."
_APIS = (
    UnservedApi("Bedrock's Converse API", _OTHER_CLIENT, r"/model/.+/converse(-stream)?"),
    UnservedApi(
        "Bedrock's InvokeModel API", _OTHER_CLIENT, r"/model/.+/invoke(-with-response-stream)?"
    ),
    UnservedApi("Vertex AI's rawPredict API", _OTHER_CLIENT, r":(raw|streamRaw)Predict"),
    UnservedApi(
        "Gemini's Interactions API",
        "In tests, have it use generateContent.",
        r"/(v1(alpha|beta1?)?|locations/[^/]+)/interactions",
    ),
    UnservedApi(
        "Ollama's own API",
        "In tests, have it use Ollama's OpenAI-compatible API, and pass `--provider ollama`.",
        r"/api/(chat|generate)",
        needs_model=True,
    ),
    UnservedApi("Cohere's chat API", _OTHER_CLIENT, r"/v[12]/chat", needs_model=True),
    UnservedApi("the Responses API in WebSocket mode", _OVER_HTTP, "/responses", websocket=True),
    UnservedApi("OpenAI's Realtime API", _OVER_HTTP, "/realtime", websocket=True),
    UnservedApi("Gemini's Live API", _OVER_HTTP, r"BidiGenerateContent\w*", websocket=True),
)


def api_of(incoming: Incoming) -> UnservedApi | None:
    """Return the API that this request is for, if it is one of those that we know and lack."""
    upgrades = incoming.headers.get("upgrade", "").lower() == "websocket"
    for api in _APIS:
        fits = upgrades if api.websocket else incoming.method == "POST"
        if fits and re.search(f"{api.path}/?$", incoming.path):
            if not api.needs_model or "model" in values.loaded(incoming.body):
                return api
    return None
