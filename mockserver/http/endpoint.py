"""The ASGI endpoint, which reads a request and sends its session's answer."""

from __future__ import annotations

import contextlib
from asyncio.tasks import sleep, wait_for  # tests mock these on `asyncio` itself
from collections.abc import Mapping, Sequence
from functools import partial

from starlette.types import Message, Receive, Scope, Send

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.model import Incoming, Wire
from tooldrill.mockserver.support import limits, values

from .origins import Origins
from .sessions import Sessions

_JSON = {"content-type": "application/json"}
_ABORT_SECONDS = 0.002  # for the last chunk to leave before the connection is dropped


class Endpoint:
    """Passes every path to a session. It is raw ASGI, since a framework slows each request."""

    def __init__(self, sessions: Sessions, origins: Origins) -> None:
        self._sessions, self._origins = sessions, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in scope["headers"]}
        if objection := self._origins.objection_to_model(headers):
            error = {"error": {"type": "tooldrill_forbidden", "message": f"tooldrill: {objection}"}}
            await _reply(send, 403, _JSON, values.encode(values.dumps(error)))
        elif "origin" not in headers:
            await self._answer(scope, headers, receive, send)
        elif scope["method"] == "OPTIONS" and "access-control-request-method" in headers:
            await _reply(_readable_by(headers["origin"], send), 200, _permission(headers), b"")
        else:
            await self._answer(scope, headers, receive, _readable_by(headers["origin"], send))

    async def _answer(
        self, scope: Scope, headers: dict[str, str], receive: Receive, send: Send
    ) -> None:
        # Find the session before reading the body, since the test may end in the meantime.
        session, path = self._sessions.find(scope["server"][1], scope["path"], headers)
        parts, size = [], 0
        while True:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            if size <= limits.BODY_BYTES:
                parts.append(message["body"])
                size += len(parts[-1])
            if not message.get("more_body"):
                break
        query = scope["query_string"].decode("latin-1")
        _, port = scope.get("client") or ("", 0)
        incoming = Incoming(scope["method"], path, b"".join(parts), query, headers, port)
        if isinstance(session, str):
            dialect = dialects.claiming(incoming) or dialects.DEFAULT
            await _send(dialect.render_error(facts.Idle(session).as_error()), receive, send)
            return
        session.busy += 1
        try:
            wire = await session.respond(incoming, partial(_pause, receive))
            if not session.keeps_alive:
                wire.headers = {**wire.headers, "connection": "close"}
            # Headers would stop the clock of a client that times only the wait for them.
            silent = wire.stall and not any(wire.frames)
            if not silent:
                await _send(wire, receive, send)
        finally:
            session.busy -= 1
        # We are not busy during a stall: it is the app that must end it.
        if wire.outwaited and not await _pause(receive, wire.stall):
            wire.outwaited()
            if silent:
                await _send(wire, receive, send)


def _readable_by(origin: str, send: Send) -> Send:
    """Add the headers without which a browser hides the reply from the user's own page."""
    added = {"access-control-allow-origin": origin, "access-control-expose-headers": "*"}

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            own = [pair for pair in message["headers"] if pair[0].decode().lower() not in added]
            message = {**message, "headers": [*own, *_encoded(added)]}
        await send(message)

    return sending


def _permission(preflight: dict[str, str]) -> dict[str, str]:
    """Allow the method and the headers that a browser asks about."""
    return {
        "access-control-allow-methods": preflight["access-control-request-method"],
        "access-control-allow-headers": preflight.get("access-control-request-headers", ""),
    }


def _encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(k.encode("latin-1"), v.encode("latin-1", "replace")) for k, v in headers.items()]


async def _reply(send: Send, status: int, headers: Mapping[str, str], body: bytes) -> None:
    sized = _encoded({**headers, "content-length": str(len(body))})
    await send({"type": "http.response.start", "status": status, "headers": sized})
    await send({"type": "http.response.body", "body": body})


async def _pause(receive: Receive, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        await wait_for(receive(), seconds)  # after the body, only a disconnect comes
        return True
    return False


async def _send(wire: Wire, receive: Receive, send: Send) -> None:
    headers = _encoded(wire.headers)
    start = {"type": "http.response.start", "status": wire.status, "headers": headers}
    chunks = wire.chunks
    if wire.before_end and not wire.pace:
        wire.before_end()
    if isinstance(chunks, Sequence) and not wire.pace and not wire.abort:
        body = b"".join(chunks)  # one write: a write per event would treble a stream's cost
        headers.append((b"content-length", b"%d" % len(body)))
        await send(start)
        await send({"type": "http.response.body", "body": body})
        return
    await send(start)
    if isinstance(chunks, Sequence):
        for index, chunk in enumerate(chunks if wire.pace else [b"".join(chunks)]):
            if index and await _pause(receive, wire.pace):
                return
            if wire.before_end and index == len(chunks) - 1:
                wire.before_end()
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await sleep(_ABORT_SECONDS * wire.abort)
    else:
        async for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    if not wire.abort:  # uvicorn drops the connection of a reply that is left unfinished
        await send({"type": "http.response.body", "body": b""})
