"""Pointing another process at a session, and saying why its requests may have gone elsewhere."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tooldrill.harness.settings import Settings
from tooldrill.mockserver import facts
from tooldrill.mockserver.dialects import PROVIDERS
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.http.server import Server

from . import env_files, environment
from .barriers import Barriers

if TYPE_CHECKING:
    from tooldrill.mockserver.http.proxy import Visit


class Pointing:
    """All that a command needs to reach `base_url`. Close it when the command has ended."""

    def __init__(
        self,
        server: Server,
        base_url: str,
        arguments: Sequence[str],
        settings: Settings,
        *,
        recording: bool,
    ) -> None:
        self._arguments, self._settings, self._recording = arguments, settings, recording
        self._visits: list[Visit] = []
        self._interception = None
        self.variables = environment.variables(
            base_url, environment.dummy_key(), settings, recording=recording, arguments=arguments
        )
        # Its streams are our pipes, on which Python may else use a code page that lacks our text.
        self.variables["PYTHONIOENCODING"] = "utf-8:surrogateescape"
        if settings.intercept:
            from .intercept import Interception

            barred = Barriers(settings).reason
            self._interception = Interception(
                settings.intercept,
                server,
                base_url,
                lambda host, port: None if recording else barred(host, port),
                self._visits.append,
            )
            self.variables.update(self._interception.variables(arguments[0]))

    def facts(self) -> list[tuple[Fact, None]]:
        """What has been seen since this was last called."""
        visits = self._visits[:]
        del self._visits[: len(visits)]
        found = explanations(self._settings, visits, self._arguments, recording=self._recording)
        return [(fact, None) for fact in found]

    def close(self) -> None:
        if self._interception:
            self._interception.close()


def stopped(host: str, port: int, reason: str) -> facts.WrongUrl:
    return facts.WrongUrl(f"A client tried to reach {host}:{port}, and was stopped. {reason}")


def explanations(
    settings: Settings, visits: Sequence[Visit], arguments: Sequence[str], *, recording: bool
) -> Iterator[Fact]:
    for visit in dict.fromkeys(visits):
        if visit.result == "refused":
            yield stopped(visit.host, visit.port, visit.reason)
    for host in settings.intercept:
        results = {visit.result for visit in visits if visit.host == host}
        if results == {"distrusted"}:
            yield facts.Detour(
                f"A client asked our proxy for {host}, and did not trust our certificate. Let it "
                "take its roots from SSL_CERT_FILE, REQUESTS_CA_BUNDLE or NODE_EXTRA_CA_CERTS."
            )
        elif not results:
            yield facts.Detour(f"Nothing asked our proxy for {host}. {PASSED_BY}")
    entries = list(env_files.entries(arguments))
    names = environment.url_variables(settings, recording=recording) if entries else []
    for entry in entries:
        if entry.name in names:
            host, port = environment.address_of(entry.value)
            yield facts.Detour(
                f"{os.path.relpath(entry.file)} sets {entry.name} to a URL at {host}:{port}. "
                "If the app lets that file override its environment, its requests went there. "
                f"{NO_OVERRIDE}"
            )
    for provider, how in environment.treatments(settings, recording=recording).items():
        if how == "own_mock" and provider in PROVIDERS:
            yield facts.Detour(
                f"The URL of {provider.name} already points at loopback, so it was left alone. To "
                f"drill that provider, give --provider {provider.name} (setting `provider`)."
            )


NO_OVERRIDE = "Load `.env` without `override`, so that variables that are already set win."
PASSED_BY = (
    "A client that ignores HTTPS_PROXY passes us by: aiohttp does without `trust_env=True`, and so "
    "does `fetch` before Node 22.21."
)
