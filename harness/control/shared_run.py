"""The run of `tooldrill serve`. It has no end, so it judges and drops older requests as it goes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tooldrill.harness.judge.checks.chain import NO_REQUEST
from tooldrill.harness.judge.checks.protocol import FORGOTTEN
from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.judge.findings import Finding
from tooldrill.harness.judge.verdict import Run, judge, merge
from tooldrill.harness.run import LiveRun, replayer
from tooldrill.harness.settings import Settings
from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.http.sessions import Sessions
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.scenario.script import Scenario
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.transcript import Exchange

from . import retention

# After either of these, the older part of the transcript is judged and dropped.
_REQUESTS = 1000
_BYTES = 12 * 2**20
_FINDINGS = 1000
_NO_FILE = (
    "`serve` was given no file. Post a scenario to /tooldrill/sessions, and use the `base_url` "
    "that comes back, or send its `id` in the header x-tooldrill-session."
)
_CROWDED_OUT = (
    f"More than {retention.CONVERSATIONS:,} conversations or {retention.BYTES >> 20} MiB were "
    "under way, so one that had waited longest was dropped, and its ending was not judged."
)


class SharedRun:
    def __init__(self, files: Sequence[Scenario | Cassette], settings: Settings) -> None:
        self._scenarios = [file for file in files if isinstance(file, Scenario)]
        self._cassettes = [file for file in files if isinstance(file, Cassette)]
        if self._scenarios and self._cassettes:
            raise UsageError("serve takes scenarios or cassettes, not both at once")
        self._settings = settings
        self.sessions = Sessions(idle=_NO_FILE)
        self.reset()

    def reset(self) -> None:
        source = (
            replayer(self._cassettes, self._settings)
            if self._cassettes
            else Player(self._scenarios, restart=True)
        )
        self._live = LiveRun("serve", source, self._settings, shared=True)
        self._earlier: list[Finding] = []
        self._requests = self._bytes = self._kept = 0
        session = self._live.session
        session.on_request, session.ignores_probes = self._see, True
        self.sessions.default = session if self._scenarios or self._cassettes else None

    def _see(self, incoming: Incoming, exchange: Exchange) -> None:
        self._requests += 1
        self._bytes += len(incoming.body)
        if self._requests > max(_REQUESTS, self._kept) or self._bytes > _BYTES:
            self._judge_older()

    def _judge_older(self) -> None:
        session = self._live.session
        evidence = self._live.evidence(Observation(Outcome("unknown")))
        plan = retention.plan(session.exchanges, session.conversations)
        found = judge(replace(evidence, exchanges=plan.judged, conversations=plan.ended, facts=()))
        if plan.crowded_out and self._scenarios:  # a cassette needs no past in order to answer
            dropped = FORGOTTEN.found(_CROWDED_OUT)
            found.append(replace(dropped, severity="warning", count=len(plan.crowded_out)))
        self._earlier = self._with_earlier(found)[:_FINDINGS]
        session.forget([*plan.ended, *plan.crowded_out], plan.judged, plan.whole)
        self._requests = self._bytes = 0
        self._kept = len(
            session.conversations
        )  # each is looked at, so with many it is done less often

    def run(self) -> Run:
        live = self._live
        with live.session.lock:
            evidence = live.evidence(Observation(Outcome("unknown")))
            run = live.run_of(self._with_earlier(judge(evidence)), evidence)
        run.skipped = None if live.session.count else "no request has come"
        return run

    def _with_earlier(self, found: list[Finding]) -> list[Finding]:
        # A server that has not been asked yet is no fault of anyone's.
        return merge([*self._earlier, *(f for f in found if f.check != NO_REQUEST.id)])
