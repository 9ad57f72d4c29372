"""Shows a guard where this process is about to connect, or to send a request.

An audit hook sees name look-ups and new connections. That misses a request that goes through a
proxy or down a connection that is already open, so the first bytes of each write are read too.
Nothing is imported for this: a class is wrapped once the app has loaded it.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import TYPE_CHECKING, Any

from .addresses import address_of, normal

if TYPE_CHECKING:
    # Takes the destination, and the other end of the socket if that is known. It raises to refuse.
    Check = Callable[[tuple[str, int], tuple[str, int] | None], None]

_HEAD_BYTES = 16 * 1024
_REQUEST_LINE = re.compile(rb"([A-Z]{3,7}) (\S+) HTTP/1\.[01]\r\n")
_HOST_HEADER = re.compile(rb"\r\nhost: *(\S+)", re.IGNORECASE)
_WRITERS = (
    ("socket", "socket", ("send", "sendall")),
    ("ssl", "SSLSocket", ("send", "write")),
    ("ssl", "SSLObject", ("write",)),
)


class WrongBaseUrl(RuntimeError):
    """A client has another address than ours."""


class SocketWatch:
    """Checks each connection. It lasts until the process ends, as audit hooks do."""

    def __init__(self, check: Check) -> None:
        self._check = check
        self._wrapped: set[type] = set()
        self._wrap_what_is_loaded()

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Call this from an audit hook."""
        if event == "socket.__new__":
            self._wrap_what_is_loaded()
        elif event == "socket.getaddrinfo":
            self._connecting(*arguments[:2])
        elif event == "socket.connect" and isinstance(arguments[1], tuple):
            self._connecting(*arguments[1][:2])

    def _connecting(self, host: object, port: object) -> None:
        if isinstance(host, bytes):
            host = host.decode("latin-1")
        if isinstance(host, str) and str(port).isdigit():
            address = normal(host, int(str(port)))
            self._check(address, address)

    def _writing(self, channel: Any, data: Any) -> None:
        secure = getattr(channel, "server_hostname", None)
        url = _destination(data, "https" if secure else "http")
        if not url and secure and channel.selected_alpn_protocol() == "h2":
            url = f"https://{secure}:{(_peer(channel) or ('', 443))[1]}"
        if url:
            self._check(address_of(url), _peer(channel))

    def _wrap_what_is_loaded(self) -> None:
        for module, name, methods in _WRITERS:
            if kind := self._new_class(module, name):
                for method in methods:
                    setattr(kind, method, self._checked_write(getattr(kind, method)))
        if loop := self._new_class("uvloop", "Loop"):  # it connects without Python's sockets
            loop.create_connection = self._checked_connect(loop.create_connection)
            loop.getaddrinfo = self._checked_look_up(loop.getaddrinfo)

    def _new_class(self, module: str, name: str) -> Any:
        kind = getattr(sys.modules.get(module), name, None)
        if not isinstance(kind, type) or kind in self._wrapped or kind.__module__ == "_socket":
            return None
        self._wrapped.add(kind)
        return kind

    def _checked_write(self, write: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(write)
        def checked(channel: Any, data: Any, *more: Any, **options: Any) -> Any:
            self._writing(channel, data)
            return write(channel, data, *more, **options)

        return checked

    def _checked_connect(self, connect: Callable[..., Any]) -> Callable[..., Any]:
        async def checked(
            loop: Any, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
        ) -> Any:
            self._connecting(host, port)
            return await connect(loop, protocol_factory, host, port, **options)

        return checked

    def _checked_look_up(self, look_up: Callable[..., Any]) -> Callable[..., Any]:
        async def checked(loop: Any, host: Any, port: Any, **options: Any) -> Any:
            self._connecting(host, port)
            return await look_up(loop, host, port, **options)

        return checked


def _destination(data: Any, scheme: str) -> str:
    """Return the URL of the HTTP request that these bytes begin, or "" if they begin none."""
    try:
        line = _REQUEST_LINE.match(data, 0, _HEAD_BYTES)
    except TypeError:  # no bytes, which the socket will say in its own words
        return ""
    if not line:
        return ""
    target = bytes(line[2]).decode("latin-1")
    if line[1] == b"CONNECT":
        return f"https://{target}"
    if not target.startswith("/"):
        return target
    host = _HOST_HEADER.search(data, 0, _HEAD_BYTES)
    return f"{scheme}://{bytes(host[1]).decode('latin-1')}" if host else ""


def _peer(channel: Any) -> tuple[str, int] | None:
    with suppress(AttributeError, OSError):  # TLS over memory buffers has no socket
        peer = channel.getpeername()
        return normal(*peer[:2]) if isinstance(peer, tuple) else ("", 0)
    return None
