"""The sessions of one server, and which of them a request is for."""

from __future__ import annotations

from collections.abc import Mapping

from tooldrill.mockserver.session import Session

HEADER = "x-tooldrill-session"
PREFIX = "/sessions/"


class Sessions:
    def __init__(self) -> None:
        self.default: Session | None = None
        self.by_port: dict[int, Session] = {}
        self.by_id: dict[str, Session] = {}  # named in the path, as /sessions/ID/v1, or in HEADER

    def find(self, port: int, path: str, headers: Mapping[str, str]) -> tuple[Session | None, str]:
        """A request's session, and its path without the part that names one."""
        if path.startswith(PREFIX):
            name, slash, rest = path.removeprefix(PREFIX).partition("/")
            return self.by_id.get(name), slash + rest
        if HEADER in headers:
            return self.by_id.get(headers[HEADER]), path
        return self.by_port.get(port, self.default), path
