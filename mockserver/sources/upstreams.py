"""Which real server a request is recorded from, and which credentials may go there."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote_plus, urlsplit

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects import known
from tooldrill.mockserver.dialects.provider import Earlier, Provider
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.support import secrets
from tooldrill.mockserver.support.errors import UsageError, nearest
from tooldrill.mockserver.support.redact import DUMMY, MARK

HOP_BY_HOP = {
    *("host", "connection", "keep-alive", "te", "upgrade", "proxy-authorization", "expect"),
    *("content-length", "transfer-encoding", "accept-encoding", "date"),
}
_NAMED = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)
_SERVER = "Give its URL bare, or add --provider {} (setting `provider`)."
_IN_PATH = "/:@=,"
_VERSION = re.compile(r"/v\d\w*(?=/|$)")


class Route(NamedTuple):
    provider: Provider
    base: str  # the upstream's URL, with any secrets of its own
    url: str
    headers: dict[str, str]


class NoUpstream(Exception):
    """A request's provider has no upstream. The message names the flag that gives one."""


class Upstreams:
    def __init__(
        self,
        given: Iterable[str],
        earlier: Earlier,
        flag: str = "--upstream",
        alias: str = "",
        intercepted: Collection[str] = (),
    ) -> None:
        """Each of `given` is a URL or PROVIDER=URL. `alias` is the value of `--provider`."""
        self._earlier, self._flag, self._intercepted = earlier, flag, intercepted
        self._default = default = dialects.DEFAULT.provider
        providers = known.providers()
        self._given: dict[str, str] = {}
        self._bare = False  # the default's upstream takes all that is sent to its variable
        for text in given:
            name, url = found.groups() if (found := _NAMED.fullmatch(text)) else ("", text)
            if name not in ("", alias, *providers):
                advice = _SERVER.format(name) if name in dialects.COMPATIBLE else ""
                advice = advice or nearest(name, providers)
                raise UsageError(f"{flag}: there is no provider {name!r}. {advice}")
            if name not in providers:
                name, self._bare = default.name, True
            if self._given.setdefault(name, self._checked(url)) != url:
                raise UsageError(f"{flag}: {name} is given two upstreams")
        self.named = [name for name in self._given if name != default.name]
        # These speak the default's form, so only their URL or their key tells them from it.
        self._copies = [p for p in known.named([alias, *self.named]) if p not in dialects.PROVIDERS]
        for copy in filter(self._copies.__contains__, known.named([alias])):
            self._share_with_default(copy)
        for url in self.urls().values():
            self._checked(url)

    def _share_with_default(self, copy: Provider) -> None:
        """Let a compatible server and the default provider share one upstream.

        An app often reaches such a server through OpenAI's variables, including the key.
        """
        given, default = self._given, self._default.name
        if self._bare:
            given.setdefault(copy.name, given[default])
        elif copy.name in given and default not in given and not self._keys_of(copy):
            given[default], self._bare = given[copy.name], True

    def _checked(self, url: str) -> str:
        if MARK in url:
            raise UsageError(f"{self._flag}: put the URL's secret back in place of {MARK}")
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url
        except ValueError:
            pass
        raise UsageError(f"the upstream must be a URL such as {self._default.url}")

    def urls(self) -> dict[str, str]:
        """Return the upstreams by provider: those that were given, or else the environment's."""
        served = [*dialects.PROVIDERS, *self._copies]
        usual = {p.name: p.upstream("/", None, self._earlier) for p in served}
        providers = known.providers()
        return self._given or {
            name: url
            for name, url in usual.items()
            if url != providers[name].url or name == self._default.name
        }

    def secrets(self) -> Iterator[str]:
        for url in self.urls().values():
            yield from secrets.in_url(url)

    def route(self, incoming: Incoming) -> Route:
        provider = self._provider_of(incoming)
        given = self._given.get(provider.name)
        if self._given and not given:
            raise NoUpstream(
                f"{incoming.method} {incoming.path} is for {provider.name}, which has no upstream, "
                f"so it was not sent. Add {self._flag} {provider.name}=URL."
            )
        base = urlsplit(whole := provider.upstream(incoming.path, given, self._earlier))
        path = _joined(base.path.rstrip("/"), incoming.path, provider)
        if not given and (host := self._fixed_host(incoming)):
            base, path = urlsplit(whole := f"https://{host}"), quote(incoming.path, _IN_PATH)
        foreign = self._foreign_keys(provider, base.hostname or "", incoming)
        own = provider.credentials(self._earlier)
        real = next(iter(self._keys_of(provider)), "")
        # A client that was built before the recording began has our dummy key.
        headers = {
            name: own.get(name) or _swapped(value, real) if DUMMY in value else value
            for name, value in incoming.headers.items()
            if name not in HOP_BY_HOP and value.rpartition(" ")[2] not in foreign
        }
        fields = [
            _swapped(field, quote(real, safe=""))
            for field in incoming.query.split("&")
            if field and unquote_plus(field.partition("=")[2]) not in foreign
        ]
        query = "&".join(filter(None, [base.query, *fields]))
        return Route(provider, whole, base._replace(path=path, query=query).geturl(), headers)

    def _fixed_host(self, incoming: Incoming) -> str:
        """Return the host and port that the app asked for, if we intercept that host."""
        host = incoming.headers.get("host", "").lower()
        return host if host.partition(":")[0].removesuffix(".") in self._intercepted else ""

    def _provider_of(self, incoming: Incoming) -> Provider:
        if owner := known.owning(self._fixed_host(incoming).partition(":")[0]):
            return owner
        dialect = dialects.claiming(incoming)
        carried = set(secrets.credentials(incoming.headers, incoming.query))
        ours = carried.intersection(self._keys_of(self._default))
        for copy in self._copies:
            if incoming.path.startswith(known.own_url(copy, "")):
                return copy
            if copy.name in self._given and carried.intersection(self._keys_of(copy)) - ours:
                return copy
        for provider in [dialect.provider] if dialect else dialects.PROVIDERS:
            if provider is self._default:
                continue
            if carried.intersection(self._keys_of(provider)) - ours:
                return provider
            through_gateway = ours and self._bare and not self._given.get(provider.name)
            if self._has_marks_of(provider, incoming) and not through_gateway:
                return provider
        # A gateway takes every provider's form at the one URL.
        return dialect.provider if dialect and not self._bare else self._default

    def _has_marks_of(self, provider: Provider, incoming: Incoming) -> bool:
        """Say whether a request has a header or a field that only this provider's clients send."""
        common = {header for header, _ in self._default.key_headers.values()}
        own = {header for header, _ in provider.key_headers.values()} - common
        own.update(name for name in incoming.headers if name.startswith(f"{provider.name}-"))
        fields = {name for name, _ in parse_qsl(incoming.query)}
        return bool(own.intersection(incoming.headers) or fields.intersection(provider.key_fields))

    def _keys_of(self, provider: Provider) -> list[str]:
        return list(filter(None, map(self._earlier, provider.key_headers)))

    def _foreign_keys(self, provider: Provider, host: str, incoming: Incoming) -> set[str]:
        """Return the keys of other providers, which must not go to this upstream."""
        others = [p for p in known.providers().values() if p is not provider and not p.owns(host)]
        foreign = {key for other in others for key in self._keys_of(other)}
        if provider is self._default and not provider.owns(host):
            # Any server may speak this form, and takes its own key in this form's header.
            speaking = [p for p in others if p not in dialects.PROVIDERS]
            meant = {key for other in speaking for key in self._keys_of(other)}
            if self._bare or not self._given:
                foreign -= meant & {incoming.headers.get("authorization", "").rpartition(" ")[2]}
        return foreign.difference(self._keys_of(provider))


def _swapped(text: str, key: str) -> str:
    return re.sub(rf"{DUMMY}\w+", lambda dummy: key or dummy[0], text)


def _joined(base: str, path: str, provider: Provider) -> str:
    """Build the upstream's path, with its own prefix in place of the real API's."""
    usual = urlsplit(provider.url).path
    if provider not in dialects.PROVIDERS:
        # What is left is what its own client adds to a base URL, which may hold `usual`.
        path = path.removeprefix(f"/{provider.name}").removeprefix("/v1")
        path = path.removeprefix(usual) if base else path
    elif usual and path.startswith(f"{usual}/"):
        path = path.removeprefix(usual)
    elif not usual and _VERSION.fullmatch(base[base.rfind("/") :]):
        path = path[found.end() :] if (found := _VERSION.match(path)) else path
    return f"{base}/{quote(path.lstrip('/'), _IN_PATH)}"
