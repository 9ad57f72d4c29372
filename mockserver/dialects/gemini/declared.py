"""All that is known of Gemini before its first request. Every app imports this, and no more."""

from __future__ import annotations

import re

from tooldrill.mockserver.dialects.deferred import Deferred
from tooldrill.mockserver.dialects.provider import Earlier, Provider
from tooldrill.mockserver.faults import failures
from tooldrill.mockserver.faults.fault import Fault, with_ids, with_json
from tooldrill.mockserver.model import Incoming, Wire

PLAIN, STREAMED = ":generateContent", ":streamGenerateContent"
_BESIDE_THE_MODEL = (":countTokens", ":embedContent", ":batchEmbedContents")
_KEY_HEADER = "x-goog-api-key"
_KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
_LITELLMS_URL = "GEMINI_API_BASE"


class _Gemini(Provider):
    def variables(
        self, base_url: str, key: str, earlier: Earlier, *, recording: bool
    ) -> dict[str, str]:
        # The SDKs add a version to their URL, and LiteLLM adds none.
        root = base_url.removesuffix("/v1")
        given = super().variables(root, key, earlier, recording=recording)
        return {**given, _LITELLMS_URL: f"{root}/v1beta"}

    def answer(self, incoming: Incoming) -> Wire | None:
        if not (_asks_for_models(incoming) or _is_post_to(incoming, _BESIDE_THE_MODEL)):
            return None
        from . import endpoints

        return endpoints.answer(incoming)


def _asks_for_models(incoming: Incoming) -> bool:
    """Say whether this asks for Gemini's models. At `/v1/models`, only the key's place tells."""
    keyed = _KEY_HEADER in incoming.headers or "&key=" in f"&{incoming.query}"
    versioned = re.search(r"/v1(beta|alpha)/models", incoming.path)
    return incoming.method == "GET" and bool(keyed or versioned)


def _is_post_to(incoming: Incoming, methods: tuple[str, ...]) -> bool:
    return incoming.method == "POST" and incoming.path.endswith(methods)


def asks_model(incoming: Incoming) -> bool:
    return _is_post_to(incoming, (PLAIN, STREAMED))


PROVIDER = _Gemini(
    "gemini",
    "https://generativelanguage.googleapis.com",
    ("GOOGLE_GEMINI_BASE_URL", _LITELLMS_URL),
    dict.fromkeys(_KEYS, (_KEY_HEADER, "")),
    key_fields=("key",),
    hosts=(
        "aiplatform.googleapis.com",
        "*-aiplatform.googleapis.com",
        "aiplatform.*.rep.googleapis.com",
    ),
    unset=("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"),
)


def _no_answer(name: str, summary: str, *, default: bool = False) -> Fault:
    return Fault(name, summary, "no_answer", "turn", default, with_json, 0)


MALFORMED_CALL = _no_answer(
    "malformed_function_call",
    "The server cannot parse the model's call, and sends only that finish reason.",
    default=True,
)
UNEXPECTED_CALL = _no_answer(
    "unexpected_tool_call",
    "The server holds back a call that was not allowed, and sends only that finish reason.",
)
PROMPT_BLOCKED = _no_answer(
    "prompt_blocked", "A filter blocks the prompt, and the reply has no `candidates`."
)
NO_IDS = Fault(
    "calls_without_ids",
    "Parallel calls have no ids, from a model that also sends them with ids.",
    "harmless",
    "batch",
    True,
    with_ids,
    2,
)
ONE_CHUNK = Fault(
    "calls_in_one_chunk",
    "Parallel calls and the finish all come in one chunk.",
    "harmless",
    "stream",
    True,
    with_json,
    2,
)
FINISH_ALONE = Fault(
    "finish_without_content",
    "The last chunk has a finish reason, and no `content`.",
    "harmless",
    "stream",
    needs_calls=0,
)
TORN_CHUNK = failures.stream_failure("torn_chunk", "The stream ends inside a chunk.", default=False)

GEMINI = Deferred(
    f"{__package__}.dialect",
    PROVIDER,
    asks_model,
    (MALFORMED_CALL, UNEXPECTED_CALL, PROMPT_BLOCKED, NO_IDS, ONE_CHUNK, FINISH_ALONE, TORN_CHUNK),
)
