"""`serve`: a server that stands alone, and judges as it goes."""

from __future__ import annotations

import sys
import threading
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tooldrill.mockserver.app import create_app
from tooldrill.mockserver.cassette import Cassette
from tooldrill.mockserver.dialects import frames
from tooldrill.mockserver.endpoint import Endpoint
from tooldrill.mockserver.errors import UsageError
from tooldrill.mockserver.model import Incoming, Wire
from tooldrill.mockserver.player import Player
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.server import Server
from tooldrill.mockserver.transcript import Exchange, Note

from .. import checks
from ..checks.ending_checks import NO_REQUEST
from ..evidence import Outcome
from ..findings import Finding, Run
from ..settings import Settings
from ..trial import Trial
from . import inputs

if TYPE_CHECKING:
    from ..reports.data import Data

# Past either of these, the older part of the transcript is judged and dropped.
_EXCHANGES = 1500
_BYTES = 16 * 2**20
_FINDINGS = 1000


class _Service:
    def __init__(self, files: Sequence[Scenario | Cassette], settings: Settings) -> None:
        self._scenarios = [file for file in files if isinstance(file, Scenario)]
        self._cassettes = [file for file in files if isinstance(file, Cassette)]
        if self._scenarios and self._cassettes:
            raise UsageError("serve takes scenarios or cassettes, not both at once")
        self._settings = settings
        self.endpoint = Endpoint()
        self.endpoint.controls["GET", "/tooldrill/verdict"] = self.verdict
        self.endpoint.controls["POST", "/tooldrill/reset"] = self.reset
        self.reset()

    def reset(self) -> Wire:
        if self._cassettes:
            self._trial = Trial.replaying("serve", self._cassettes, self._settings, endless=True)
        else:
            player = Player(self._scenarios, restart=True)
            self._trial = Trial("serve", player, self._settings, endless=True)
        self._earlier: list[Finding] = []
        self._bytes = 0
        self._trial.session.on_request = self._see
        self.endpoint.session = self._trial.session
        return frames.plain({"ok": True})

    def _see(self, incoming: Incoming, exchange: Exchange) -> Note | None:
        self._bytes += len(incoming.body)
        if len(self._trial.session.exchanges) > _EXCHANGES or self._bytes > _BYTES:
            self._fold(exchange)
        return self._trial.see(incoming, exchange)

    def _fold(self, current: Exchange) -> None:
        """Keep the conversations that may yet go on, newest first, within a third of the limits."""
        session = self._trial.session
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
        evidence = self._trial.evidence(Outcome("unknown"))
        if gone:
            found = checks.judge(replace(evidence, exchanges=gone, conversations=over, notes=()))
            self._earlier = self._with_earlier(found)[:_FINDINGS]
        session.forget(over, gone)
        self._bytes = 0

    def run(self) -> Run:
        trial = self._trial
        with trial.session.lock:
            evidence = trial.evidence(Outcome("unknown"))
            run = trial.run_of(self._with_earlier(checks.judge(evidence)), evidence)
        run.skipped = None if trial.session.count else "no request has come"
        return run

    def _with_earlier(self, found: list[Finding]) -> list[Finding]:
        # A server that has not been asked yet is no fault of anyone's.
        return checks.merge([*self._earlier, *(f for f in found if f.check != NO_REQUEST.id)])

    def data(self, *, raw: bool = False) -> Data:
        from .. import reports

        return reports.to_data(self.run(), raw=raw)

    def verdict(self) -> Wire:
        from .. import reports

        return frames.plain(reports.document([self.data()]))


def serve(options: Namespace) -> int:
    files = [inputs.load(path) for path in inputs.paths(options.files)]
    service = _Service(files, inputs.settings_of(options))
    server = Server(options.host, options.port, create_app(service.endpoint))
    try:
        print(server.base_url, flush=True)
        while True:
            threading.Event().wait(0.5)  # in slices, since Windows cannot interrupt a wait
    except KeyboardInterrupt:
        server.close()
    from ..reports.terminal import Terminal
    from .runner import finish

    data = service.data(raw=bool(options.json or options.html))
    Terminal(sys.stderr).run(data)
    return finish([data], options)
