"""The run of a server that stands alone: it has no end, so it is judged as it goes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tooldrill.harness.judge.checks.chain import NO_REQUEST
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

# Past either of these, the older part of the transcript is judged and dropped.
_EXCHANGES = 1500
_BYTES = 16 * 2**20
_FINDINGS = 1000


class SharedRun:
    def __init__(self, files: Sequence[Scenario | Cassette], settings: Settings) -> None:
        self._scenarios = [file for file in files if isinstance(file, Scenario)]
        self._cassettes = [file for file in files if isinstance(file, Cassette)]
        if self._scenarios and self._cassettes:
            raise UsageError("serve takes scenarios or cassettes, not both at once")
        self._settings = settings
        self.sessions = Sessions()
        self.reset()

    def reset(self) -> None:
        source = (
            replayer(self._cassettes, self._settings)
            if self._cassettes
            else Player(self._scenarios, restart=True)
        )
        self._live = LiveRun("serve", source, self._settings, shared=True)
        self._earlier: list[Finding] = []
        self._bytes = 0
        self._live.session.on_request = self._see
        self.sessions.default = self._live.session

    def _see(self, incoming: Incoming, exchange: Exchange) -> None:
        self._bytes += len(incoming.body)
        if len(self._live.session.exchanges) > _EXCHANGES or self._bytes > _BYTES:
            self._fold(exchange)

    def _fold(self, current: Exchange) -> None:
        """Keep the conversations that may yet go on, newest first, within a third of the limits."""
        session = self._live.session
        by_claim = sorted(
            session.conversations, key=lambda c: (c.finished, -c.exchanges[-1].number)
        )
        kept, size = {current}, 0
        over = []
        for conversation in by_claim:
            if len(kept) > _EXCHANGES // 3 or size > _BYTES // 3:
                over.append(conversation)
                continue
            del conversation.exchanges[: -_EXCHANGES // 6]
            kept.update(conversation.exchanges)
            size += sum(len(exchange.raw) for exchange in conversation.exchanges)
        gone = [exchange for exchange in session.exchanges if exchange not in kept]
        evidence = self._live.evidence(Observation(Outcome("unknown")))
        if gone:
            found = judge(replace(evidence, exchanges=gone, conversations=over, facts=()))
            self._earlier = self._with_earlier(found)[:_FINDINGS]
        session.forget(over, gone)
        self._bytes = 0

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
