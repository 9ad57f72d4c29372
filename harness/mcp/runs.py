"""The record of one MCP call, which the judge reads as it does a function's run."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver.model import Call
from tooldrill.mockserver.support import values

from . import jsonrpc, results
from .jsonrpc import Message


class McpToolError(Exception):
    """Stands for a call that ended with `isError`, a protocol error or the server's death."""


@dataclass
class McpRun(ToolRun):
    call: Call | None = None  # the model's call that it is for, if there is one
    fault: str = ""  # that the scenario asked for, and it got
    mcp_result: Message = field(default_factory=dict)  # as the host got it

    def end(self, answer: Message) -> None:
        """Take the server's reply, or the order by which we answered in its place."""
        self.finished, self.mcp_result = True, jsonrpc.part(answer, "result")
        if answer.get("interrupts"):
            self.error = asyncio.CancelledError()
        elif "result" not in answer:
            said = values.as_str(jsonrpc.part(answer, "error").get("message"))
            self.error = McpToolError(said or "the MCP server died")
        elif self.mcp_result.get("isError"):
            self.error = McpToolError("\n".join(results.texts_of(self.mcp_result)))
        else:
            self.result = results.value_of(self.mcp_result)

    def is_behind(self, exception: str, message: str) -> bool:
        """Say whether an exception of this class and message only passes on this call's failure."""
        return "mcp" in exception.casefold() or str(self.error) in message


def merged(function_runs: Sequence[ToolRun], mcp_runs: Sequence[McpRun]) -> list[ToolRun]:
    """Return both kinds in one list, without counting any run twice.

    A watched function may be the app's wrapper around the MCP tool of the same name, or that tool's
    own body in a server that lives in the app's process. Either way the two are one run.
    """
    unpaired = [(run.tool, run.after) for run in function_runs]
    wrappers, found = set(unpaired), list(function_runs)
    for run in mcp_runs:
        key = run.tool, run.after
        is_part = key in unpaired or (key in wrappers and run.error is not None)
        if key in unpaired and run.error is None:  # the wrapper may try again after a failure
            unpaired.remove(key)
        found.append(replace(run, inside=run.after) if is_part else run)
    return sorted(found, key=lambda run: run.after)
