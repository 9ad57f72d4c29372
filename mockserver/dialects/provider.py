"""A provider: where its real API is, and where its clients look for a URL and a key."""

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
    key_headers: Mapping[str, tuple[str, str]]  # by variable: its header, and the key's prefix
    kept_headers: tuple[str, ...] = ()  # those of its own that a cassette keeps
    key_fields: tuple[str, ...] = ()  # of a URL's query, where its clients may put the key instead
    hosts: tuple[str, ...] = ()  # of the real API, beside that of `url`. They may be globs
    unset: tuple[str, ...] = ()  # variables that would send its clients past us
    # SDKs prefer these to the usual ones, so a drill replaces only those that the user has set.
    other_keys: tuple[str, ...] = ()
    other_urls: tuple[str, ...] = ()  # they get our URL without its `/v1`

    @property
    def all_hosts(self) -> tuple[str, ...]:
        return urlsplit(self.url).hostname or "", *self.hosts

    @property
    def all_url_variables(self) -> tuple[str, ...]:
        return *self.url_variables, *self.other_urls

    def owns(self, host: str) -> bool:
        """Say whether its real API is at this host."""
        host = host.lower().removesuffix(".")
        return any(fnmatchcase(host, pattern) for pattern in self.all_hosts)

    def variables(
        self, base_url: str, key: str, earlier: Earlier, *, recording: bool
    ) -> dict[str, str]:
        """Return the variables that point its clients at us. `base_url` ends in `/v1`."""
        keys = {name: (recording and earlier(name)) or key for name in self.key_headers}
        return {**keys, **dict.fromkeys(self.url_variables, base_url)}

    def refresh_clients(self, old: Mapping[str, str | None], new: Mapping[str, str | None]) -> None:
        """Pass a change of variables on to an SDK that read them when it was imported."""

    def upstream(self, path: str, given: str | None, earlier: Earlier) -> str:
        """Return the base URL that a request for this path is recorded from."""
        return given or next(filter(None, map(earlier, self.url_variables)), self.url)

    def credentials(self, earlier: Earlier) -> dict[str, str]:
        """Return the user's real credentials, by the header that carries each."""
        return {
            header: scheme + earlier(name)
            for name, (header, scheme) in self.key_headers.items()
            if earlier(name)
        }

    def breaks_off(self, stream: bytes) -> bool:
        """Say whether a stream of any endpoint shows that more was to come."""
        return False

    def answer(self, incoming: Incoming) -> Wire | None:
        """Answer for an endpoint that needs no script, such as the list of models."""
        return None
