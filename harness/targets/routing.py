"""Points another process at a session, guards it, and says where its requests have gone."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tooldrill.harness.settings import Settings
from tooldrill.mockserver import facts
from tooldrill.mockserver.dialects import known
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.http.server import Server

from . import env_files, environment, preloading
from .blocklist import NO_OVERRIDE, PASSED_BY, Blocklist, stopped
from .preload.addresses import address_of

if TYPE_CHECKING:
    from tooldrill.mockserver.http.proxy import Visit

_OUTPUT_CHARS = 8000  # an app that lacks a key says so last


class Routing:
    """Lets a command reach `base_url` and no real API. Close it after the command has ended."""

    def __init__(
        self,
        server: Server,
        base_url: str,
        arguments: Sequence[str],
        settings: Settings,
        *,
        recording: bool,
    ) -> None:
        from .intercept import Interception, can_stand_in_front, proxy_pairs

        self._arguments, self._settings, self._recording = arguments, settings, recording
        self._visits: list[Visit] = []
        self._blocklist = blocklist = Blocklist(settings, arguments, recording=recording)
        self._log = preloading.Log()
        self.variables = environment.variables(
            base_url, environment.dummy_key(), settings, recording=recording, arguments=arguments
        )
        # Its streams are our pipes, on which Python may else use a code page that lacks our text.
        self.variables["PYTHONIOENCODING"] = "utf-8:surrogateescape"
        rules = blocklist.rules([address_of(base_url)])
        self._proxy = None
        if settings.intercept or can_stand_in_front(arguments):
            self._proxy = Interception(
                settings.intercept, server, base_url, blocklist.reason, self._visits.append
            )
            proxied = self._proxy.variables(arguments[0], blocklist)
            rules["ours"].append(self._proxy.address)
            if not settings.intercept:  # then a process that has the guard inside needs no proxy
                rules["proxy_variables"] = proxy_pairs(proxied, {**os.environ, **self.variables})
            self.variables.update(proxied)
        self.variables.update(self._log.variable(rules))

    def facts(self) -> list[tuple[Fact, None]]:
        """Return what has been seen since this was last called."""
        visits = self._visits[:]
        del self._visits[: len(visits)]
        found = [
            *stopped_inside(self._log, self._blocklist),
            *explanations(self._settings, visits, self._arguments, recording=self._recording),
        ]
        return [(fact, None) for fact in found]

    def missing_keys(self, output: str) -> list[Fact]:
        return list(missing_keys(self._settings, output, recording=self._recording))

    def close(self) -> None:
        self._log.close()
        if self._proxy:
            self._proxy.close()


def stopped_inside(log: preloading.Log, blocklist: Blocklist) -> Iterator[Fact]:
    """Yield the connections that the guard has stopped in the app's Python and Node processes."""
    for host, port, variable in log.take():
        yield stopped(host, port, blocklist.reason(host, port, variable))


def missing_keys(settings: Settings, output: str, *, recording: bool) -> Iterator[Fact]:
    """Yield advice for each provider whose key we withhold, if the app's output asks for it."""
    if not output:
        return
    for provider, how in environment.treatments(settings, recording=recording).items():
        names = "|".join([*provider.key_headers, *provider.other_keys])
        # LiteLLM and others name the provider, and not its variable.
        pattern = rf"\b({names})\b|\b{provider.name}(?=.{{0,80}}api[ _-]?key)"
        if how != "withheld" or not re.search(pattern, output[-_OUTPUT_CHARS:], re.IGNORECASE):
            continue
        cause = f"The app seems to need a key for {provider.name}, which a drill withholds."
        if known.can_be_served(provider):
            advice = f"give --provider {provider.name} (setting `provider`)"
        else:
            advice = "set its key to any text, and give --intercept with its host"
        yield facts.Detour(f"{cause} To drill that provider, {advice}.")


def explanations(
    settings: Settings, visits: Sequence[Visit], arguments: Sequence[str], *, recording: bool
) -> Iterator[Fact]:
    """Yield what our proxy has refused, and the ways by which requests may have gone elsewhere."""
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
            host, port = address_of(entry.value)
            yield facts.Detour(
                f"{os.path.relpath(entry.file)} sets {entry.name} to a URL at {host}:{port}. "
                "If the app lets that file override its environment, its requests went there. "
                f"{NO_OVERRIDE}"
            )
