"""What Gemini's implicit cache would hold of a request."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.dialects.cacheable import Prompt

from . import models, proto
from .reading import declarations


def prompt_of(model: str, body: dict[str, Any]) -> Prompt | None:
    fields, minimum = proto.fields(body), models.cached_from_tokens(model)
    if minimum is None or fields.get("cached_content"):
        return None
    prompt = Prompt(minimum)
    for index, (_, declaration) in enumerate(declarations(fields)):
        prompt.add("tools", index, declaration)
    for index, part in enumerate(_parts(fields.get("system_instruction"))):
        prompt.add("system", index, part)
    for index, content in enumerate(proto.repeated(fields.get("contents"))):
        section = prompt.section_for(proto.fields(content).get("role", "user"))
        for part in _parts(content):
            prompt.add(section, index, part)
    return prompt


def _parts(content: Any) -> list[Any]:
    return proto.repeated(proto.fields(content).get("parts"))
