"""One run of an app against one source, from its first request to the verdict."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tooldrill import _clock
from tooldrill.mockserver import redact
from tooldrill.mockserver.cassette import Cassette, Replayer
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.player import Player
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.transcript import Exchange, Note, Relay

from . import checks, environment
from .evidence import Evidence, Outcome, ToolRun
from .findings import Finding, Run
from .settings import Settings, check_allow

if TYPE_CHECKING:
    from tooldrill.mockserver.cassette.recorder import Recorder

_DRAIN_SECONDS = 10  # for a recorded stream that the app stopped reading
_SECRETS = 100


class Trial:
    def __init__(
        self,
        name: str,
        source: Player | Relay,
        settings: Settings,
        command: Sequence[str] = (),
        *,
        endless: bool = False,
    ) -> None:
        """An `endless` trial serves any number of apps, for as long as they ask."""
        self.name, self.source, self.settings, self.command = name, source, settings, command
        self.recorder: Recorder | None = None
        self.allow: list[str] = []
        self._secrets: dict[str, None] = {}
        self._ok = False
        self._began = _clock.now()
        limit = settings.max_requests
        if isinstance(source, Player):
            for scenario in source.scenarios:
                check_allow(scenario.allow, scenario.name)
                self.allow += scenario.allow
                if (length := _length(scenario)) >= limit:
                    limit = length + 10
        self.session = Session(
            source, max_requests=None if endless else limit, rules_off=settings.rules_off
        )
        self.session.on_request = self.see

    @classmethod
    def replaying(
        cls,
        name: str,
        cassettes: Sequence[Cassette],
        settings: Settings,
        command: Sequence[str] = (),
        *,
        rerecord: str = "",
        endless: bool = False,
    ) -> Trial:
        source = Replayer(
            cassettes, ignore=settings.ignore, patterns=settings.redact, rerecord=rerecord
        )
        trial = cls(name, source, settings, command, endless=endless)
        if trial.session.max_requests:
            trial.session.max_requests += sum(len(c.interactions) for c in cassettes)
        return trial

    @classmethod
    def recording(
        cls,
        name: str,
        path: Path,
        upstream: str | None,
        settings: Settings,
        command: Sequence[str] = (),
        prompt: str | None = None,
    ) -> Trial:
        from tooldrill.mockserver.cassette.recorder import Recorder

        recorder = Recorder(
            path,
            upstream or environment.upstream(),
            azure=None if upstream else environment.earlier("AZURE_OPENAI_ENDPOINT"),
            keys=environment.real_credentials(),
            patterns=settings.redact,
            timeout=settings.timeout,
            prompt=prompt,
        )
        trial = cls(name, recorder, settings, command)
        trial.recorder = recorder
        return trial

    def see(self, incoming: Incoming, exchange: Exchange) -> Note | None:
        if len(self._secrets) < _SECRETS:
            self._secrets.update(dict.fromkeys(redact.credentials(incoming)))
        return None

    def evidence(self, outcome: Outcome) -> Evidence:
        """Hold the session's lock while this is in use."""
        session, source = self.session, self.source
        session.settle()
        notes = list(session.notes)
        kind: Literal["script", "replay", "record"] = "script"
        if self.recorder:
            kind, notes = "record", notes + self.recorder.troubles()
        elif isinstance(source, Replayer):
            kind = "replay"
            notes += source.unplayed() if session.count and session.max_requests else []
        generated = isinstance(source, Player) and any(s.generated for s in source.scenarios)
        exchanges, conversations = list(session.exchanges), list(session.conversations)
        return Evidence(exchanges, conversations, outcome, kind, notes, generated=generated)

    def verdict(
        self, outcome: Outcome, watched: Iterable[str] = (), tool_runs: Sequence[ToolRun] = ()
    ) -> Run:
        deadline = _clock.now() + _DRAIN_SECONDS
        while self.recorder and self.session.busy and outcome.kind == "returned":
            if _clock.now() > deadline:
                break
            time.sleep(0.002)
        with self.session.lock:
            evidence = self.evidence(outcome)
            evidence.watched, evidence.tool_runs = frozenset(watched), tool_runs
            run = self.run_of(checks.judge(evidence), evidence)
        self._ok = run.ok
        return run

    def run_of(self, findings: Iterable[Finding], evidence: Evidence) -> Run:
        counting, allowed = self.settings.sort(findings, self.name, self.allow)
        real = [key.removeprefix("Bearer ") for key in environment.real_credentials().values()]
        return Run(
            self.name,
            counting,
            evidence.exchanges,
            evidence.outcome,
            allowed,
            command=self.command,
            seconds=_clock.now() - self._began,
            secrets=[*self._secrets, *real],
            redact=self.settings.redact,
        )

    def close(self, *, ended_well: bool) -> Path | None:
        """End a recording. Gives the path of its journal, where that is all that is kept."""
        recorder, self.recorder = self.recorder, None
        if recorder is None:
            return None
        # A session with a flaw in its loop is worth having, but not in place of an earlier one.
        wanted = self._ok or not recorder.path.exists()
        return recorder.close(keep=ended_well and wanted and not recorder.troubles())


def _length(scenario: Scenario) -> int:
    """The most requests that the script's finite part can take."""
    return sum((step.repeat or 1) * max(1, len(step.calls)) for step in scenario.steps)
