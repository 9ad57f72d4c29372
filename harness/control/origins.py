"""Keeping web pages away from the control API. It has no password, so any page could use it."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Mapping

from tooldrill.harness.targets.environment import address_of, is_loopback

_PRIVATE_SUFFIXES = (".local", ".internal")  # no public name server answers for these


class Origins:
    def __init__(self, listening_on: str, also_allowed: Iterable[str] = ()) -> None:
        names = (listening_on, "host.docker.internal", *also_allowed)
        self._names = {name.lower() for name in names}
        self._on_a_network = listening_on in ("0.0.0.0", "::") or not is_loopback(listening_on)

    def objection(self, headers: Mapping[str, str]) -> str | None:
        """Why a request with these headers is refused."""
        # We serve no page, so a request that names an origin comes from another's.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            return (
                "a web page cannot use the control API. Call it from the test's own process, and "
                "not through a simulated browser's `fetch`."
            )
        # A page whose own name now resolves to us is no other origin in its browser's eyes.
        host = address_of(f"http://{headers.get('host', 'localhost')}")[0].removesuffix(".")
        if not self._is_ours(host):
            return f"the control API is not served as {host!r}. Give `serve` --allow-host {host}."
        return None

    def _is_ours(self, host: str) -> bool:
        if host in self._names or is_loopback(host) or _is_an_address(host):
            return True
        private = "." not in host or host.endswith(_PRIVATE_SUFFIXES)
        return bool(host) and private and self._on_a_network


def _is_an_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
