"""Answers an MCP call that must not reach its server."""

from __future__ import annotations

import itertools
from typing import Any

from tooldrill.harness.spy.calls import take_result
from tooldrill.harness.spy.hooks import REAL, Stub
from tooldrill.mockserver.schema import validation
from tooldrill.mockserver.support import values

from . import jsonrpc, results
from .jsonrpc import Message
from .runs import McpRun

_FIRST_MARKER = 5_000_000  # above those in the arguments of an audit's calls


def refusal(params: Message, tool: Message | None) -> Message | None:
    """Return the answer of a server that checks a call, if it would turn this one down.

    A stub stands only for the tool's body. `tool` is None if the server is known to lack it.
    """
    name, arguments = params.get("name"), params.get("arguments")
    if not isinstance(arguments, dict | None):
        return {"error": {"code": jsonrpc.INVALID_PARAMS, "message": "Invalid request parameters"}}
    if tool is None:
        return {"result": jsonrpc.tool_error(f"Unknown tool: {name}")}
    if problems := validation.problems(values.as_dict(tool.get("inputSchema")), arguments or {}):
        return {"result": jsonrpc.tool_error(f"Invalid arguments for {name}: {problems[0]}")}
    return None


class Answers:
    """Makes the answers of one run, each with markers of its own. Any may raise DoesNotFit."""

    def __init__(self) -> None:
        self._markers = itertools.count(_FIRST_MARKER, results.MARKERS_IN_A_RESULT)
        self._recorded: dict[str, list[tuple[Any, str]]] = {}  # for a replay, by tool

    def with_fault(self, fault: str, tool: Message) -> Message:
        return results.with_fault(fault, tool, next(self._markers))

    def from_stub(self, stub: Stub, run: McpRun, tool: Message, *, in_audit: bool) -> Message:
        number = next(self._markers)
        if stub.raises:
            said = stub.raises.__name__ if isinstance(stub.raises, type) else str(stub.raises)
            result = jsonrpc.tool_error(said or repr(stub.raises))
        elif stub.recorded:
            recorded = self._recorded.setdefault(run.tool, stub.recorded)
            result = results.replayed(take_result(recorded, run.arguments), tool, number)
        elif stub.returns is REAL:
            result = results.made_up(tool, number)
        elif in_audit and not stub.adapts:  # the value is a drill's, which knows no schema
            result = results.holding(stub.returns, tool, number)
        else:
            result = results.holding(stub.returns, tool)
        return {"result": result}
