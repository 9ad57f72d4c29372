"""uvicorn on a thread of its own."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import socket
import threading
from asyncio.tasks import sleep
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tooldrill import _clock

from .endpoint import Endpoint
from .errors import UsageError
from .session import Session

THREAD = "tooldrill-server"
_H2C = re.compile(rb"\r\nupgrade: h2c(?=\r\n)", re.IGNORECASE)
_HEAD_BYTES = 8192


class _Protocol(HttpToolsProtocol):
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
        """uvicorn's own would spin, and answer nobody, in a test that mocks `asyncio.sleep`."""
        while not await self.on_tick(0):
            await sleep(0.1)


def _not_ours(record: logging.LogRecord) -> bool:
    return record.threadName != THREAD


class Server:
    """Accepts connections as soon as it is made. Set `session` to say who answers."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0, app: ASGIApp | None = None) -> None:
        """With no `app` it serves a bare endpoint, which spares a suite FastAPI's import."""
        listener = _listen(host, port)
        self.endpoint = Endpoint()
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        shown = f"[{shown}]" if ":" in shown else shown
        self.base_url = f"http://{shown}:{listener.getsockname()[1]}/v1"
        # The app under test may run uvicorn too, so its loggers are filtered, not configured.
        for name in ("uvicorn.error", "uvicorn.access"):
            logging.getLogger(name).addFilter(_not_ours)
        config = uvicorn.Config(
            app or self.endpoint,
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
        self._thread = threading.Thread(
            target=self._serve, args=[listener], name=THREAD, daemon=True
        )
        self._thread.start()

    @property
    def session(self) -> Session | None:
        return self.endpoint.session

    @session.setter
    def session(self, session: Session | None) -> None:
        self.endpoint.session = session

    def close(self) -> None:
        self._uvicorn.should_exit = self._uvicorn.force_exit = True
        self._thread.join(5)

    def _serve(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=_Loop) as runner:
            # Name look-ups run there, and the name tells the recorder's from the app's.
            runner.get_loop().set_default_executor(ThreadPoolExecutor(thread_name_prefix=THREAD))
            runner.run(self._uvicorn.serve([listener]))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError, TypeError) as error:
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number and number > 0 else error
        raise UsageError(f"cannot listen on {host}:{port}: {cause}") from None
    # Accepted sockets inherit this. Without it, each request waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
