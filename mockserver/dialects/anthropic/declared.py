"""What must be known of Anthropic before its first request."""

from __future__ import annotations

from tooldrill.mockserver.dialects.deferred import Deferred
from tooldrill.mockserver.dialects.provider import Earlier, Provider
from tooldrill.mockserver.faults.fault import Fault, with_json
from tooldrill.mockserver.model import Incoming, Wire
from tooldrill.mockserver.support import sse

_KEY, _TOKEN = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"


def is_for(incoming: Incoming, route: str) -> bool:
    """Say whether this is a POST to one of Anthropic's routes.

    Vercel's client leaves `/v1` to the base URL, and OpenAI's threads have `/messages` too.
    """
    prefix = incoming.path.removesuffix(route)
    if incoming.method != "POST" or prefix == incoming.path:
        return False
    return not prefix or prefix.endswith("/v1") or "anthropic-version" in incoming.headers


class _Anthropic(Provider):
    def variables(
        self, base_url: str, key: str, earlier: Earlier, *, recording: bool
    ) -> dict[str, str]:
        found = super().variables(base_url.removesuffix("/v1"), key, earlier, recording=recording)
        # The key outranks the token, and the SDK complains when it has both.
        if not earlier(_TOKEN):
            found[_TOKEN] = ""
        elif recording and not earlier(_KEY):
            found[_KEY] = ""
        return found

    def upstream(self, path: str, given: str | None, earlier: Earlier) -> str:
        base = super().upstream(path, given, earlier)
        root, mark, query = base.partition("?")
        if not path.startswith("/messages"):
            return base
        return f"{root.rstrip('/').removesuffix('/v1')}/v1{mark}{query}"

    def breaks_off(self, stream: bytes) -> bool:
        kinds = [e.get("type") for e in sse.events(stream)] if b"message_start" in stream else []
        return "message_start" in kinds and "message_stop" not in kinds

    def answer(self, incoming: Incoming) -> Wire | None:
        if incoming.method != "GET" or "anthropic-version" not in incoming.headers:
            return None
        from . import models

        return models.listing(incoming.path)


ANTHROPIC = _Anthropic(
    "anthropic",
    "https://api.anthropic.com",
    ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    {_KEY: ("x-api-key", ""), _TOKEN: ("authorization", "Bearer ")},
    ("anthropic-version", "anthropic-beta", "request-id", "x-should-retry"),
)

THINKING_UNASKED = Fault(
    "thinking_unasked",
    "A model that may think unasked does, so its first block is neither text nor a call.",
    "harmless",
    "turn",
    True,
    with_json,
    0,
    on_answer=True,
)
REDACTED_THINKING = Fault(
    "redacted_thinking",
    "Part of the thinking is redacted, and must be sent back with the rest.",
    "harmless",
    "turn",
    True,
    with_json,
)
SERVER_TOOL = Fault(
    "server_tool_use",
    "A search that the server ran itself comes beside a call, and must not be answered.",
    "harmless",
    "turn",
    True,
    with_json,
)
PAUSE_TURN = Fault(
    "pause_turn",
    "The turn pauses in a search of the server's, and goes on when it is sent back.",
    "no_answer",
    "turn",
    True,
    with_json,
    0,
    on_answer=True,
)
SCHEMA_NOT_ENFORCED = Fault(
    "schema_enforcement_failed",
    "A strict tool's call lacks an argument, and the stop reason says that it must not run.",
    "bad_call",
    "schema",
    needs=with_json,
)
EMPTY_TEXT_BLOCK = Fault(
    "empty_text_block",
    "An empty text block comes before the call, and is refused if it is sent back.",
    "harmless",
    "turn",
    needs=with_json,
)

MESSAGES = Deferred(
    f"{__package__}.dialect",
    ANTHROPIC,
    lambda incoming: is_for(incoming, "/messages") or is_for(incoming, "/messages/count_tokens"),
    (
        THINKING_UNASKED,
        REDACTED_THINKING,
        SERVER_TOOL,
        PAUSE_TURN,
        SCHEMA_NOT_ENFORCED,
        EMPTY_TEXT_BLOCK,
    ),
)
