"""A cassette as data."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from tooldrill.mockserver import dialects
from tooldrill.mockserver.model import Incoming

FORMAT = 1
JOURNAL = ".journal"
END = b"# end of exchange\n"  # in a journal, whatever follows the last of these is torn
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

    def _part(self, index: int) -> str:
        found = _URI.match(self.uri)  # not urlsplit: scrubbed URIs are often not URIs at all
        return found and found[index] or ""

    @property
    def host(self) -> str:
        return self._part(1)

    @property
    def incoming(self) -> Incoming:
        path, query = unquote(self._part(2)), self._part(3)
        return Incoming(self.method, path, self.request, query, self.request_headers)

    @property
    def asks_model(self) -> bool:
        return dialects.claiming(self.incoming) is not None


@dataclass(slots=True)
class Cassette:
    name: str
    interactions: list[Interaction]
    prompt: str | None = None  # what the app was handed, where that was recorded
