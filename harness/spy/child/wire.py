"""Sends messages between tooldrill and a command, which may use different versions of Python."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any

# "app:PORT:TOKEN" or "service:PORT:TOKEN", to call tooldrill on loopback.
# A template gets "template:DESCRIPTOR:INODE", of a socket that it inherits.
VARIABLE = "TOOLDRILL_CHILD"
PROTOCOL = 4
_SIZE_BYTES = 8


def send(channel: Any, message: Any) -> None:
    send_bytes(channel, pickle.dumps(message, PROTOCOL))


def send_bytes(channel: Any, data: bytes) -> None:
    channel.sendall(len(data).to_bytes(_SIZE_BYTES, "big") + data)


def receive(channel: Any, loads: Callable[[bytes], Any] = pickle.loads) -> Any:
    """Read one message. Raises EOFError when the other end has gone."""
    return loads(read(channel, int.from_bytes(read(channel, _SIZE_BYTES), "big")))


def read(channel: Any, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        more = channel.recv(min(size - len(data), 2**20))
        if not more:
            raise EOFError
        data += more
    return bytes(data)
