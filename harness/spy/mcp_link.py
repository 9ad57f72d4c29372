"""Carries MCP messages from an app's process to the drill, with one connection for each.

It uses `_socket`, because gevent and pytest-socket replace what is in `socket`.
"""

from __future__ import annotations

import _socket
import json
from collections.abc import Mapping
from typing import Any

HOST = "127.0.0.1"
_TIMEOUT_SECONDS = 30
# The answer to a call when the drill cannot be asked. It may have wanted a stub, so nothing runs.
UNREACHABLE = {
    "error": {"code": -32603, "message": "tooldrill: the drill has ended, so the tool was not run"}
}


def ask(address: Mapping[str, Any], message: Mapping[str, Any]) -> dict[str, Any]:
    """Send a message to the drill at `address`, and return its answer."""
    connection = _socket.socket()
    try:
        connection.settimeout(_TIMEOUT_SECONDS)
        connection.connect((HOST, address["port"]))
        send(connection, {**message, "token": address["token"]})
        return receive(connection)
    except (OSError, ValueError):
        return UNREACHABLE
    finally:
        connection.close()


def send(connection: _socket.socket, message: Mapping[str, Any]) -> None:
    connection.sendall(json.dumps(message).encode())
    connection.shutdown(_socket.SHUT_WR)


def receive(connection: _socket.socket) -> dict[str, Any]:
    message: dict[str, Any] = json.loads(b"".join(iter(lambda: connection.recv(65536), b"")))
    return message
