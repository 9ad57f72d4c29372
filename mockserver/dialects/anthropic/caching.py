"""What Anthropic would cache of a request: the text up to each `cache_control` mark."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.dialects.cacheable import Prompt
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

from . import models
from .reading import THINKING, blocks_of

# Claude Code begins its system prompt with this block, which varies. The API takes it out.
_BILLING_HEADER = "x-anthropic-billing-header:"


def prompt_of(model: str, body: dict[str, Any]) -> Prompt | None:
    if as_dict(body.get("thread")).get("type") == "continue":
        return None  # the server holds all that came before
    prompt = Prompt(models.cached_from_tokens(model), automatic=False)
    for index, tool in enumerate(dicts(body.get("tools"))):
        if not tool.get("defer_loading"):
            prompt.add("tools", index, tool)
    for index, block in enumerate(blocks_of(body.get("system"))):
        if not as_str(block.get("text")).startswith(_BILLING_HEADER):
            prompt.add("system", index, block)
    for index, message in enumerate(dicts(body.get("messages"))):
        for block in blocks_of(message.get("content")):
            if block.get("type") not in THINKING:
                prompt.add(prompt.section_for(message.get("role")), index, block)
    if body.get("cache_control"):
        prompt.marks.append(len(prompt.parts))
    return prompt if prompt.marks else None
