"""The runs that tests post to the control API, each with a session of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tooldrill import _clock
from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.run import LiveRun
from tooldrill.harness.settings import Settings
from tooldrill.mockserver import scenario
from tooldrill.mockserver.http.sessions import Sessions
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support import ids

IDLE_SECONDS = 600
MOST_AT_ONCE = 10_000


@dataclass(slots=True)
class _Posted:
    live: LiveRun
    active_at: float
    count: int = 0  # of its requests, at that time


class PostedRuns:
    """The open sessions. Use it only on the server's thread. An unknown id raises KeyError."""

    def __init__(self, sessions: Sessions, settings: Settings) -> None:
        self._sessions, self.settings = sessions, settings
        self._runs: dict[str, _Posted] = {}

    def __len__(self) -> int:
        return len(self._runs)

    def __contains__(self, name: str) -> bool:
        return name in self._runs

    def begin(self, data: Any) -> str:
        """Open a session and return its id. Raise UsageError for a bad scenario."""
        name = ids.hexadecimal(24)
        live = LiveRun("session", Player([scenario.build(data)]), self.settings)
        live.name = f"session {name}"
        live.session.ignores_probes = True
        self._runs[name], self._sessions.by_id[name] = _Posted(live, _clock.now()), live.session
        return name

    def bodies(self, name: str) -> list[bytes]:
        posted = self._runs[name]
        posted.active_at = _clock.now()
        return [exchange.raw for exchange in posted.live.session.exchanges]

    def end(self, name: str) -> Run:
        # How the app ended is for the test to see, and not for us.
        return self._free(name).verdict(Observation(Outcome("unknown")))

    def free_idle(self) -> None:
        now = _clock.now()
        for name, posted in list(self._runs.items()):
            session = posted.live.session
            if session.busy or session.count != posted.count:
                posted.active_at, posted.count = now, session.count
            elif now - posted.active_at > IDLE_SECONDS:
                self._free(name)

    def _free(self, name: str) -> LiveRun:
        del self._sessions.by_id[name]
        return self._runs.pop(name).live
