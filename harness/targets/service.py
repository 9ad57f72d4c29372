"""The target whose app is a service: it stays up, and a command plays each turn of its user's."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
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
from .chats import KILLED, ChatIds, turns_of
from .command import Command
from .kill_switch import GRACE_SECONDS, KillSwitch
from .python import commands
from .python.spy_connection import SpyConnection, startup_variables
from .routing import Routing
from .service_process import PORT, ServiceProcess, words_of

_TICK_SECONDS = 0.01
# A service may go on after it has answered: it names the chat, prints a traceback or dies.
_QUIET_SECONDS = 0.05
_QUIET_AFTER_TROUBLE_SECONDS = 0.4


class Service:
    """Runs a service, for one run at a time. Close it after the last."""

    def __init__(self, ask: Command, start: str | None, *, spy: bool = False) -> None:
        """With no `start` the service is already up, and points at the server's own port."""
        if start is None and any(PORT in part for part in ask.arguments):
            raise UsageError(f"with --port, {PORT} is not known: write the service's own port")
        self.ask, self._start = ask, start
        self.process: ServiceProcess | None = None
        self._routing: Routing | None = None
        self.connection: SpyConnection | None = None
        if spy and start is not None and hasattr(os, "fork"):
            self.connection = SpyConnection(
                commands.packages_in(words_of(start)), watches=True, is_service=True
            )

    def start(self, launch: Launch) -> Running:
        source, sessions = launch.session.source, self.ask.server.sessions
        if self._routing is None:
            arguments = words_of(self._start) if self._start is not None else self.ask.arguments
            server, settings = self.ask.server, launch.serving(self.ask.settings)
            self._routing = Routing(
                server, server.base_url, arguments, settings, recording=launch.recording
            )
        # A cassette holds what the service asks as it starts, so each gets a start of its own.
        sessions.default = launch.session if source.relays else _idle_session(source)
        if source.relays or (self.process and self.process.exit_code is not None):
            self.stop()
        launch.guard_mcp_servers(self._routing.variables)
        launch.mcp.has_service = lambda: self.process is not None
        if self.connection:
            self.connection.follow(launch)
        if self._start is not None and self.process is None:
            process = self.start_process()
            try:
                process.wait_for_port(launch.timeout)
            except UsageError as error:
                hints = [hint.message for hint in self._routing.missing_keys(process.output())]
                raise UsageError("\n".join([str(error), *hints])) from None
        return _ServiceRun(self, launch, self._routing)

    def start_process(self) -> ServiceProcess:
        assert self._start is not None and self._routing
        spying = startup_variables(self.connection.address) if self.connection else {}
        self.process = ServiceProcess(self._start, {**self._routing.variables, **spying})
        return self.process

    def stop(self) -> None:
        """End the service. The next run starts it again."""
        if self.process:
            self.process.end()
            self.process = None

    def close(self) -> None:
        self.stop()
        if self._routing:
            self._routing.close()
        if self.connection:
            self.connection.close()


def _idle_session(source: Source) -> Session:
    """Return a session for what a service asks outside any run, such as embeddings."""
    scenarios = source.scenarios if isinstance(source, Player) else ()
    routes = {route: reply for each in scenarios for route, reply in each.routes.items()}
    return Session(Player([Scenario((), otherwise="OK.", generated=True, routes=routes)]))


class _ServiceRun:
    def __init__(self, service: Service, launch: Launch, routing: Routing) -> None:
        self._service, self._launch, self._routing = service, launch, routing
        self._process, self._session = service.process, launch.session
        self._ids = ChatIds(launch)
        self._written: dict[Exchange, int] = {}  # how much output there was at each request

    def finish(self) -> Observation:
        sessions, seen = self._service.ask.server.sessions, Observation(Outcome("returned"))
        sessions.default, self._session.on_request = self._session, self._see
        try:
            for turn in turns_of(self._launch, self._service.ask.arguments):
                taken = seen.turns_taken + 1
                known, seen = seen.facts, self._take(turn)
                seen.facts, seen.turns_taken = list(dict.fromkeys([*known, *seen.facts])), taken
                is_gone = self._is_dead() or self._launch.spy_view.tripped
                if seen.outcome.kind in ("hung", "stopped") or is_gone:
                    self._service.stop()  # or its work would go on into the next run
                    break
                if not (seen.outcome.kind == "returned" or seen.outcome is KILLED or turn.may_fail):
                    break
        finally:
            sessions.default = _idle_session(self._session.source)
        seen.facts = [*seen.facts, *((fact, None) for fact in self._setup_hints(seen.outcome))]
        return self._service.connection.add_to(seen) if self._service.connection else seen

    def _setup_hints(self, outcome: Outcome) -> Iterator[facts.Fact]:
        """Yield what may be wrong with the set-up, and would look like the service's fault."""
        ask = self._service.ask
        if not shell.names_session(ask.arguments):
            yield facts.UsersAlike(
                f"The user's command has no {shell.SESSION}, so the service may take all users for "
                f"one. Give it {shell.SESSION} as the chat's id."
            )
        if outcome.kind == "gave_up" and not self._session.count:
            yield facts.Detour("See that the command after -- sends what the service expects.")
        if self._process and not self._session.count:
            yield from self._routing.missing_keys(self._process.output())
        if self._process is None:
            yield facts.Detour(f"The service must be up, and point at {ask.server.base_url}.")

    def _see(self, incoming: Incoming, exchange: Exchange) -> None:
        self._written[exchange] = self._output_size()
        if self._process and exchange.number == 1:
            self._process.tree.note_children()

    def _take(self, turn: Turn) -> Observation:
        began, switch = self._output_size(), self._launch.kill_switch
        with switch.armed(self._session):
            if self._process:
                switch.follow(self._process.pid)
            seen = self._ask(turn)
            if seen.outcome.kind not in ("hung", "stopped") and not self._settles(seen.outcome):
                seen.outcome = Outcome("stopped", "it would not stop asking")
            deadline = time.monotonic() + GRACE_SECONDS
            while switch.killed and not self._is_dead() and time.monotonic() < deadline:
                time.sleep(_TICK_SECONDS)  # it may be tidying up after SIGINT
        if switch.killed:
            return replace(seen, outcome=self._restart(), facts=[*seen.facts, switch.killed])
        seen.outcome = self._outcome(seen.outcome, began)
        return seen

    def _restart(self) -> Outcome:
        """Start the service again after we have killed it. What it asks meanwhile is judged."""
        self._service.stop()
        self._launch.spy_view.resumes = True
        self._process = process = self._service.start_process()
        self._written.clear()
        try:
            process.wait_for_port(self._launch.timeout)
        except UsageError:
            if process.exit_code is None:
                return Outcome("hung", "it did not open its port again after it was killed")
            return exits.of_death(process.exit_code, process.output())
        return KILLED

    def _ask(self, turn: Turn) -> Observation:
        ask, variables = self._service.ask, dict(self._routing.variables)
        if self._process:
            variables["PORT"] = port = str(self._process.port)
            ask = replace(ask, arguments=[part.replace(PORT, port) for part in ask.arguments])
        # It is the service that a script kills, and not its user.
        launch = replace(self._ids.launch_for(turn), kill_switch=KillSwitch())
        with ExitStack() as stack:
            child, tree = ask.spawn(launch, variables, stack)
            return command.Process(ask, launch, child, tree, self._routing, stack).finish()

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
        """Return how the service ended a turn, given how the user's command did."""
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
