"""Decides where an app under a drill must not connect, and what to tell its user."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

from tooldrill.harness.settings import Settings
from tooldrill.mockserver import facts
from tooldrill.mockserver.dialects import DEFAULT, Provider, known

from . import env_files, environment, preloading
from .environment import Address
from .preload.addresses import address_of, normal

NO_OVERRIDE = "Load `.env` without `override`, so that variables that are already set win."
PASSED_BY = (
    "A client that ignores HTTPS_PROXY does not reach our proxy. aiohttp ignores it without "
    "`trust_env=True`, and so does `fetch` before Node 22.21."
)
_BUILT_EARLY = "In pytest, build the client inside the test, or set tooldrill_env = session."
_OWN_SETTING = (
    "If the app has this URL in a setting of its own, name that variable with --base-url-variable, "
    "or pass it {base_url} in the command."
)


class Blocklist:
    """Lists the addresses that the guards and the proxy refuse.

    Make it before the drill's variables are set.
    """

    def __init__(
        self, settings: Settings, arguments: Sequence[str] = (), *, recording: bool = False
    ) -> None:
        """`arguments` are those of the app's command. With none, the app is in this process."""
        self._settings, self._in_process = settings, not arguments
        self._recording = recording
        self._treatments = environment.treatments(settings, recording=recording)
        self._guarded = [provider for provider, how in self._treatments.items() if how != "left"]
        # By name, the provider whose URL each variable holds.
        self.variables = {name: p for p in self._guarded for name in p.all_url_variables}
        self.variables.update(dict.fromkeys(settings.base_url_variables, DEFAULT.provider))
        self.allowed: set[Address] = set()  # a left provider's, even if another one shares it
        self._blocked: dict[Address, tuple[Provider, str]] = {}  # with what it is, in a sentence
        self._read_urls([*env_files.entries(arguments), *env_files.other_entries(arguments)])

    def _read_urls(self, entries: Sequence[env_files.Entry]) -> None:
        for provider, how in self._treatments.items():
            if how == "left":
                urls = [e.value for e in entries if e.name in provider.all_url_variables]
                urls += filter(None, map(environment.users, provider.all_url_variables))
                self.allowed.update(map(address_of, urls))
        for entry in entries:
            if entry.name in self.variables:
                file = os.path.relpath(entry.file)
                cause = f"{file} sets {entry.name} to that URL. {NO_OVERRIDE}"
                self._blocked[address_of(entry.value)] = self.variables[entry.name], cause
        for name, provider in self.variables.items():
            if url := environment.users(name):
                cause = f"It is the earlier base URL, from {name}."
                self._blocked.setdefault(address_of(url), (provider, cause))
        for address in [*self.allowed, *(a for a in self._blocked if not a[0])]:
            self._blocked.pop(address, None)

    @property
    def addresses(self) -> list[Address]:
        return list(self._blocked)

    @property
    def hosts(self) -> list[str]:
        """The patterns of the real APIs' hosts."""
        return [pattern for provider in self._guarded for pattern in provider.all_hosts]

    def rules(self, ours: Iterable[Address]) -> dict[str, Any]:
        """Return the same decisions as data, for a guard in another process."""
        return {
            "ours": list(ours),
            "allowed": list(self.allowed),
            "barred": self.addresses,
            "hosts": self.hosts,
            "intercepted": self._settings.intercept,
            "variables": list(self.variables),
            "may_start_with_own_server": self._in_process,  # a test may give its child a mock
            "proxy_variables": {},
            # A child with none of our variables has the real URL, which a recording may reach.
            "loaders": {} if self._recording else preloading.LOADERS,
        }

    def reason(self, host: str, port: int, variable: str = "") -> str | None:
        """Say why an address is blocked and what to do, or return None if it is not.

        `variable` is one that the app has set to that address.
        """
        address = host, port = normal(host, port)
        if port == 443 and host in self._settings.intercept:
            return PASSED_BY
        if address in self.allowed:
            return None
        provider, cause = self._blocked.get(address, (None, ""))
        if owner := next((p for p in self._guarded if p.owns(host)), None):
            provider, cause = owner, f"It is the real API of {owner.name}."
        elif variable in self.variables and NO_OVERRIDE not in cause:
            provider = self.variables[variable]
            cause = f"{variable} was set to that during the drill, as by a `.env` file."
            cause += f" {NO_OVERRIDE}"
        if provider is None:
            return None
        return " ".join([cause, *self._advice(provider, address, explained=NO_OVERRIDE in cause)])

    def _advice(self, provider: Provider, address: Address, *, explained: bool) -> Iterable[str]:
        name, (host, port) = provider.name, address
        served = self._treatments[provider] == "served"
        if not served and known.can_be_served(provider):
            yield f"To drill it, give --provider {name} (setting `provider`)."
        elif served and self._in_process and not explained:
            yield _BUILT_EARLY
        if port == 443:
            yield f"If the URL is fixed, give --intercept {host} (setting `intercept`)."
        elif not (explained or self._in_process):
            yield _OWN_SETTING
        if provider is not DEFAULT.provider:
            yield f"To allow it, give --leave-provider {name} (setting `leave_providers`)."


def stopped(host: str, port: int, reason: str | None) -> facts.WrongUrl:
    message = f"A client tried to reach {host}:{port}, and was stopped. {reason or ''}"
    return facts.WrongUrl(message.strip())
