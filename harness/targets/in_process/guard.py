"""While a drill is active, no client in this process may reach the earlier base URL.

An audit hook sees each name look-up and connection. It cannot see through a proxy, a connection
that was already open, or an event loop that is not Python's own, such as uvloop.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlsplit

from tooldrill.mockserver.http.server import THREAD

_Address = tuple[str, int]
_active: list[tuple[set[_Address], Callable[[str], None]]] = []
spawned = 0  # how many processes have been started since the hook was installed


class WrongBaseUrl(RuntimeError):
    """A client was built before the drill, and so has the real API's address."""


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen" or event == "os.fork":
        global spawned
        spawned += 1
    elif _active and (event == "socket.getaddrinfo" or event == "socket.connect"):
        address = arguments[1] if event == "socket.connect" else arguments
        if not isinstance(address, tuple) or threading.current_thread().name.startswith(THREAD):
            return
        host = address[0].decode() if isinstance(address[0], bytes) else str(address[0])
        forbidden, report = _active[-1]
        if (host.lower(), address[1]) in forbidden:
            message = f"A client tried to reach {host}:{address[1]}, and was stopped."
            report(message)
            raise WrongBaseUrl(
                f"{message} Build it inside the test, or set tooldrill_env = session."
            )


@cache
def _install() -> None:
    sys.addaudithook(_hook)  # for good: Python has no way to remove one


@lru_cache(maxsize=32)
def _address(url: str) -> _Address:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        return "", 0


@contextmanager
def forbid(urls: list[str], report: Callable[[str], None]) -> Iterator[None]:
    _install()
    entry = set(map(_address, urls)), report
    _active.append(entry)
    try:
        yield
    finally:
        _active.remove(entry)
