"""Our proxy, and the variables that lead an app to it.

It answers for the hosts that an app has in its code, and refuses those of real APIs.
"""

from __future__ import annotations

import ssl
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass_environment  # type: ignore[attr-defined]

from tooldrill.mockserver.http.origins import is_loopback
from tooldrill.mockserver.http.proxy import Proxy, Visit, proxy_for
from tooldrill.mockserver.http.server import Server

from . import env_files, environment, roots
from .blocklist import Blocklist
from .preload.addresses import address_of

_SCHEMES = ("https", "http", "all", "no")
_NAMES = {f"{scheme}_proxy" for scheme in _SCHEMES}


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
        self._certificate, context = _authority(*hosts) if hosts else (b"", None)
        proxy = Proxy(hosts, context, address_of(base_url), self._onward, barred, note)
        self._url, self.close = proxy.open(server)
        self.address = address_of(self._url)

    def variables(
        self, program: str = "", blocklist: Blocklist | None = None
    ) -> environment.Changes:
        """Return the variables that send an app's requests through this proxy.

        All that `blocklist` holds comes here too, even if the user's NO_PROXY names it.
        """
        wanted, loopback = [*self._hosts], [*environment.LOOPBACK, "::1"]
        if blocklist:
            wanted += [pattern.replace("*", "any") for pattern in blocklist.hosts]
            wanted += [host for host, _ in blocklist.addresses]
        entries = [entry.strip() for entry in self._onward.get("no", "").split(",")]
        kept = [entry for entry in entries if entry and not _covers(entry, wanted)]
        if any(map(is_loopback, wanted)):  # most clients take no exception for one port alone
            kept = [entry for entry in kept if not _covers(entry, loopback)]
        else:
            kept += environment.LOOPBACK
        proxies = {"https_proxy": self._url, "no_proxy": ",".join(dict.fromkeys(kept))}
        # An exception that we took off the list must still hold for plain HTTP, so we see to it.
        has_own = self._onward.keys() & {"http", "all"}
        if blocklist or (has_own and any(_covers(entry, wanted) for entry in entries)):
            proxies["http_proxy"] = self._url
        found = {**proxies, **{name.upper(): value for name, value in proxies.items()}}
        if self._hosts:
            found["NODE_USE_ENV_PROXY"] = "1"
            found.update(roots.trusting(self._certificate, environment.earlier, program))
        return environment.with_earlier({**found})


def proxy_pairs(
    ours: Mapping[str, str | None], users: Mapping[str, str | None]
) -> dict[str, list[str | None]]:
    """Pair our value of each proxy variable with the user's, which a guarded process gets back."""
    return {name: [ours[name], users.get(name)] for name in ours if name.lower() in _NAMES}


def can_stand_in_front(arguments: Sequence[str]) -> bool:
    """Say whether other hosts would be reached through our proxy as they are without it."""
    proxies = [url for scheme, url in users_proxies().items() if scheme != "no"]
    if any(url.lower().startswith("socks") for url in proxies):
        return False
    # The app may load its proxy from a `.env` file, and our variables would keep it from that.
    named = (entry.name.lower() for entry in env_files.entries(arguments))
    return bool(proxies) or not any(name in _NAMES - {"no_proxy"} for name in named)


def _covers(exception: str, hosts: Iterable[str]) -> bool:
    """Say whether this entry of NO_PROXY names one of the hosts."""
    name = exception.removeprefix("*.")
    name = name.partition(":")[0] if name.count(":") == 1 else name
    return any(proxy_bypass_environment(host, {"no": name}) for host in hosts)


def users_proxies() -> dict[str, str]:
    """Return the user's proxies from before any drill, by scheme. System settings count too."""
    found = getproxies()
    for scheme in _SCHEMES:
        name = f"{scheme}_proxy"
        if environment.has_changed(name):
            found[scheme] = environment.earlier(name) or environment.earlier(name.upper())
    return {scheme: found[scheme] for scheme in _SCHEMES if found.get(scheme)}


def ways_round_us(hosts: Sequence[str]) -> dict[str, str | None]:
    """Return the user's own proxy for each host, if any. A recorder uses it in place of ours."""
    ways = {host: proxy_for(urlsplit(f"https://{host}"), users_proxies()) for host in hosts}
    return {host: proxy.geturl() if proxy else None for host, proxy in ways.items()}


@cache
def _authority(*hosts: str) -> tuple[bytes, ssl.SSLContext]:
    from tooldrill.mockserver.http.authority import issue

    return issue(hosts)
