"""The source that passes requests to a real server, and writes down what happens."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

import httpx2

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.cassette.interactions import Interaction
from tooldrill.mockserver.cassette.journal import Journal
from tooldrill.mockserver.cassette.scrub import scrubbed
from tooldrill.mockserver.dialects.base import Dialect
from tooldrill.mockserver.dialects.provider import Provider
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Wire
from tooldrill.mockserver.support import redact, sse, values
from tooldrill.mockserver.support.errors import UsageError

from .base import Answer, Ask, Source

_NOT_PASSED = {
    *("host", "connection", "keep-alive", "te", "upgrade", "proxy-authorization", "expect"),
    *("content-length", "transfer-encoding", "accept-encoding", "content-encoding", "date"),
}
_FRAMES = re.compile(rb".*(\n\n|\r\n\r\n)", re.DOTALL)


class Recorder(Source):
    kind, relays = "record", True

    def __init__(
        self,
        path: Path,
        upstream_for: Callable[[Provider, str], str],
        *,
        keys: Mapping[str, str] | None = None,
        patterns: Iterable[str] = (),
        timeout: float = 600,
        prompt: str | None = None,
    ) -> None:
        """`upstream_for` gives the base URL for a provider and a path.

        `keys` are the real credentials, by header, to send in place of our dummy ones.
        """
        self.path, self._upstream_for = path, upstream_for
        self._upstream = _checked(upstream_for(dialects.DEFAULT.provider, "/"))
        self._keys, self._timeout = keys or {}, timeout
        secrets = [*self._keys.values(), self._upstream.password]
        self.redactor = redact.Redactor([s.removeprefix("Bearer ") for s in secrets], patterns)
        self._shown = self.redactor.text(str(self._upstream.copy_with(userinfo=b"", query=None)))
        prompt = prompt and self.redactor.text(prompt)
        self._journal = Journal(path, upstream=self._shown, prompt=prompt)
        self._client: tuple[httpx2.AsyncClient, asyncio.AbstractEventLoop] | None = None
        self._troubles: dict[object, str] = {}  # by request, until a retry of it succeeds
        self._waiting: set[Ask] = set()
        self._closed = False

    def _request(self, ask: Ask) -> httpx2.Request:
        incoming = ask.incoming
        base = _checked(self._upstream_for(_dialect(ask).provider, incoming.path))
        path = f"{base.path.rstrip('/')}/{incoming.path.removeprefix('/v1/').lstrip('/')}"
        query = "&".join(filter(None, [base.query.decode(), incoming.query]))
        url = base.copy_with(path=quote(path, "/:@=,"), query=query.encode() or None)
        headers = {k: v for k, v in incoming.headers.items() if k not in _NOT_PASSED}
        headers.update((k, v) for k, v in self._keys.items() if redact.DUMMY in headers.get(k, ""))
        raw = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()]
        timeout = {"timeout": httpx2.Timeout(self._timeout).as_dict()}
        return httpx2.Request(
            incoming.method, url, headers=raw, content=incoming.body, extensions=timeout
        )

    async def answer(self, ask: Ask) -> Answer:
        incoming = ask.incoming
        self.redactor.learn(redact.credentials(incoming.headers, incoming.query))
        if self._client is None:
            self._client = httpx2.AsyncClient(follow_redirects=False), asyncio.get_running_loop()
        request = self._request(ask)
        self._waiting.add(ask)
        try:
            response = await self._client[0].send(request, stream=True)
            headers = {k: v for k, v in response.headers.items() if k not in _NOT_PASSED}
            record = Interaction(
                incoming.method,
                str(request.url),
                incoming.body,
                response.status_code,
                b"",
                incoming.headers,
                headers,
            )
            if response.is_success and "event-stream" in headers.get("content-type", ""):
                return Answer(Wire(record.status, headers, self._passing(response, record, ask)))
            record.response = await response.aread()
        except httpx2.HTTPError as error:
            return self._refuse(ask, self._failed(error))
        if 300 <= record.status < 400:
            moved = f"redirects to {headers.get('location')}, and that is never followed."
            return self._refuse(ask, moved)
        self._write(record, ask)
        return Answer(Wire(record.status, headers, [record.response]))

    async def _passing(
        self, response: httpx2.Response, record: Interaction, ask: Ask
    ) -> AsyncIterator[bytes]:
        body, sent, ending = bytearray(), 0, False
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                whole = None if ending else _FRAMES.match(bytes(body[sent:]))
                if whole and not (ending := _ends_stream(whole[0])):
                    sent += len(whole[0])
                    yield whole[0]
                if body.endswith(sse.DONE):
                    break
            record.response = bytes(body)
            self._write(record, ask)
            yield record.response[sent:]
        except httpx2.HTTPError as error:
            message = self._trouble(ask, self._failed(error))
            yield _dialect(ask).error_frame(facts.Upstream(message).as_error())
        finally:
            await response.aclose()

    def _failed(self, error: httpx2.HTTPError) -> str:
        if isinstance(error, httpx2.TimeoutException):
            return f"sent nothing for {self._timeout:g} s."
        verb = "cannot be reached" if isinstance(error, httpx2.ConnectError) else "broke off"
        return f"{verb}: {str(error) or type(error).__name__}"

    def _trouble(self, ask: Ask, what: str) -> str:
        self._waiting.discard(ask)
        message = self.redactor.text(f"The upstream {self._shown} {what}")
        self._troubles[ask.incoming.path, ask.incoming.body] = message
        return message

    def _refuse(self, ask: Ask, what: str) -> Answer:
        error = facts.Upstream(self._trouble(ask, what)).as_error()
        return Answer(ask.error_wire(error))

    def _write(self, record: Interaction, ask: Ask) -> None:
        self._troubles.pop((ask.incoming.path, ask.incoming.body), None)
        if record.status in (401, 403, 408, 429) or record.status >= 500:
            said = _dialect(ask).read_error(record.status, record.response).message
            variable = next(iter(_dialect(ask).provider.key_headers))
            advice = f" Set {variable} to a key that it accepts." * (record.status == 401)
            said = values.clip(self.redactor.text(said), 300)
            self._trouble(ask, f"answered {record.status}: {said}{advice}")
        try:
            if not self._closed and record.status != 401:
                self._journal.add(scrubbed(record, self.redactor))
        except OSError as error:
            self._troubles["disk"] = f"{self._journal.path} cannot be written: {error.strerror}"
        self._waiting.discard(ask)

    def closing_facts(self) -> list[Fact]:
        """Why what has been recorded so far must not become the cassette."""
        slow = [f"The upstream {self._shown} had not answered when the run ended."]
        messages = dict.fromkeys([*self._troubles.values(), *(slow if self._waiting else [])])
        return [facts.Upstream(message) for message in messages]

    def close(self, *, keep: bool) -> Path | None:
        """Gives the journal's path, where one is left."""
        self._closed = True
        if self._client:
            asyncio.run_coroutine_threadsafe(self._client[0].aclose(), self._client[1])
        return self._journal.close(keep=keep)


def _dialect(ask: Ask) -> Dialect:
    return ask.dialect or dialects.DEFAULT


def _ends_stream(frames: bytes) -> bool:
    """With one of these an app has all of a reply, so it must be on disk before they go out."""
    return any(dialect.ends_stream(frames) for dialect in dialects.DIALECTS.values())


def _checked(text: str) -> httpx2.URL:
    try:
        if (url := httpx2.URL(text)).scheme in ("http", "https") and url.host:
            return url
    except httpx2.InvalidURL:
        pass
    raise UsageError(f"the upstream must be a URL such as {dialects.DEFAULT.provider.url}")
