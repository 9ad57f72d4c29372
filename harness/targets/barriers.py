"""Where an app under a drill must not connect, and what to tell its user."""

from __future__ import annotations

from tooldrill.harness.settings import Settings
from tooldrill.mockserver.dialects import DEFAULT, PROVIDERS, Provider

from . import environment
from .environment import Address, address_of

_BUILT_EARLY = "In pytest, build the client inside the test, or set tooldrill_env = session."


class Barriers:
    """Made before the drill's variables are set. The guard and the proxy both go by it."""

    def __init__(self, settings: Settings) -> None:
        self._treatments = environment.treatments(settings, recording=False)
        given = map(environment.users, settings.base_url_variables)
        self._earlier: dict[Address, Provider] = dict.fromkeys(
            map(address_of, given), DEFAULT.provider
        )
        allowed = [address_of("")]
        for provider, how in self._treatments.items():
            addresses = map(address_of, provider.earlier_urls(environment.users))
            if how in ("left", "own_mock"):
                allowed += addresses
            else:
                self._earlier.update(dict.fromkeys(addresses, provider))
        for address in allowed:
            self._earlier.pop(address, None)

    def reason(self, host: str, port: int, *, recording: bool = False) -> str | None:
        """Why that address is barred, and what to do about it."""
        provider = self._earlier.get((host, port))
        if provider is None and port in (80, 443):
            owners = (p for p, how in self._treatments.items() if how != "left" and p.owns(host))
            provider = next(owners, None)
        if provider is None or (recording and provider not in PROVIDERS):
            return None
        name = provider.name
        real = provider.owns(host)
        words = [f"It is the real API of {name}." if real else "It is the earlier base URL."]
        if self._treatments[provider] == "served":
            words.append(_BUILT_EARLY)
        if port == 443:
            words.append(f"If the URL is fixed, give --intercept {host} (setting `intercept`).")
        if provider is not DEFAULT.provider:
            words.append(f"To allow it, give --leave-provider {name} (setting `leave_providers`).")
        return " ".join(words)
