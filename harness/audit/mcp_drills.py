"""The scripts in which a tool's MCP server gives an answer that hosts often forget to handle."""

from __future__ import annotations

from dataclasses import replace

from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import Step

from .builder import ANSWER, ScriptBuilder


def with_mcp_fault(fault: str, builder: ScriptBuilder) -> list[Step]:
    control = builder.tool_set.control
    tools = [tool for tool in builder.looping.tools if control.habits_of(tool.name).over_mcp]
    if not tools:
        raise CannotApply("no chosen tool was seen to run on an MCP server")
    builder.need(1)
    return [Step(calls=(replace(builder.looping.call(tools[0]), mcp=fault),)), ANSWER]
