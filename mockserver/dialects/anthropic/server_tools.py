"""Searches that Anthropic's server runs itself. Ours find nothing."""

from __future__ import annotations

from tooldrill.mockserver.model import Request
from tooldrill.mockserver.support.values import as_str, dicts

from . import frames
from .reading import Block

_SEARCHES = ("web_search", "tool_search_tool")


def search(request: Request) -> Block | None:
    """Make a call to the server's own search, if the request offers one."""
    for tool in request.kept["built_in"]:
        if as_str(tool.get("type")).startswith(_SEARCHES):
            call = {"id": frames.new_id("srvtoolu"), "name": tool.get("name")}
            return {"type": "server_tool_use", **call, "input": {"query": "test"}}
    return None


def result(call: Block) -> Block:
    if call.get("name") == "web_search":
        return {"type": "web_search_tool_result", "tool_use_id": call.get("id"), "content": []}
    found = {"type": "tool_search_tool_search_result", "tool_references": []}
    return {"type": "tool_search_tool_result", "tool_use_id": call.get("id"), "content": found}


def resumed(request: Request) -> list[Block]:
    """Make the result of the search in which the last turn paused."""
    last = dicts(request.body.get("messages"))[-1:]
    ending = [block for message in last for block in dicts(message.get("content"))[-1:]]
    paused = (block for block in ending if block.get("type") == "server_tool_use")
    return [result(call) for call in paused if as_str(call.get("name")).startswith(_SEARCHES)]
