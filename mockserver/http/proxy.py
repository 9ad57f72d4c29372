"""An HTTPS proxy that answers for some hosts with our own server, and passes the rest on."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import re
import ssl
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from .origins import is_loopback
from .server import Server

_HOP_HEADERS = re.compile(rb"^(proxy-[\w-]+|connection):.*\n", re.IGNORECASE | re.MULTILINE)
_UPGRADE = re.compile(rb"^upgrade: *websocket", re.IGNORECASE | re.MULTILINE)
_END_OF_HEAD = b"\r\n\r\n"
_Stream = tuple[StreamReader, StreamWriter]


class Visit(NamedTuple):
    """What became of a connection that was not passed on.

    It is `distrusted` if the client rejected our certificate.
    """

    result: Literal["answered", "distrusted", "refused"]
    host: str
    port: int
    reason: str = ""


class _CannotPass(Exception):
    pass


@dataclass(slots=True)
class Proxy:
    hosts: Collection[str]  # that we answer for
    context: ssl.SSLContext | None  # with a certificate for those
    ours: tuple[str, int]  # the address that answers in their place
    onward: Mapping[str, str]  # the user's own proxies by scheme, and under "no" their exceptions
    barred: Callable[[str, int], str | None]  # gives the reason to refuse an address
    note: Callable[[Visit], None]
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)

    def open(self, server: Server) -> tuple[str, Callable[[], None]]:
        """Listen on loopback, on the server's thread. Return the URL and a function to close."""
        server.origins.answer_for(self.hosts)
        listener = server.wait_for(asyncio.start_server(self._accept, "127.0.0.1", 0))

        async def close() -> None:
            listener.close()
            for task in self._tasks:
                task.cancel()

        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        return url, lambda: server.wait_for(close())

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._tasks.add(task := asyncio.ensure_future(self._serve(reader, writer)))
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        with (
            contextlib.closing(writer),
            contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError),
        ):
            line, _, headers = (await reader.readuntil(_END_OF_HEAD)).partition(b"\r\n")
            try:
                method, target, _ = line.decode("ascii").split()
                url = urlsplit(f"https://{target}" if method == "CONNECT" else target)
                host, port = _address(url)
            except ValueError:
                writer.write(_error("400 Bad Request", "this is a proxy, and that names no host."))
                return
            is_ours = host in self.hosts or (is_loopback(host) and port == self.ours[1])
            if not is_ours and (reason := self.barred(host, port)):
                self.note(Visit("refused", host, port, reason))
                writer.write(_error("403 Forbidden", f"{host}:{port} is refused. {reason}"))
                return
            try:
                if method == "CONNECT":
                    far = await self._tunnel(url, writer)
                else:
                    far = await self._forward(method, url, headers)
            except (OSError, EOFError, ValueError, _CannotPass) as error:
                # To any other request, an answer would look like the host's own.
                if method == "CONNECT" or isinstance(error, _CannotPass):
                    writer.write(_error("502 Bad Gateway", f"cannot reach {host}:{port}: {error}"))
                return
            with contextlib.closing(far[1]):
                if method == "CONNECT" and host in self.hosts:
                    await self._shake_hands(writer, host, port)
                await _join((reader, writer), far)

    async def _tunnel(self, url: SplitResult, client: StreamWriter) -> _Stream:
        host, port = _address(url)
        if host in self.hosts:
            far = await asyncio.open_connection(*self.ours)
        elif proxy := proxy_for(url, self.onward):
            far = await _open_proxy(proxy)
            far[1].write(f"CONNECT {url.netloc} HTTP/1.1\r\nhost: {url.netloc}\r\n".encode())
            far[1].write(_credentials(proxy) + b"\r\n")
            client.write(await far[0].readuntil(_END_OF_HEAD))  # its answer, whatever that is
            return far
        else:
            far = await asyncio.open_connection(host, port)
        client.write(b"HTTP/1.1 200 OK" + _END_OF_HEAD)
        return far

    async def _shake_hands(self, client: StreamWriter, host: str, port: int) -> None:
        assert self.context
        try:
            await client.start_tls(self.context)
        except OSError:
            self.note(Visit("distrusted", host, port))
            raise
        self.note(Visit("answered", host, port))

    async def _forward(self, method: str, url: SplitResult, headers: bytes) -> _Stream:
        """Pass on a whole request. Some clients, such as axios, leave TLS to the proxy."""
        host, port = _address(url)
        target = url._replace(scheme="", netloc="").geturl() or "/"
        # Its next request may be for another host, so the connection is good for this one alone.
        added = b"connection: %s\r\n" % (b"upgrade" if _UPGRADE.search(headers) else b"close")
        if host in self.hosts:
            self.note(Visit("answered", host, port))
            far = await asyncio.open_connection(*self.ours)
        elif proxy := proxy_for(url, self.onward):
            far, target, added = await _open_proxy(proxy), url.geturl(), added + _credentials(proxy)
        else:
            far = await asyncio.open_connection(host, port, ssl=url.scheme == "https")
        far[1].write(f"{method} {target} HTTP/1.1\r\n".encode() + added)
        far[1].write(_HOP_HEADERS.sub(b"", headers))
        return far


def proxy_for(url: SplitResult, proxies: Mapping[str, str]) -> SplitResult | None:
    """Return the user's own proxy that a client would use for this URL, if there is one."""
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if (
        not proxy
        or is_loopback(url.hostname or "")
        or proxy_bypass_environment(url.netloc, proxies)
    ):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


def _address(url: SplitResult) -> tuple[str, int]:
    if not url.hostname:
        raise ValueError("no host")
    return url.hostname.removesuffix("."), url.port or (443 if url.scheme == "https" else 80)


async def _open_proxy(proxy: SplitResult) -> _Stream:
    if proxy.scheme not in ("http", "https"):
        raise _CannotPass(f"your proxy speaks {proxy.scheme}, and we pass on only to HTTP proxies")
    return await asyncio.open_connection(*_address(proxy), ssl=proxy.scheme == "https")


def _credentials(proxy: SplitResult) -> bytes:
    if proxy.username is None:
        return b""
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return b"proxy-authorization: Basic %s\r\n" % base64.b64encode(pair.encode())


def _error(status: str, message: str) -> bytes:
    body = f"tooldrill: {message}\n".encode()
    head = f"HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {len(body)}"
    return f"{head}\r\nconnection: close".encode() + _END_OF_HEAD + body


async def _join(near: _Stream, far: _Stream) -> None:
    """Copy both ways until the far end has finished. Tell it when the client has."""
    sending = asyncio.ensure_future(_copy(near[0], far[1]))
    try:
        await _copy(far[0], near[1])
    finally:
        sending.cancel()


async def _copy(source: StreamReader, sink: StreamWriter) -> None:
    try:
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
        if sink.can_write_eof():
            sink.write_eof()
            return
    except OSError:
        pass
    sink.close()
