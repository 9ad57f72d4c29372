"""The target whose app is a service: it stays up, and a command plays each turn of its user's."""

from __future__ import annotations

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.mockserver import facts
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.base import Source
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.transcript import Exchange

from . import command, exits, shell
from .base import Launch, Running, Turn
from .command import Command
from .pointing import Pointing
from .service_process import PORT, ServiceProcess, words_of

_SESSION = "{session}"
_SESSION_VARIABLE = "TOOLDRILL_SESSION"
_TICK_SECONDS = 0.01
# A service may go on after it has answered: it names the chat, prints a traceback or dies.
_QUIET_SECONDS = 0.05
_QUIET_AFTER_TROUBLE_SECONDS = 0.4


class Service:
    """Runs go one at a time. Close it after the last."""

    def __init__(self, ask: Command, start: str | None) -> None:
        """With no `start` the service is already up, and points at the server's own port."""
        if start is None and any(PORT in part for part in ask.arguments):
            raise UsageError(f"with --port, {PORT} is not known: write the service's own port")
        self.ask, self._start = ask, start
        self.process: ServiceProcess | None = None
        self._pointing: Pointing | None = None

    def start(self, launch: Launch) -> Running:
        source, sessions = launch.session.source, self.ask.server.sessions
        if self._pointing is None:
            arguments = words_of(self._start) if self._start is not None else self.ask.arguments
            server, settings = self.ask.server, launch.serving(self.ask.settings)
            self._pointing = Pointing(
                server, server.base_url, arguments, settings, recording=launch.recording
            )
        # A cassette holds what the service asks as it starts, so each gets a start of its own.
        sessions.default = launch.session if source.relays else _lobby(source)
        if source.relays or (self.process and self.process.exit_code is not None):
            self.stop()
        if self._start is not None and self.process is None:
            self.process = ServiceProcess(self._start, self._pointing.variables)
            self.process.wait_for_port(launch.timeout)
        return _Visit(self, launch, self._pointing)

    def stop(self) -> None:
        """The next run starts it again."""
        if self.process:
            self.process.end()
            self.process = None

    def close(self) -> None:
        self.stop()
        if self._pointing:
            self._pointing.close()


def _lobby(source: Source) -> Session:
    """For what a service asks outside any run, such as the embeddings of its documents."""
    scenarios = source.scenarios if isinstance(source, Player) else ()
    routes = {route: reply for each in scenarios for route, reply in each.routes.items()}
    return Session(Player([Scenario((), otherwise="OK.", generated=True, routes=routes)]))


class _Visit:
    def __init__(self, service: Service, launch: Launch, pointing: Pointing) -> None:
        self._service, self._launch, self._pointing = service, launch, pointing
        self._process, self._session = service.process, launch.session
        self._users: dict[int, str] = defaultdict(lambda: os.urandom(8).hex())
        self._written: dict[Exchange, int] = {}  # how much output there was at each request

    def finish(self) -> Observation:
        sessions, seen = self._service.ask.server.sessions, Observation(Outcome("returned"))
        sessions.default, self._session.on_request = self._session, self._see
        try:
            for turn in self._turns():
                taken = seen.turns_taken + 1
                known, seen = seen.facts, self._take(turn)
                seen.facts, seen.turns_taken = list(dict.fromkeys([*known, *seen.facts])), taken
                if seen.outcome.kind in ("hung", "stopped") or self._is_dead():
                    self._service.stop()  # or its work would go on into the next run
                    break
                if seen.outcome.kind != "returned" and not turn.may_fail:
                    break
        finally:
            sessions.default = _lobby(self._session.source)
        seen.facts = [*seen.facts, *((fact, None) for fact in self._doubts(seen.outcome))]
        return seen

    def _doubts(self, outcome: Outcome) -> Iterator[facts.Fact]:
        """What may be wrong with the set-up, and would look like a fault of the service's."""
        ask = self._service.ask
        if not any(_SESSION in part or _SESSION_VARIABLE in part for part in ask.arguments):
            yield facts.UsersAlike(
                f"The user's command has no {_SESSION}, so the service may take all users for "
                f"one. Give it {_SESSION} as the chat's id."
            )
        if outcome.kind == "gave_up" and not self._session.count:
            yield facts.Detour("See that the command after -- sends what the service expects.")
        if self._process is None:
            yield facts.Detour(f"The service must be up, and point at {ask.server.base_url}.")

    def _see(self, incoming: Incoming, exchange: Exchange) -> None:
        self._written[exchange] = self._output_size()

    def _turns(self) -> Iterable[Turn]:
        launch = self._launch
        if launch.stdin is None and any(
            shell.PLACEHOLDER in a for a in self._service.ask.arguments
        ):
            return (Turn(line.strip()) for line in sys.stdin if line.strip())  # as they are typed
        opens = launch.turns and launch.turns[0].text.strip() == launch.prompt.strip()
        return launch.turns if opens else [Turn(launch.prompt), *launch.turns]

    def _take(self, turn: Turn) -> Observation:
        began = self._output_size()
        seen = self._ask(turn)
        if seen.outcome.kind not in ("hung", "stopped") and not self._settles(seen.outcome):
            seen.outcome = Outcome("stopped", "it would not stop asking")
        seen.outcome = self._outcome(seen.outcome, began)
        return seen

    def _ask(self, turn: Turn) -> Observation:
        ask, launch, user = self._service.ask, self._launch, self._users[turn.user]
        arguments = [part.replace(_SESSION, user) for part in ask.arguments]
        variables = {**self._pointing.variables, _SESSION_VARIABLE: user}
        if self._process:
            variables["PORT"] = port = str(self._process.port)
            arguments = [part.replace(PORT, port) for part in arguments]
        whole = len(launch.turns) <= 1 and turn.text == launch.prompt
        launch = replace(
            launch, prompt=turn.text, stdin=launch.stdin if whole else f"{turn.text}\n"
        )
        ask, mark = replace(ask, arguments=arguments), os.urandom(8).hex()
        with ExitStack() as stack:
            child = ask.spawn(launch, variables, mark, ())
            stack.callback(command.end, child, mark)
            return command.Process(ask, launch, child, self._pointing, stack).finish()

    def _settles(self, asked: Outcome) -> bool:
        """Wait until the service is quiet. False if it still asks the model at the timeout."""
        session, state = self._session, None
        deadline = time.monotonic() + self._launch.timeout
        while (now := time.monotonic()) < deadline and not self._is_dead():
            latest = session.count, session.busy
            if latest != state or session.busy:
                state, since = latest, now
            unfinished = any(e.calls for e in self._model_requests()[-1:])
            troubled = asked.kind != "returned" or unfinished
            if now - since > (_QUIET_AFTER_TROUBLE_SECONDS if troubled else _QUIET_SECONDS):
                return True
            time.sleep(_TICK_SECONDS)
        return self._is_dead()

    def _outcome(self, asked: Outcome, began: int) -> Outcome:
        """How the service ended a turn, given how the user's command did."""
        failed = asked.kind != "returned"
        if self._process:
            last = max([began, *(self._written.get(e, 0) for e in self._model_requests()[-1:])])
            outlived, output = self._process.output(began, last), self._process.output(last)
            if (code := self._process.exit_code) is not None:
                return exits.of_death(code, output)
            if asked.kind in ("hung", "stopped"):
                return replace(asked, trace=exits.tail_of(outlived + output))
            if printed := exits.of_service_output(output, outlived, user_got_error=failed):
                return replace(printed, output=asked.output)
        if not failed or asked.kind in ("hung", "stopped"):
            return asked
        summary = f"an error for its user: {asked.summary}"
        trace = asked.trace
        if self._process and not self._session.count:  # only its log can say why it never asked
            trace = f"{trace}\n{exits.tail_of(self._process.output(began))}".strip()
        return Outcome(
            "gave_up", summary, "", trace, asked.output, code=asked.code, said=asked.said
        )

    def _model_requests(self) -> list[Exchange]:
        return [exchange for exchange in self._session.exchanges if exchange.request]

    def _output_size(self) -> int:
        return self._process.output_size if self._process else 0

    def _is_dead(self) -> bool:
        return self._process is not None and self._process.exit_code is not None
