"""The source that passes requests to a real server, and writes down what happens."""

from __future__ import annotations

import asyncio
import os
import re
import ssl
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

import httpx

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.cassette import bodies, checkout, completeness, matching
from tooldrill.mockserver.cassette.interactions import Cassette, Interaction
from tooldrill.mockserver.cassette.journal import Ending, Journal
from tooldrill.mockserver.cassette.scrub import scrubbed, scrubbed_url
from tooldrill.mockserver.dialects.base import Dialect
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Wire
from tooldrill.mockserver.support import redact, sse, threads, values

from .base import Answer, Ask, Source
from .upstreams import HOP_BY_HOP, NoUpstream, Route, Upstreams

_FRAME_ENDS = (b"\n\n", b"\r\n\r\n")
# Google and xAI refuse a key with a 400.
_BAD_KEY = re.compile(r"API key (not valid|expired)|(Incorrect|Invalid) API key", re.IGNORECASE)


@dataclass(eq=False)
class _Relay:
    """A request that is being passed to the upstream."""

    ask: Ask
    route: Route
    shown: str  # its upstream, as a message names it
    measured: bool = False  # HTTP itself will show where its reply ends

    @property
    def dialect(self) -> Dialect:
        return self.ask.dialect or dialects.DEFAULT

    @property
    def request(self) -> tuple[str, bytes]:
        """The path and the body, by which a retry of it is recognised."""
        return self.ask.incoming.path, self.ask.incoming.body


class Recorder(Source):
    kind, relays = "record", True
    redactor: redact.Redactor

    def __init__(
        self,
        path: Path,
        upstreams: Upstreams,
        redactor: redact.Redactor,
        *,
        timeout: float = 600,
        prompt: str | None = None,
        run: str | None = None,
        proxies: Mapping[str, str | None] | None = None,
        updated: Cassette | None = None,
    ) -> None:
        """Prepare a recording. Nothing is written before `journal.open()`.

        `proxies` say, by host, which one to take in place of the environment's, which may be ours.
        `updated` is the cassette whose exchanges this one takes over.
        """
        self._proxies = proxies or {}
        self._upstreams, self.redactor, self._timeout = upstreams, redactor, timeout
        redactor.learn(upstreams.secrets())
        self.removed: dict[str, str] = {}  # the kind of each value that was kept out of the file
        self._counting = redactor.counting(self.removed)
        self.providers = upstreams.named
        self._checkout = checkout.of(path)
        old = updated or Cassette("", [])
        shown = old.upstreams | {name: self._shown(url) for name, url in upstreams.urls().items()}
        self.journal = Journal(
            path,
            run,
            upstream=shown.pop(dialects.DEFAULT.provider.name, None),
            upstreams=shown,
            patterns=max(len(redactor.patterns), old.patterns),
            prompt=prompt and self._counting.text(prompt),
        )
        # One thread keeps the entries in order, and the server answers others meanwhile.
        self._writer = threads.pool(1, "tooldrill-journal")
        self._client: tuple[httpx.AsyncClient, asyncio.AbstractEventLoop] | None = None
        self._failures: dict[object, str] = {}  # by request, until a retry of it succeeds
        self._waiting: set[_Relay] = set()
        self._closed = False

    def _shown(self, url: str) -> str:
        return scrubbed_url(url, self.redactor, marking=True)

    async def answer(self, ask: Ask) -> Answer:
        try:
            route = self._upstreams.route(ask.incoming)
        except NoUpstream as error:
            self._failures[str(error)] = str(error)
            return Answer(ask.error_wire(facts.Upstream(str(error)).as_error()))
        relay = _Relay(ask, route, self._shown(route.base))
        self._waiting.add(relay)
        try:
            response = await self._send(relay)
            record = _record_of(relay, response)
            relay.measured = any(
                h in response.headers for h in ("content-length", "transfer-encoding")
            )
            if response.is_success and "event-stream" in record.headers.get("content-type", ""):
                chunks = self._relayed(response, record, relay)
                return Answer(Wire(record.status, record.headers, chunks))
            record.response = await response.aread()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return self._refuse(relay, self._failed(error))
        if 300 <= record.status < 400:
            moved = f"redirects to {record.headers.get('location')}, and that is never followed."
            return self._refuse(relay, moved)
        await self._keep(record, relay)
        return Answer(Wire(record.status, record.headers, [record.response]))

    async def _send(self, relay: _Relay) -> httpx.Response:
        if self._client is None:
            roots = _roots(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
            ways = {
                f"https://{host}": httpx.AsyncHTTPTransport(
                    verify=roots, proxy=httpx.Proxy(proxy) if proxy else None
                )
                for host, proxy in self._proxies.items()
            }
            self._client = httpx.AsyncClient(verify=roots, mounts=ways), asyncio.get_running_loop()
        incoming, route = relay.ask.incoming, relay.route
        request = httpx.Request(
            incoming.method,
            route.url,
            headers=[(k.encode("latin-1"), v.encode("latin-1")) for k, v in route.headers.items()],
            content=incoming.body,
            extensions={"timeout": httpx.Timeout(self._timeout).as_dict()},
        )
        return await self._client[0].send(request, stream=True, follow_redirects=False)

    async def _relayed(
        self, response: httpx.Response, record: Interaction, relay: _Relay
    ) -> AsyncIterator[bytes]:
        """Pass a stream on. Save it before sending its last frames, since the app may then exit."""
        body, sent, ending = bytearray(), 0, False
        try:
            async for chunk in response.aiter_bytes():
                fresh = max(sent, len(body) - 3)
                body += chunk
                ends = [at + len(end) for end in _FRAME_ENDS if (at := body.rfind(end, fresh)) >= 0]
                if ends and not ending:
                    frames = bytes(body[sent : max(ends)])
                    if not (ending := relay.dialect.ends_stream(frames)):
                        sent += len(frames)
                        yield frames
                if body.endswith(sse.DONE):
                    break
            record.response = bytes(body)
            await self._keep(record, relay)
            yield record.response[sent:]
        except httpx.HTTPError as error:
            message = self._note_failure(relay, self._failed(error))
            yield relay.dialect.error_frame(facts.Upstream(message).as_error())
        finally:
            await response.aclose()

    def _failed(self, error: Exception) -> str:
        if isinstance(error, httpx.TimeoutException):
            return f"sent nothing for {self._timeout:g} s."
        unreached = isinstance(error, httpx.ConnectError | httpx.InvalidURL)
        verb = "cannot be reached" if unreached else "broke off"
        return f"{verb}: {str(error) or type(error).__name__}"

    def _note_failure(self, relay: _Relay, what: str) -> str:
        self._waiting.discard(relay)
        message = f"The upstream {relay.shown} {self.redactor.text(what)}"
        self._failures[relay.request] = message
        return message

    def _refuse(self, relay: _Relay, what: str) -> Answer:
        return Answer(
            relay.ask.error_wire(facts.Upstream(self._note_failure(relay, what)).as_error())
        )

    async def _keep(self, record: Interaction, relay: _Relay) -> None:
        """Write the exchange, unless its reply is incomplete or only refuses our key."""
        self._failures.pop(relay.request, None)
        status, flaw, bad_key = record.status, "", False
        if status < 300:
            if flaw := completeness.flaw(record, relay.ask.request, measured=relay.measured):
                self._note_failure(relay, flaw)
        else:
            said = values.clip(relay.dialect.read_error(status, record.response).message, 300)
            bad_key = status == 401 or (status == 400 and bool(_BAD_KEY.match(said)))
            if bad_key or status in (403, 408, 429) or status >= 500:
                variable = next(iter(relay.route.provider.key_headers), "its variable")
                advice = f" Set {variable} to a key that it accepts." * bad_key
                self._note_failure(relay, f"answered {status}: {said}{advice}")
        if not (flaw or bad_key):
            await self.write(record)
        self._waiting.discard(relay)

    async def write(self, entry: Interaction | bytes) -> None:
        """Add an exchange to the journal, or its text from the cassette that is being replaced."""
        if not self._closed:
            await asyncio.wrap_future(self._writer.submit(self._write, entry))

    def _write(self, entry: Interaction | bytes) -> None:
        if isinstance(entry, Interaction):
            entry = scrubbed(entry, self._counting)
            if any(
                checkout.is_in(body, self._checkout) for body in (entry.request, entry.response)
            ):
                entry.checkout = self._checkout
        self.journal.add(entry)

    def closing_facts(self) -> list[Fact]:
        """Return the reasons why this recording must not replace the cassette."""
        slow = [
            f"The upstream {relay.shown} had not answered when the run ended."
            for relay in list(self._waiting)
        ]
        return [facts.Upstream(text) for text in dict.fromkeys([*self._failures.values(), *slow])]

    def close(self, *, keep: bool) -> Ending:
        """Close the journal. Raise FileError if something could not be written."""
        self._closed = True
        if self._client:
            asyncio.run_coroutine_threadsafe(self._client[0].aclose(), self._client[1])
        self._writer.shutdown()
        return self.journal.close(keep=keep)


def _record_of(relay: _Relay, response: httpx.Response) -> Interaction:
    incoming = relay.ask.incoming
    encoding = incoming.headers.get("content-encoding")
    dropped = {*HOP_BY_HOP, "content-encoding"}
    record = Interaction(
        incoming.method,
        relay.route.url,
        bodies.plain(incoming.body, encoding) if encoding else incoming.body,
        response.status_code,
        b"",
        incoming.headers,
        {name: value for name, value in response.headers.items() if name not in dropped},
    )
    upstream = record.incoming
    if (matching.endpoint(upstream), upstream.query) != (
        matching.endpoint(incoming),
        incoming.query,
    ):
        record.asked = f"{quote(incoming.path, '/:@=,')}?{incoming.query}"
    return record


@lru_cache(maxsize=1)
def _roots(*variables: str | None) -> ssl.SSLContext:
    """Load httpx's TLS roots and the system's, which may include a company's own.

    Loading them takes longer than most recordings, so it is done anew only when `variables` change.
    """
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context
