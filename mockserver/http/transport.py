"""Sending a reply's head and its body in one write to the socket."""

from __future__ import annotations

import asyncio
from typing import Any


class JoiningTransport:
    """Holds a reply's head back until its body is written, or until the event loop's next turn.

    uvicorn writes the two apart, and each write is a system call that also wakes the client.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._head = b""
        self.is_closing = transport.is_closing  # asked for each reply, so skip __getattr__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        head, self._head = self._head, b""
        if head or not data.startswith(b"HTTP/1.1 "):
            self._transport.write(head + data)
        else:
            self._head = data
            self._loop.call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")
