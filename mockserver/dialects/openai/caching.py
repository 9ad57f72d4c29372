"""What OpenAI, and the servers that copy it, would cache of a request."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.dialects.cacheable import Prompt
from tooldrill.mockserver.support.values import as_dict, dicts

from . import models


def prompt_of(model: str, body: dict[str, Any], messages: list[dict[str, Any]]) -> Prompt | None:
    if not models.caches(model):
        return None
    is_explicit = as_dict(body.get("prompt_cache_options")).get("mode") == "explicit"
    # Gateways pass marks on to Anthropic, which caches nothing without them.
    prompt = Prompt(models.CACHED_FROM_TOKENS, automatic=not is_explicit and "claude" not in model)
    for index, tool in enumerate(dicts(body.get("tools")) or dicts(body.get("functions"))):
        if not tool.get("defer_loading"):
            prompt.add("tools", index, tool)
    if body.get("instructions"):
        prompt.add("system", 0, body["instructions"])
    for index, message in enumerate(messages):
        if message.get("type") != "reasoning":  # the server drops that of earlier turns
            prompt.add_message(index, message)
    return prompt
