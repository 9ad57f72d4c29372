"""Find the calls of an agent that writes them as text."""

from __future__ import annotations

from tooldrill.mockserver.dialects import react
from tooldrill.mockserver.model import Request

from . import heuristics


def with_text_calls(request: Request, *, expected: bool = False) -> Request:
    """Return the request, converted if it is a ReAct agent's."""
    if not request.tools and request.messages and (expected or heuristics.speaks_react(request)):
        react.convert(request)
    return request
