"""The source that passes requests to a real server, and writes down what happens."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

import httpx2

from .. import dialects, redact, values
from ..dialects import frames
from ..errors import UsageError
from ..model import Incoming, Wire, own_error
from ..transcript import Exchange, Note
from .journal import Journal
from .scrub import scrubbed
from .tape import Interaction

_NOT_PASSED = {
    *("host", "connection", "keep-alive", "te", "upgrade", "proxy-authorization", "expect"),
    *("content-length", "transfer-encoding", "accept-encoding", "content-encoding", "date"),
}
# With one of these an app has all of a reply, so it must be on disk before they go out.
_LAST = re.compile(
    rb'"finish_reason": ?"[^"]|data: ?\[DONE\]|response\.(completed|incomplete|failed)"'
)
_FRAMES = re.compile(rb".*(\n\n|\r\n\r\n)", re.DOTALL)


class Recorder:
    def __init__(
        self,
        path: Path,
        upstream: str,
        *,
        azure: str | None = None,
        keys: Mapping[str, str] | None = None,
        patterns: Iterable[str] = (),
        timeout: float = 600,
        prompt: str | None = None,
    ) -> None:
        """`keys` are the real credentials, by header, to send in place of our dummy ones."""
        self.path, self._upstream = path, _checked(upstream)
        self._azure = _checked(azure) if azure else self._upstream.copy_with(path="/")
        self._keys, self._timeout = keys or {}, timeout
        secrets = [*self._keys.values(), self._upstream.password]
        self.redactor = redact.Redactor([s.removeprefix("Bearer ") for s in secrets], patterns)
        self._shown = self.redactor.text(str(self._upstream.copy_with(userinfo=b"", query=None)))
        prompt = prompt and self.redactor.text(prompt)
        self._journal = Journal(path, upstream=self._shown, prompt=prompt)
        self._client: tuple[httpx2.AsyncClient, asyncio.AbstractEventLoop] | None = None
        self._troubles: dict[object, str] = {}  # by request, until a retry of it succeeds
        self._waiting: set[Exchange] = set()
        self._closed = False

    def _request(self, incoming: Incoming) -> httpx2.Request:
        is_azure = incoming.path.startswith("/openai/")
        base = self._azure if is_azure else self._upstream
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

    async def answer(self, incoming: Incoming, exchange: Exchange) -> Wire:
        self.redactor.learn(redact.credentials(incoming))
        if self._client is None:
            self._client = httpx2.AsyncClient(follow_redirects=False), asyncio.get_running_loop()
        request = self._request(incoming)
        self._waiting.add(exchange)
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
                return Wire(record.status, headers, self._passing(response, record, exchange))
            record.response = await response.aread()
        except httpx2.HTTPError as error:
            return self._refuse(exchange, self._failed(error))
        if 300 <= record.status < 400:
            moved = f"redirects to {headers.get('location')}, and that is never followed."
            return self._refuse(exchange, moved)
        self._write(record, exchange)
        return Wire(record.status, headers, [record.response])

    async def _passing(
        self, response: httpx2.Response, record: Interaction, exchange: Exchange
    ) -> AsyncIterator[bytes]:
        body, sent, ending = bytearray(), 0, False
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                whole = None if ending else _FRAMES.match(bytes(body[sent:]))
                if whole and not (ending := bool(_LAST.search(whole[0]))):
                    sent += len(whole[0])
                    yield whole[0]
                if body.endswith(frames.DONE):
                    break
            record.response = bytes(body)
            self._write(record, exchange)
            yield record.response[sent:]
        except httpx2.HTTPError as error:
            message = self._trouble(exchange, self._failed(error))
            yield frames.frame(frames.envelope(own_error(message, "upstream")))
        finally:
            await response.aclose()

    def _failed(self, error: httpx2.HTTPError) -> str:
        if isinstance(error, httpx2.TimeoutException):
            return f"sent nothing for {self._timeout:g} s."
        verb = "cannot be reached" if isinstance(error, httpx2.ConnectError) else "broke off"
        return f"{verb}: {str(error) or type(error).__name__}"

    def _trouble(self, exchange: Exchange, what: str) -> str:
        self._waiting.discard(exchange)
        message = self.redactor.text(f"The upstream {self._shown} {what}")
        self._troubles[exchange.path, exchange.raw] = message
        return message

    def _refuse(self, exchange: Exchange, what: str) -> Wire:
        return dialects.render_error(own_error(self._trouble(exchange, what), "upstream"))

    def _write(self, record: Interaction, exchange: Exchange) -> None:
        self._troubles.pop((exchange.path, exchange.raw), None)
        if record.status in (401, 403, 408, 429) or record.status >= 500:
            said = frames.read_error(frames.loaded(record.response), record.status).message
            advice = " Set OPENAI_API_KEY to a key that it accepts." * (record.status == 401)
            said = values.clip(self.redactor.text(said), 300)
            self._trouble(exchange, f"answered {record.status}: {said}{advice}")
        try:
            if not self._closed and record.status != 401:
                self._journal.add(scrubbed(record, self.redactor))
        except OSError as error:
            self._troubles["disk"] = f"{self._journal.path} cannot be written: {error.strerror}"
        self._waiting.discard(exchange)

    def troubles(self) -> list[Note]:
        """Why what has been recorded so far must not become the cassette."""
        slow = [f"The upstream {self._shown} had not answered when the run ended."]
        messages = dict.fromkeys([*self._troubles.values(), *(slow if self._waiting else [])])
        return [Note("upstream", message) for message in messages]

    def close(self, *, keep: bool) -> Path | None:
        """Gives the journal's path, where one is left."""
        self._closed = True
        if self._client:
            asyncio.run_coroutine_threadsafe(self._client[0].aclose(), self._client[1])
        return self._journal.close(keep=keep)


def _checked(text: str) -> httpx2.URL:
    try:
        if (url := httpx2.URL(text)).scheme in ("http", "https") and url.host:
            return url
    except httpx2.InvalidURL:
        pass
    raise UsageError("the upstream must be a URL such as https://api.openai.com/v1")
