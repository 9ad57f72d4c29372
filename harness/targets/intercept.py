"""For an app with a fixed `https://HOST/…`: our proxy, and the variables that lead to it."""

from __future__ import annotations

import ssl
from collections.abc import Callable, Sequence
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass_environment  # type: ignore[attr-defined]

from tooldrill.mockserver.http.proxy import Proxy, Visit, proxy_for
from tooldrill.mockserver.http.server import Server

from . import environment, roots

_SCHEMES = ("https", "http", "all", "no")


class Interception:
    """A proxy that listens until `close`. `base_url` is where the hosts' requests are answered."""

    def __init__(
        self,
        hosts: Sequence[str],
        server: Server,
        base_url: str,
        barred: Callable[[str, int], str | None],
        note: Callable[[Visit], None],
    ) -> None:
        self._hosts, self._onward = hosts, users_proxies()
        self._certificate, context = _authority(*hosts)
        proxy = Proxy(hosts, context, environment.address_of(base_url), self._onward, barred, note)
        self._url, self.close = proxy.open(server)

    def variables(self, program: str = "") -> environment.Changes:
        entries = [entry.strip() for entry in self._onward.get("no", "").split(",")]
        kept = [e for e in [*entries, *environment.LOOPBACK] if e and not self._is_covered_by(e)]
        proxies = {"https_proxy": self._url, "no_proxy": ",".join(dict.fromkeys(kept))}
        # An exception that we took off the list must still hold for plain HTTP, so we see to it.
        if self._onward.keys() & {"http", "all"} and any(map(self._is_covered_by, entries)):
            proxies["http_proxy"] = self._url
        return environment.with_earlier(
            {
                **proxies,
                **{name.upper(): value for name, value in proxies.items()},
                "NODE_USE_ENV_PROXY": "1",
                **roots.trusting(self._certificate, environment.earlier, program),
            }
        )

    def _is_covered_by(self, exception: str) -> bool:
        name = exception.removeprefix("*.").removesuffix(":443")
        return any(proxy_bypass_environment(host, {"no": name}) for host in self._hosts)


def users_proxies() -> dict[str, str]:
    """By scheme, as they were before any drill. The system's own settings count too."""
    found = getproxies()
    for scheme in _SCHEMES:
        name = f"{scheme}_proxy"
        if environment.has_changed(name):
            found[scheme] = environment.earlier(name) or environment.earlier(name.upper())
    return {scheme: found[scheme] for scheme in _SCHEMES if found.get(scheme)}


def ways_round_us(hosts: Sequence[str]) -> dict[str, str | None]:
    """For a recorder: by host, the user's own proxy to it, if any."""
    ways = {host: proxy_for(urlsplit(f"https://{host}"), users_proxies()) for host in hosts}
    return {host: proxy.geturl() if proxy else None for host, proxy in ways.items()}


@cache
def _authority(*hosts: str) -> tuple[bytes, ssl.SSLContext]:
    from tooldrill.mockserver.http.authority import issue

    return issue(hosts)
