"""The HTTP server: uvicorn, running on a thread of its own."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import socket
import threading
from asyncio.tasks import sleep
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tooldrill import _clock
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.support import threads
from tooldrill.mockserver.support.errors import UsageError

from .endpoint import Endpoint
from .origins import Origins
from .sessions import Sessions
from .transport import JoiningTransport

THREAD = "tooldrill-server"
_H2C = re.compile(rb"\r\nupgrade: h2c(?=\r\n)", re.IGNORECASE)
_HEAD_BYTES = 8192
_BACKLOG = 2048
_T = TypeVar("_T")


class _Protocol(HttpToolsProtocol):
    def connection_made(self, transport: Any) -> None:
        joining: Any = JoiningTransport(transport, self.loop)
        super().connection_made(joining)

    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 by default, and the parser drops such a request's body.
        if data.find(b"h2c\r\n", 0, _HEAD_BYTES) >= 0:
            data = _H2C.sub(b"", data, count=1)
        super().data_received(data)


class _Loop(asyncio.SelectorEventLoop):
    def time(self) -> float:
        return _clock.now()


class _Uvicorn(uvicorn.Server):
    async def main_loop(self) -> None:
        """Replace uvicorn's loop, which would spin in a test that mocks `asyncio.sleep`."""
        while not await self.on_tick(0):
            await sleep(0.1)


def _not_ours(record: logging.LogRecord) -> bool:
    return record.threadName != THREAD


class Server:
    """Accepts connections as soon as it is made. Its `sessions` decide who answers a request."""

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = 0,
        wrap: Callable[[Endpoint], ASGIApp] | None = None,
        sessions: Sessions | None = None,
        origins: Origins | None = None,
    ) -> None:
        """Start the server. `wrap` puts the endpoint inside a larger app, as `serve` does."""
        listener = _listen(host, port)
        self.sessions = sessions or Sessions()
        self.origins = origins or Origins(host)
        self._host = host
        self.base_url = _base_url(host, listener)
        endpoint = Endpoint(self.sessions, self.origins)
        # The app under test may run uvicorn too, so its loggers are filtered, not configured.
        for name in ("uvicorn.error", "uvicorn.access"):
            logging.getLogger(name).addFilter(_not_ours)
        config = uvicorn.Config(
            wrap(endpoint) if wrap else endpoint,
            http=_Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=3600,  # closing an idle connection races with its next request
        )
        config.load()
        self._uvicorn = _Uvicorn(config)
        # As a greenlet it would leave its event loop running in the thread of the tests.
        self._changed = threads.real("allocate_lock")()  # released at its start and its end
        self._changed.acquire()
        threads.real("start_new_thread")(self._serve, (listener,))
        self._changed.acquire()

    @contextmanager
    def port_for(self, session: Session) -> Iterator[str]:
        """Serve a session on a port of its own, and yield its base URL.

        An app may drop the path of a base URL, but it always keeps the port.
        """
        listener = _listen(self._host, 0)
        port, url = listener.getsockname()[1], _base_url(self._host, listener)
        self.sessions.by_port[port] = session
        protocol = partial(_Protocol, self._uvicorn.config, self._uvicorn.server_state, {})
        accepting = self.wait_for(
            self._loop.create_server(protocol, sock=listener, backlog=_BACKLOG)
        )
        try:
            yield url
        finally:
            del self.sessions.by_port[port]
            self._loop.call_soon_threadsafe(accepting.close)

    def wait_for(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Run a coroutine on the server's thread, and return its result."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def soon(self, function: Callable[[], None]) -> None:
        """Call a function on the server's thread, between requests."""
        self._loop.call_soon_threadsafe(function)

    def close(self) -> None:
        self._uvicorn.should_exit = self._uvicorn.force_exit = True
        self._changed.acquire(timeout=5)

    def _serve(self, listener: socket.socket) -> None:
        threading.current_thread().name = THREAD
        try:
            self._loop = _Loop()  # here, since gevent ties it to the thread that makes it
        finally:
            self._changed.release()
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            # Name look-ups run there, and the name tells the recorder's from the app's.
            runner.get_loop().set_default_executor(threads.pool(name=THREAD))
            runner.run(self._uvicorn.serve([listener]))
        self._changed.release()


def _base_url(host: str, listener: socket.socket) -> str:
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    shown = f"[{shown}]" if ":" in shown else shown
    return f"http://{shown}:{listener.getsockname()[1]}/v1"


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError, TypeError) as error:
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number and number > 0 else error
        raise UsageError(f"cannot listen on {host}:{port}: {cause}") from None
    # Accepted sockets inherit this. Without it, each request waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
