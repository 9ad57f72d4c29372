"""One run of an app against one source, from its first request to the verdict."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from tooldrill import _clock
from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.conversations.cap import RequestCap
from tooldrill.mockserver.dialects import known
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.base import Source
from tooldrill.mockserver.sources.replay import RecordAdvice, Replayer
from tooldrill.mockserver.support import redact

from .judge import intent
from .judge.control import DrillSource
from .judge.evidence import Evidence, Observation
from .judge.findings import Finding
from .judge.verdict import Run, judge
from .mcp import runs as mcp_runs
from .mcp.watch import McpWatch
from .settings import Settings, check_allow
from .targets import environment, user_secrets
from .targets.base import Launch, Running, Target, Turn
from .targets.stub_gate import StubGate

_DRAIN_SECONDS = 10  # for a recorded stream that the app stopped reading


class LiveRun:
    def __init__(
        self,
        name: str,
        source: Source,
        settings: Settings,
        command: Sequence[str] = (),
        *,
        shared: bool = False,
    ) -> None:
        """`command` is the one that repeats this run.

        A `shared` run serves many apps, and has no end.
        """
        self.name, self.source, self.settings, self.command = name, source, settings, command
        check_allow(source.allow, name)
        self.allow = list(source.allow)
        self.require: list[str] = []
        self.ok = False  # once it is judged
        self._turns: Sequence[Turn] = ()
        self._mcp: McpWatch | None = None
        self._gate: StubGate | None = None
        self._shared, self._began = shared, _clock.now()
        limit = source.request_limit(settings.max_requests)
        cap = RequestCap(limit, shared=shared, one_user=source.generated)
        source.redactor = source.redactor or redactor_for(settings, command)
        self.session = Session(source, cap, settings.rules_off, settings.provider)

    def start(self, target: Target, *given: Any, **named: Any) -> Running:
        """Start the app. The further arguments are those of a `Launch`, after its timeout."""
        redact.IN_USE.set(self.session.redactor)  # until `run_of`: the target quotes the app too
        launch = Launch(self.session, self.settings.timeout, *given, **named)
        self._turns, self._mcp = launch.turns, launch.mcp
        self._gate = StubGate(launch)
        launch.mcp.open(self.session, launch.stubs)
        return target.start(launch)

    def play(self, target: Target, *given: Any, **named: Any) -> Run:
        try:
            return self.verdict(self.start(target, *given, **named).finish())
        finally:
            if self._mcp:  # an app that cannot be started gets no verdict, which would close it
                self._mcp.close()

    def verdict(self, seen: Observation) -> Run:
        """Judge the run. Raises UsageError if a tool that was to be stubbed could not be."""
        seen = self._with_mcp(seen)
        skipped = ""
        if self._gate:
            self._gate.finish(seen)
            skipped = self._gate.why_skipped()
        deadline = _clock.now() + _DRAIN_SECONDS
        draining = self.source.kind == "record" and seen.outcome.kind == "returned"
        while draining and self.session.busy and _clock.now() < deadline:
            time.sleep(0.002)
        with self.session.lock:
            evidence = self.evidence(seen)
            run = self.run_of([] if skipped else judge(evidence), evidence)
        run.skipped = skipped or None
        run.watched, run.tool_runs, run.turns_taken = seen.watched, seen.tool_runs, seen.turns_taken
        unplayed = not all(conversation.finished for conversation in evidence.conversations)
        if evidence.generated and evidence.outcome.kind == "paused" and unplayed and run.ok:
            run.skipped = "the app paused for an approval; let the test approve, and go on"
        self.ok = run.ok
        return run

    def _with_mcp(self, seen: Observation) -> Observation:
        """Add the app's MCP calls to what its target saw."""
        if self._mcp is None:
            return seen
        with closing(self._mcp) as mcp:
            return replace(
                seen,
                watched=seen.watched | mcp.watched(),
                tool_runs=mcp_runs.merged(seen.tool_runs, mcp.runs),
                facts=[*seen.facts, *mcp.facts()],
            )

    def evidence(self, seen: Observation) -> Evidence:
        """Collect the evidence. The caller must hold the session's lock while it is in use."""
        session, source = self.session, self.source
        redact.IN_USE.set(session.redactor)  # until `run_of`, for the judge
        session.redactor.look_again()
        session.settle()
        # A server that stands alone does not ask for each recorded request.
        complete = not self._shared or source.kind == "script"
        closing = [(fact, None) for fact in source.closing_facts()] if complete else []
        declared = self.settings.gives_up_with
        earlier = [
            (n, intent.with_intent(o, session.exchanges[:n], declared)) for n, o in seen.earlier
        ]
        return Evidence(
            list(session.exchanges),
            session.conversations,
            intent.with_intent(seen.outcome, session.exchanges, declared),
            source.kind,
            [*seen.facts, *closing],
            seen.watched,
            seen.tool_runs,
            source.generated,
            earlier,
            source.control if isinstance(source, DrillSource) else None,
        )

    def run_of(self, findings: Iterable[Finding], evidence: Evidence) -> Run:
        counting, allowed = self.settings.sort(findings, self.name, self.allow, self.require)
        redact.IN_USE.set(None)
        return Run(
            self.name,
            counting,
            evidence.exchanges,
            evidence.outcome,
            allowed,
            command=self.command,
            seconds=_clock.now() - self._began,
            redactor=self.session.redactor,
            turns=[(turn.user, turn.text) for turn in self._turns],
            provider=self.settings.provider,
            evidence=evidence if evidence.control else None,
        )


def redactor_for(settings: Settings, command: Sequence[str] = ()) -> redact.Redactor:
    """Make a run's redactor, which knows the user's secrets from the start."""
    names = {name for provider in known.providers().values() for name in provider.key_headers}
    secrets = [*map(environment.earlier, names), *user_secrets.at_hand(command)]
    return redact.Redactor(secrets, settings.redact, user_secrets.in_environment)


def replayer(
    cassettes: Sequence[Cassette],
    settings: Settings,
    again: RecordAdvice | None = None,
    redactor: redact.Redactor | None = None,
) -> Replayer:
    redactor = redactor or redactor_for(settings)
    return Replayer(
        cassettes, ignore=settings.ignore, loose=settings.loose, redactor=redactor, again=again
    )
