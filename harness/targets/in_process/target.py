"""The target whose app is called by the test itself."""

from __future__ import annotations

import os
import socket
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from types import FrameType
from typing import TYPE_CHECKING

from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.mcp.hub import shared_hub
from tooldrill.harness.settings import Settings
from tooldrill.harness.spy.hooks import Watch
from tooldrill.harness.spy.lookup import CannotWatch
from tooldrill.harness.spy.mcp_client import ClientHook
from tooldrill.harness.spy.spy import Spy
from tooldrill.harness.targets import environment, exits, routing
from tooldrill.harness.targets.base import Launch, Running
from tooldrill.harness.targets.kill_switch import CANNOT_KILL
from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.transcript import Exchange

from . import event_loops, expected, guard
from .leftovers import Leftovers
from .tools import Tools
from .turns import Send, Users
from .watchdog import Watchdog

if TYPE_CHECKING:
    from tooldrill.harness.targets.intercept import Interception


@cache
def _server_of(process: int) -> Server:
    return Server()


def shared_server() -> Server:
    """Return this process's one server, so that the URL never changes."""
    return _server_of(os.getpid())


def variables(key: str, settings: Settings, *, recording: bool = False) -> environment.Changes:
    """Return the variables that point this process at its server."""
    found = environment.variables(shared_server().base_url, key, settings, recording=recording)
    if settings.intercept:
        found.update(_proxy(settings.intercept).variables())
    return found


def _proxy(hosts: tuple[str, ...] = ()) -> Interception:
    from tooldrill.harness.targets.intercept import users_proxies

    return _interception(shared_server(), hosts, frozenset(users_proxies().items()))


@cache
def _interception(server: Server, hosts: tuple[str, ...], proxies: object) -> Interception:
    """Return a cached proxy, since a client keeps the one that it first saw."""
    from tooldrill.harness.targets.intercept import Interception

    return Interception(hosts, server, server.base_url, guard.blocked_at_proxy, guard.note_visit)


def _require_sockets() -> None:
    try:
        socket.socket().close()
    except Exception as error:  # of whichever class the plugin that forbids them has
        raise UsageError(
            f"a drill is a real server on 127.0.0.1, and this test cannot open a socket: {error} "
            "With pytest-socket, give --allow-hosts=127.0.0.1, which still blocks all other hosts."
        ) from None


def _outcome_of(error: BaseException) -> Outcome:
    """Return how the app ended. A failed assertion counts only if it is in the app's code."""
    outcome = exits.of_exception(error)
    if isinstance(error, AssertionError):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        in_test = len(frames) < 2 or _is_a_test(frames[-1])
        if in_test or outcome.kind != "crashed" or "\n  assert" not in outcome.trace:
            return Outcome("unknown")
    return outcome


def _is_a_test(frame: FrameType) -> bool:
    return "@pytest_ar" in frame.f_globals or "test" in os.path.basename(frame.f_code.co_filename)


class InProcess:
    """Holds the process from `open` to `close`, for any number of runs, one after another."""

    def __init__(self, name: str, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._first_provider = self.settings.provider
        self.key = environment.dummy_key()
        self.spy = Spy(lambda: self._launch.session.count if self._launch else 0)
        self.watched: list[Watch] = []  # must be among the tools that the app offers
        self.stubbed: list[Watch] = []  # by `drill.stub`
        self._given: list[Watch] = []
        self.caught = False  # whether the test expected an exception, and got it
        self._endings: dict[int, Outcome] = {}  # that did not end the test, by the requests so far
        self._name = name
        self._stack, self._playing = ExitStack(), ExitStack()  # for all runs, and for this one
        self._launch: Launch | None = None
        self._latest_request: Incoming | None = None
        self._users: Users | None = None
        self._watchdog: Watchdog | None = None
        self._error: BaseException | None = None
        self._facts: list[tuple[Fact, Exchange | None]] = []
        self._thread = threading.get_ident()

    def variables(self) -> environment.Changes:
        if (launch := self._launch) is None:
            return variables(self.key, self.settings)
        return variables(self.key, launch.serving(self.settings), recording=launch.recording)

    def open(self) -> None:
        _require_sockets()
        sessions, stack = shared_server().sessions, self._stack
        stack.callback(setattr, sessions, "default", sessions.default)
        sessions.default, self._thread = None, threading.get_ident()
        self._guard = guard.Guard(
            self.settings, shared_server().base_url, self._note_stopped, _proxy
        )
        stack.enter_context(environment.applied(self.variables()))
        stack.enter_context(self._guard.watching())
        self._leftovers = Leftovers(self._name, self.key)
        stack.callback(self._leftovers.close)
        stack.callback(self.spy.restore)
        self._mcp_client = stack.enter_context(ClientHook(shared_hub().answer))
        stack.enter_context(expected.noticed(self.test_caught))

    def close(self) -> None:
        self.disarm()
        self._playing.close()
        self._stack.close()

    def provide(self, provider: str) -> None:
        """Point that provider's variables here too, from the next run on."""
        self.settings = replace(self.settings, provider=provider)

    def start(self, launch: Launch) -> Running:
        self._stack.callback(launch.mcp.close)  # a test that is skipped gets no verdict
        source = launch.session.source
        if isinstance(source, Player) and any(each.kills for each in source.scenarios):
            raise UsageError(CANNOT_KILL)
        self._launch, self._users = launch, None
        for name, stub in launch.stubs.items():
            self.spy.stub(name, stub)
        launch.mcp.stubs, launch.mcp.on_run = self.spy.stubs, self.spy.show
        self._mcp_client.report_tools()
        self._guard.expect(launch.serving(self.settings), recording=launch.recording)
        launch.guard_mcp_servers(os.environ)
        renamed = self.settings.provider != self._first_provider
        if launch.recording or launch.session.source.providers or renamed:
            self._playing.enter_context(environment.applied(self.variables()))
        launch.session.on_request = self._see
        Tools(self.spy, launch, self._given, self.stubbed, lambda: self._latest_request)
        shared_server().sessions.default = launch.session
        self._watchdog = Watchdog(launch.session, launch.timeout)
        return self

    def watch(self, tool: object, name: str | None = None) -> Watch:
        try:
            self._given.append(self.spy.watch(tool, name))
            return self._given[-1]
        except CannotWatch as error:
            raise UsageError(str(error)) from None

    def converse(self, new_user: Callable[[], Send]) -> Awaitable[None] | None:
        if self._launch is None or not self._launch.turns:
            raise UsageError("drill.converse() needs an audit, or a scenario that has a `prompt`")

        mcp = self._launch.mcp

        def interrupted() -> bool:
            runs = (*self.spy.runs, *mcp.runs)
            return any(run.stubbed and not isinstance(run.error, Exception | None) for run in runs)

        self._users = Users(new_user, self._launch.turns, interrupted)
        self.spy.interruption = self._users.interruption
        return self._users.talk()

    def raised(self, error: BaseException | None) -> None:
        """Note that the app has ended, with this exception if any."""
        self._error = error
        self.disarm()

    def test_caught(self, error: BaseException) -> None:
        by_pytest = hasattr(error, "pytrace")  # a subtest's skip() or fail() is not the app's end
        if self._launch and threading.get_ident() == self._thread and not by_pytest:
            outcome, self.caught = _outcome_of(error), True
            if any(run.stubbed and run.error is error for run in self.spy.runs):
                outcome = replace(outcome, doubt="expected")  # the test both made it and awaited it
            self._endings.setdefault(self._launch.session.count, outcome)

    def declare(self, outcome: Outcome) -> None:
        """Note how the app has ended, as the test says."""
        if self._launch is None:
            raise UsageError("nothing is playing: call drill.play() or drill.cassette() first")
        self._endings[self._launch.session.count] = outcome

    def disarm(self) -> None:
        if self._watchdog:
            self._watchdog.close()

    def finish(self) -> Observation:
        assert self._launch is not None
        self.disarm()
        session = self._launch.session
        visits, self._guard.visits = self._guard.visits, []
        detours = routing.explanations(self.settings, visits, (), recording=self._launch.recording)
        found = [*self._facts, *self._leftovers.settle()]
        found += [(fact, None) for fact in (*self._guard.stopped_in_children(), *detours)]
        self._playing.close()
        offered = {name for e in session.exchanges if e.request for name in e.request.tools}
        for name in sorted({watch.name for watch in self.watched} - offered) if offered else ():
            found.append((facts.NotATool(f"{name} is watched, but no tool has that name."), None))
        outcome = self._outcome(session)
        hints = routing.missing_keys(self.settings, outcome.said, recording=self._launch.recording)
        found += [(hint, None) for hint in hints]
        earlier = [each for each in self._endings.items() if each[0] < session.count]
        seen = Observation(outcome, frozenset(self.spy.names), self.spy.runs, found, earlier)
        seen.turns_taken = self._users.taken if self._users else 0
        shared_server().sessions.default = self._launch = self._error = None
        self.spy.runs, self._facts, self._endings, self.caught = [], [], {}, False
        return seen

    def _outcome(self, session: Session) -> Outcome:
        if self._watchdog and self._watchdog.outcome:
            return self._watchdog.outcome
        raised = self._error and _outcome_of(self._error)
        if raised and raised.kind != "unknown":
            return raised
        return self._endings.get(session.count) or raised or Outcome("returned")

    def _see(self, incoming: Incoming, exchange: Exchange) -> Fact | None:
        self._latest_request = incoming
        self._leftovers.see(incoming, exchange)
        if self._launch and self._launch.session.keeps_alive and event_loops.is_running():
            self._launch.session.keeps_alive = False
        try:
            self.spy.resolve(self._launch.mcp.listed_names() if self._launch else ())
        except CannotWatch as error:
            return facts.CannotWatch(f"{error}.")
        return None

    def _note_stopped(self, fact: Fact) -> None:
        self._facts.append((fact, None))
