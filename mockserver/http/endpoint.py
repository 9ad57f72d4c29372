"""The ASGI endpoint: bytes in, a session's answer out."""

from __future__ import annotations

import contextlib
from asyncio.tasks import sleep, wait_for  # tests mock these on `asyncio` itself
from collections.abc import Sequence
from functools import partial

from starlette.types import Receive, Scope, Send

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.model import Incoming, Wire
from tooldrill.mockserver.support import limits

from .sessions import Sessions

_ABORT_SECONDS = 0.002  # for the last chunk to leave before the connection is dropped


class Endpoint:
    """Every path goes to a session, which knows the API's. Raw ASGI keeps a request cheap."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in scope["headers"]}
        # The one that was playing when the request began.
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
        incoming = Incoming(scope["method"], path, b"".join(parts), query, headers)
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


async def _pause(receive: Receive, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        await wait_for(receive(), seconds)  # after the body, only a disconnect comes
        return True
    return False


async def _send(wire: Wire, receive: Receive, send: Send) -> None:
    headers = [
        (k.encode("latin-1"), v.encode("latin-1", "replace")) for k, v in wire.headers.items()
    ]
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
