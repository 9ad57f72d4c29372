"""The server behind `tooldrill mcp` alone. Its tools touch nothing outside its own memory."""

from __future__ import annotations

import json
import zlib
from typing import Any

from . import jsonrpc
from .jsonrpc import Message

_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS_VERSION = "2026-07-28"
_CAPABILITIES: Message = {"tools": {}}
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}


def _texts(**described: str) -> Message:
    properties = {name: {"type": "string", "description": text} for name, text in described.items()}
    return {"type": "object", "properties": properties, "required": list(described)}


def _tool(name: str, description: str, takes: Message, *, writes: bool = False) -> Message:
    hints = {"readOnlyHint": not writes, "destructiveHint": False, "openWorldHint": False}
    return {"name": name, "description": description, "inputSchema": takes, "annotations": hints}


_KEY = "The name of the entry."
OWN_TOOLS: dict[str, Message] = {
    str(tool["name"]): tool
    for tool in (
        _tool("drill_lookup", "Read an entry of a practice notebook.", _texts(key=_KEY)),
        _tool(
            "drill_store",
            "Write an entry of a practice notebook.",
            _texts(key=_KEY, text="What the entry is to say."),
            writes=True,
        ),
        _tool("drill_status", "Count the entries written to a practice notebook.", _texts())
        | {"outputSchema": _texts(summary="The state of the notebook.")},
    )
}


def _marker(text: str) -> str:
    """Return a marker that depends only on the text, so that a recording can be replayed."""
    return f"td{zlib.crc32(text.encode('utf-8', 'replace'))}x"


class OwnServer:
    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def answer(self, request: Message) -> Message | None:
        """Return the reply to a request. A notification has none."""
        method, params = request.get("method"), jsonrpc.part(request, "params")
        if method is None or "id" not in request:
            return None
        if method == "tools/call" and str(params.get("name")) not in OWN_TOOLS:
            message = f"Unknown tool: {params.get('name')}"
            return jsonrpc.failure(request, jsonrpc.INVALID_PARAMS, message)
        result: Message
        match method:
            case "initialize":
                asked = params.get("protocolVersion")
                version = asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
                result = {
                    "protocolVersion": version,
                    "capabilities": _CAPABILITIES,
                    "serverInfo": {"name": "tooldrill", "version": "1"},
                }
            case "server/discover":
                versions = [_STATELESS_VERSION, *_HANDSHAKE_VERSIONS]
                result = {"supportedVersions": versions, "capabilities": _CAPABILITIES}
                result |= _NOT_CACHED
            case "ping":
                result = {}
            case "tools/list":
                caching = _NOT_CACHED if jsonrpc.is_stateless(request) else {}
                result = {"tools": list(OWN_TOOLS.values()), **caching}
            case "tools/call":
                result = self._call(params["name"], jsonrpc.part(params, "arguments"))
            case _:
                return jsonrpc.failure(request, jsonrpc.METHOD_NOT_FOUND, "Method not found")
        return jsonrpc.success(request, result)

    def _call(self, name: str, arguments: dict[str, Any]) -> Message:
        for needed in OWN_TOOLS[name]["inputSchema"]["required"]:
            if not isinstance(arguments.get(needed), str):
                return jsonrpc.tool_error(f"{name} needs `{needed}`, as a string.")
        if name == "drill_status":
            summary = f"Entries written: {len(self._entries)}."
            status = {"summary": f"{summary} Revision {_marker(json.dumps(self._entries))}."}
            text = jsonrpc.text_block(json.dumps(status))
            return {"content": [text], "structuredContent": status}
        key = arguments["key"]
        if name == "drill_store":
            self._entries[key] = arguments["text"]
            said = f"Stored as revision {_marker(json.dumps(self._entries))}."
        else:
            said = f"The entry reads: {self._entries.get(key, _marker(key))}"
        return {"content": [jsonrpc.text_block(said)]}
