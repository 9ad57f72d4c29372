"""Keeping web pages away from a server. It has no password, so any page could use it."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import urlsplit

_PRIVATE_SUFFIXES = (".local", ".internal")  # no public name server answers for these


class Origins:
    def __init__(self, listening_on: str, also_allowed: Iterable[str] = ()) -> None:
        self._pages = {name.lower() for name in also_allowed}
        self._names = {listening_on.lower(), "host.docker.internal", *self._pages}
        self._on_a_network = listening_on in ("0.0.0.0", "::") or not is_loopback(listening_on)

    def answer_for(self, hosts: Iterable[str]) -> None:
        """Accept requests for these hosts too, which our proxy leads here."""
        self._names.update(hosts)

    def objection(self, headers: Mapping[str, str]) -> str | None:
        """Say why the control API refuses a request with these headers, if it does."""
        # We serve no page, so a request that names an origin comes from another's.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            return (
                "a web page cannot use the control API. Call it from the test's own process, and "
                "not through a simulated browser's `fetch`."
            )
        host = _requested_host(headers)
        if not (self._is_ours(host) or (self._on_a_network and _is_private(host))):
            return f"the control API is not served as {host!r}. Give `serve` --allow-host {host}."
        return None

    def objection_to_model(self, headers: Mapping[str, str]) -> str | None:
        """Say why the model's routes refuse a request. They accept the user's own pages."""
        if "origin" in headers:
            if not self._is_users_page(origin := headers["origin"]):
                return (
                    f"a page from {origin} cannot use this server. If it is your own app, open it "
                    f"at localhost, or give `serve` --allow-host {_host_in(origin) or 'NAME'}."
                )
        elif headers.get("sec-fetch-site") == "cross-site":  # as for an image, which has no origin
            return "a page from another site cannot use this server."
        host = _requested_host(headers)
        if not (self._is_ours(host) or self._on_a_network or _is_private(host)):
            return (
                f"this server does not answer as {host!r}. Reach it as localhost or "
                f"host.docker.internal, or give `serve` --allow-host {host}."
            )
        return None

    def _is_ours(self, host: str) -> bool:
        return host in self._names or is_loopback(host) or _is_an_address(host)

    def _is_users_page(self, origin: str) -> bool:
        scheme, separator, _ = origin.lower().partition("://")
        if separator and scheme not in ("http", "https"):  # a desktop app, which no site can be
            return True
        return is_loopback(host := _host_in(origin)) or host in self._pages


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _requested_host(headers: Mapping[str, str]) -> str:
    """Return the host that the client asked for.

    After DNS rebinding, a page's requests to us are not cross-origin, so only this gives it away.
    """
    return _host_in(f"http://{headers.get('host', 'localhost')}")


@lru_cache(maxsize=256)
def _host_in(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _is_private(host: str) -> bool:
    return bool(host) and ("." not in host or host.endswith(_PRIVATE_SUFFIXES))


def _is_an_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
