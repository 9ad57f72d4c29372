"""The catalogue of what models and their servers really get wrong."""

from __future__ import annotations

from ..model import Reply, Request
from . import calls, http, meaning, streams, syntax, turns
from .fault import CannotApply, Fault
from .syntax import flaw_of

__all__ = ["FAULTS", "CannotApply", "Fault", "flaw_of", "strike"]

FAULTS = {
    fault.name: fault
    for module in (syntax, meaning, calls, turns, streams, http)
    for fault in module.TABLE
}
_DIALECTS = {
    "tools": "chat completions",
    "functions": "legacy functions",
    "responses": "the Responses API",
    "react": "ReAct text",
}


def strike(fault: Fault, request: Request, reply: Reply, index: int) -> Reply:
    """The reply as the fault leaves it, before any change to its bytes."""
    if request.dialect not in fault.dialects:
        raise CannotApply(f"it means nothing with {_DIALECTS[request.dialect]}")
    if fault.group == "stream" and not request.stream:
        raise CannotApply("the request is not streamed")
    if len(reply.calls) < max(fault.needs_calls, fault.needs_calls and index + 1):
        raise CannotApply("it needs several calls in one reply")
    return fault.reply(request, reply, index) if fault.reply else reply
