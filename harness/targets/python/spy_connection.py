"""Our end of the connections to the spy inside a Python app."""

from __future__ import annotations

import contextlib
import hmac
import os
import socket
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tooldrill.harness.judge.evidence import Observation
from tooldrill.harness.mcp.hub import shared_hub
from tooldrill.harness.spy.attaching import Attachment, ToolPlan
from tooldrill.harness.spy.child import records, startup, wire
from tooldrill.harness.spy.hooks import REAL, Stub, ToolRun
from tooldrill.harness.targets.base import Launch
from tooldrill.harness.targets.environment import Changes
from tooldrill.harness.targets.spy_view import latest_calls
from tooldrill.mockserver import facts
from tooldrill.mockserver.model import Tool

_ANSWER_SECONDS = 30


def startup_variables(address: str) -> Changes:
    """Return the variables that make Python enter our code before the app's."""
    path = filter(None, [os.path.dirname(startup.__file__), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(path), wire.VARIABLE: address}


@dataclass
class _Record:
    """Holds what the spy has reported in one run of the app."""

    number: int = 0
    launch: Launch | None = None
    runs: dict[tuple[int, int], ToolRun] = field(default_factory=dict)  # by process and number
    watched: set[str] = field(default_factory=set)
    failure: str | None = None


class SpyConnection:
    """Talks to the spy. A command has one for each run, and a service has one for all its runs."""

    def __init__(self, own: Collection[str], *, watches: bool, is_service: bool = False) -> None:
        """`own` names the installed packages that are the app itself."""
        mcp = shared_hub().address if watches else None
        self._orders = {"own": set(own), "mcp": mcp, "is_service": is_service}
        self._server, self._token = socket.create_server(("127.0.0.1", 0)), os.urandom(16).hex()
        role = "service" if is_service else "app"
        self.address = f"{role}:{self._server.getsockname()[1]}:{self._token}"
        self.entered = False  # whether Python has run our code
        self._channels: list[socket.socket] = []  # one for each process
        self._informed: set[socket.socket] = set()  # those that know of this run's tools
        self._resumes = False
        self._record, self._closing = _Record(), False
        self._taker = threading.Thread(target=self._take_calls, daemon=True)
        self._taker.start()

    def follow(self, launch: Launch) -> None:
        """Begin the record of a run."""
        self._record = record = _Record(self._record.number + 1, launch)
        self._informed = set()
        spy_view = launch.spy_view
        earlier = spy_view.runs()  # a chat has a process for each turn
        spy_view.attach = self._attach
        spy_view.runs = lambda: [*earlier, *list(record.runs.values())]
        spy_view.found = {}

    def add_to(self, seen: Observation) -> Observation:
        """Call this when the run has ended."""
        record = self._record
        if record.launch is None:
            return seen
        with record.launch.session.lock:
            for channel in self._channels[:]:
                channel.setblocking(False)
                with contextlib.suppress(OSError, EOFError):
                    self._answer(channel)
        if record.failure:  # a record with gaps would prove things that did not happen
            failed = facts.SpyFailed(f"The spy could not record the tools' runs: {record.failure}.")
            return replace(seen, facts=[*seen.facts, (failed, None)])
        return replace(seen, watched=frozenset(record.watched), tool_runs=[*record.runs.values()])

    def close(self) -> None:
        self._closing = True
        with self._server, socket.create_connection(self._server.getsockname()):
            self._taker.join()
        for channel in self._channels:
            channel.close()

    def _take_calls(self) -> None:
        while True:
            try:
                caller, _ = self._server.accept()
            except OSError as error:
                self._record.failure = str(error)
                return
            with caller, contextlib.suppress(OSError, EOFError):  # the app may be killed in a call
                if self._closing:
                    return
                caller.settimeout(_ANSWER_SECONDS)
                if hmac.compare_digest(wire.read(caller, len(self._token)), self._token.encode()):
                    self._take(caller)

    def _take(self, caller: socket.socket) -> None:
        record = self._record
        try:
            kind, *details = wire.receive(caller, records.loads)
        except (OSError, EOFError):
            raise
        except Exception as error:
            record.failure = f"a record could not be read ({error})"
            return
        if kind == "listen":
            wire.send(caller, {**self._orders, "tripwires": self._tripwires()})
            self._channels.append(caller.dup())
            self.entered = True
        elif record.launch is None:  # a service is starting
            wire.send(caller, None)
        elif kind == "tripped":
            record.launch.spy_view.tripped = details[0]
            wire.send(caller, None)
        elif kind == "called":
            wire.send(caller, latest_calls(record.launch.session))
        else:
            if kind == "run":
                process, fields = details
                record.runs[process, fields["number"]] = run = ToolRun(**fields)
                if run.inside is None:
                    record.launch.kill_switch.see_run(run)
            wire.send(caller, record.launch.session.count)

    def _tripwires(self) -> Mapping[str, Any]:
        """Return where the stubbed tools are defined, if a new process may run a stored call."""
        if (launch := self._record.launch) is None:
            return {}
        # A service that we have killed once may find that chat's open calls at any later start.
        self._resumes |= launch.spy_view.resumes or launch.stubbing.keeps_one_chat
        return dict(launch.stubbing.definitions) if self._resumes else {}

    def _attach(self, tools: Mapping[str, Tool]) -> None:
        record, launch = self._record, self._record.launch
        assert launch is not None
        spy_view, stubbing, channels = launch.spy_view, launch.stubbing, self._channels[:]
        if not self._informed.issuperset(channels):  # a new worker has none of the stubs
            spy_view.found = {}
        self._informed = set(channels)
        wanted = spy_view.wanted(tools, stubbing, launch.stubs)
        if not (wanted or stubbing):
            return
        packed = {name: _packed(each) for name, each in wanted.items()}
        request = {"run": record.number, "tools": packed, "counts_processes": bool(stubbing)}
        answers = list(filter(None, (self._ask(channel, request) for channel in channels)))
        if record.failure or not answers:
            spy_view.found, record.watched = {}, set()
            if record.failure:
                spy_view.why_no_spy = f"the spy failed: {record.failure}"
            return
        spy_view.processes = sum(processes for _, processes in answers)
        for name in wanted:
            each = [Attachment(**found[name]) for found, _ in answers]
            # The process that has the function counts. If several do, the least sure one does.
            spy_view.found[name] = min(each, key=lambda f: (not f.watched, f.stubbed, f.certain))
        for name in wanted:
            if definitions := spy_view.found[name].definitions:
                stubbing.definitions[name] = definitions
        record.watched.update(name for name in wanted if spy_view.found[name].watched)
        launch.kill_switch.watched = frozenset(record.watched)

    def _ask(self, channel: socket.socket, request: Mapping[str, Any]) -> Any:
        try:
            channel.settimeout(_ANSWER_SECONDS)
            wire.send(channel, request)
            return self._answer(channel)
        except TimeoutError:
            self._record.failure = f"it did not answer in {_ANSWER_SECONDS} s"
        except (OSError, EOFError):  # the process has ended, or has become another program
            pass
        self._channels.remove(channel)
        channel.close()
        return None

    def _answer(self, channel: socket.socket) -> Any:
        while True:
            kind, detail = wire.receive(channel, records.loads)
            if kind == "found":
                return detail
            self._record.failure = self._record.failure or detail
            if kind == "broke":  # in place of the answer
                return None


def _packed(wanted: ToolPlan) -> dict[str, Any]:
    """Turn a plan into plain values, since the spy's classes have other names inside the app."""
    return {
        key: {k: v for k, v in vars(value).items() if v is not REAL}
        if isinstance(value, Stub)
        else value
        for key, value in vars(wanted).items()
    }
