"""What chat completions and the Responses API do alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tooldrill.mockserver.dialects.base import Dialect
from tooldrill.mockserver.dialects.rules import Context, Violation
from tooldrill.mockserver.model import ApiError, Incoming, Request, Wire
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, dicts

from . import frames
from .provider import OPENAI
from .rules.book import RuleBook

_NOT_JSON = (
    "We could not parse the JSON body of your request. (HINT: This likely means you aren't using "
    "your HTTP library correctly. The OpenAI API expects a JSON payload, but what was sent was not "
    "valid JSON. If you have trouble figuring out how to fix this, please contact us through our "
    "help center at help.openai.com.)"
)
_AZURE_MODEL = re.compile(r"/deployments/([^/]+)/|/(models)/chat/")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")


class OpenAIDialect(Dialect):
    provider = OPENAI
    path: str  # how its path ends. Any prefix will do: Azure and gateways each have their own
    book: RuleBook

    def claims(self, incoming: Incoming) -> bool:
        return incoming.method == "POST" and incoming.path.endswith(self.path)

    def check(self, request: Request, context: Context) -> list[Violation]:
        return self.book.check(request, context)

    def render_error(self, error: ApiError) -> Wire:
        return frames.render_error(error)

    def read_error(self, status: int, body: bytes) -> ApiError:
        return frames.read_error(values.loaded(body), status)

    def not_json(self) -> ApiError:
        return ApiError(_NOT_JSON)

    def particulars(self, request: Request) -> Iterator[tuple[str, Any]]:
        body = request.body
        kinds = {str(tool.get("type")) for tool in dicts(body.get("tools"))}
        yield from (("built-in tool", kind) for kind in sorted(kinds - {"function", "custom"}))
        for key in ("n", "previous_response_id", "conversation", "prompt"):
            if body.get(key) not in (None, 1):
                yield key, body[key]


def deployment(path: str) -> str:
    """Return the model's name from a path of Azure's, or an empty string."""
    found = _AZURE_MODEL.search(path)
    return found[1] or found[2] if found else ""


def attachments_in(items: Iterable[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    for item in items:
        for part in dicts(item.get("content") or item.get("output")):
            if part.get("type") not in _TEXT_PARTS and item.get("type") != "reasoning":
                given = {key: value for key, value in part.items() if value is not None}
                yield str(part.get("type")), as_dict(given.get("image_url")).get("url") or given
