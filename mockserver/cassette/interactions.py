"""A cassette as data."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects import known, unserved
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import ApiError, Incoming, Reply, Request
from tooldrill.mockserver.support import values

FORMAT = 1
JOURNAL = ".journal"
END = b"# end of exchange\n"  # in a journal, whatever follows the last such line is torn
_URI = re.compile(r"(?:\w+://([^/?]*))?([^?]*)\??(.*)", re.DOTALL)


@dataclass(slots=True, eq=False)
class Interaction:
    """One recorded exchange, with its bodies decoded."""

    method: str
    uri: str
    request: bytes
    status: int
    response: bytes
    request_headers: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    asked: str = ""  # the app's own path and query, where `uri` has more of the upstream's in it
    checkout: str = ""  # the project's folder when this was recorded, if a body holds that path

    @property
    def host(self) -> str:
        return _parts(self.uri)[0]

    @property
    def incoming(self) -> Incoming:
        _, path, query = _parts(self.asked or self.uri)
        return Incoming(self.method, unquote(path), self.request, query, self.request_headers)

    @property
    def asks_model(self) -> bool:
        return dialects.claiming(self.incoming) is not None

    def read(self) -> tuple[Request | None, Reply | ApiError | None]:
        """Parse the request and the reply, where they are a model's and can be read."""
        incoming, memory = self.incoming, Memory(partial=True)
        if not (dialect := dialects.claiming(incoming)) or not (
            body := values.loaded(self.request)
        ):
            return None, None
        request = dialect.parse(incoming, body, memory)
        return request, dialects.read(request, self.status, self.response, memory)


def _parts(uri: str) -> tuple[str, str, str]:
    found = _URI.match(uri)  # not urlsplit: scrubbed URIs are often not URIs at all
    assert found is not None
    return found[1] or "", found[2], found[3]


@dataclass(slots=True)
class Cassette:
    name: str
    interactions: list[Interaction]
    prompt: str | None = None  # what the app was handed, where that was recorded
    upstreams: dict[str, str] = field(default_factory=dict)  # by provider, where we recorded it
    patterns: int = 0  # how many of the user's own it was redacted with

    def other_providers(self) -> list[str]:
        """Name the providers that it holds requests to, apart from the default one."""
        claiming = filter(None, (dialects.claiming(each.incoming) for each in self.interactions))
        found = dict.fromkeys(dialect.provider for dialect in claiming)
        found.pop(dialects.DEFAULT.provider, None)
        copies = [p for p in known.named(self.upstreams) if p not in dialects.PROVIDERS]
        return [provider.name for provider in (*found, *copies)]

    def unserved_apis(self) -> list[str]:
        """Name the model APIs that it holds requests to, and that we cannot read."""
        found = (unserved.api_of(each.incoming) for each in self.interactions)
        return list(dict.fromkeys(api.title for api in found if api))

    def own_interactions(self) -> list[Interaction]:
        """Leave out the traffic to other services, which other recorders also catch."""
        hosts = {each.host for each in self.interactions if each.asks_model}
        if not hosts:
            return self.interactions
        hosts.update(_parts(url)[0].rpartition("@")[2] for url in self.upstreams.values())
        return [each for each in self.interactions if each.host in hosts]
