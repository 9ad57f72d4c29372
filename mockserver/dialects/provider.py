"""Whose API a dialect is: where its clients look for a URL and a key."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from tooldrill.mockserver.model import Incoming, Wire

Earlier = Callable[[str], str]  # gives a variable as it was before any drill


@dataclass(frozen=True, eq=False)
class Provider:
    name: str
    url: str  # of the real API
    url_variables: tuple[str, ...]
    key_headers: Mapping[
        str, tuple[str, str]
    ]  # by variable: its header, and what precedes it there
    kept_headers: tuple[str, ...] = ()  # those of its own that a cassette keeps
    key_fields: tuple[str, ...] = ()  # of a URL's query, where its clients may put the key instead
    hosts: tuple[str, ...] = ()  # of the real API, beside that of `url`. They may be globs
    unset: tuple[str, ...] = ()  # variables that would send its clients past us

    def owns(self, host: str) -> bool:
        """Whether its real API is at this host."""
        host = host.lower().removesuffix(".")
        return host == urlsplit(self.url).hostname or any(fnmatchcase(host, h) for h in self.hosts)

    def variables(
        self, base_url: str, key: str, earlier: Earlier, *, recording: bool
    ) -> dict[str, str]:
        """Those that point its clients at us. `base_url` ends in `/v1`."""
        keys = {name: (recording and earlier(name)) or key for name in self.key_headers}
        return {**keys, **dict.fromkeys(self.url_variables, base_url)}

    def refresh_clients(self, old: Mapping[str, str | None], new: Mapping[str, str | None]) -> None:
        """Pass a change of variables on to an SDK that read them when it was imported."""

    def earlier_urls(self, earlier: Earlier) -> list[str]:
        """Where a client that was built before the drill would go."""
        first, *others = [*map(earlier, self.url_variables)] or [""]
        return [first or self.url, *filter(None, others)]

    def upstream(self, path: str, given: str | None, earlier: Earlier) -> str:
        """The base URL that a request for this path is recorded from."""
        return given or next(filter(None, map(earlier, self.url_variables)), self.url)

    def credentials(self, earlier: Earlier) -> dict[str, str]:
        """The user's real ones, by the header that carries them."""
        return {
            header: scheme + earlier(name)
            for name, (header, scheme) in self.key_headers.items()
            if earlier(name)
        }

    def breaks_off(self, stream: bytes) -> bool:
        """Whether a stream of any endpoint shows that more was to come."""
        return False

    def answer(self, incoming: Incoming) -> Wire | None:
        """The reply of an endpoint that needs no script, such as the list of models."""
        return None
