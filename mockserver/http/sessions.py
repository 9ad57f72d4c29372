"""The sessions of one server, and which of them a request is for."""

from __future__ import annotations

from collections.abc import Mapping

from tooldrill.mockserver.session import Session

HEADER = "x-tooldrill-session"
PREFIX = "/sessions/"
_IDLE = (
    "no scenario or cassette is playing. Call drill.play() or drill.cassette() before the app "
    "runs, and wait for the app to finish before the test ends."
)


def no_such_session(name: str) -> str:
    return f"there is no session {name!r}. It may have been deleted, or been idle for too long."


class Sessions:
    def __init__(self, idle: str = _IDLE) -> None:
        """`idle` is what a request is told while there is no default session."""
        self._idle = idle
        self.default: Session | None = None
        self.by_port: dict[int, Session] = {}
        self.by_id: dict[str, Session] = {}  # named in the path, as /sessions/ID/v1, or in HEADER

    def find(self, port: int, path: str, headers: Mapping[str, str]) -> tuple[Session | str, str]:
        """Return a request's session, or why it has none, and its path without the session's id."""
        if path.startswith(PREFIX):
            name, slash, rest = path.removeprefix(PREFIX).partition("/")
            return self._named(name), slash + rest
        if HEADER in headers:
            return self._named(headers[HEADER]), path
        return self.by_port.get(port, self.default) or self._idle, path

    def _named(self, name: str) -> Session | str:
        return self.by_id.get(name) or no_such_session(name)
