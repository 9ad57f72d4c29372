"""MCP's messages over stdio: JSON-RPC, one message on each line."""

from __future__ import annotations

import json
from typing import Any

Message = dict[str, Any]

PARSE_ERROR, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32601, -32602, -32603
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


def messages_in(line: bytes) -> list[Message] | None:
    """Return the message on a line, or those of a batch. None if the line holds anything else."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    members = value if isinstance(value, list) else [value]
    return members if all(isinstance(member, dict) for member in members) else None


def line_of(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def part(message: Message, key: str) -> Message:
    """Return the object under a key, or an empty one if the peer sent something else."""
    value = message.get(key)
    return value if isinstance(value, dict) else {}


def is_stateless(request: Message) -> bool:
    """Say whether a request is of the protocol's second era, which has no handshake."""
    return _VERSION_KEY in part(part(request, "params"), "_meta")


def success(request: Message, result: Message) -> Message:
    required = {"resultType": "complete"} if is_stateless(request) else {}
    return {"jsonrpc": "2.0", "id": request.get("id"), "result": {**required, **result}}


def failure(request: Message, code: int, message: str) -> Message:
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": code, "message": message}}


def text_block(text: str) -> Message:
    return {"type": "text", "text": text}


def tool_error(text: str) -> Message:
    """Return the result of a tool that failed, which is not an error of the protocol."""
    return {"content": [text_block(text)], "isError": True}
