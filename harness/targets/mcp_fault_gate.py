"""Holds back a scenario's call whose `mcp:` fault we could not inject, since its tool would run."""

from __future__ import annotations

from tooldrill.harness.mcp import discovery
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.sources.script.player import Player

from .base import Launch


class McpFaultGate:
    def __init__(self, launch: Launch) -> None:
        self._mcp, source = launch.mcp, launch.session.source
        scenarios = source.scenarios if isinstance(source, Player) and not source.generated else ()
        calls = [call for scenario in scenarios for step in scenario.steps for call in step.calls]
        # For each tool that gets a fault, how many plain calls are still to come before the first.
        self._plain_calls: dict[str, int] = {}
        for index, call in enumerate(calls):
            if call.mcp and call.name not in self._plain_calls:
                self._plain_calls[call.name] = sum(c.name == call.name for c in calls[:index])
        self.is_needed = bool(self._plain_calls)

    def objection_to(self, tool: str, request: Request) -> str:
        """Say why the next call to this tool must not be sent, or return "" if it may be."""
        if tool not in self._plain_calls:
            return ""
        if self._plain_calls[tool]:
            self._plain_calls[tool] -= 1
            return ""
        is_known = tool in self._mcp.watched() | self._mcp.stubbable(request.tools)
        if is_known or discovery.has_relay_below():
            return ""
        return (
            f"a call to {tool} has `mcp:`, but no MCP server has shown that tool to tooldrill. The "
            "call was not sent, since the real tool might run. Put `tooldrill mcp --` before the "
            "server's command. If the app never lists the server's tools, begin the scenario with "
            f"a plain call to {tool}."
        )
