"""Receives messages from `tooldrill mcp` and the Python client, and passes each to its run."""

from __future__ import annotations

import _socket
import atexit
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

from tooldrill.harness.spy import mcp_link
from tooldrill.mockserver.support import threads, values

from . import discovery
from .jsonrpc import Message

_TIMEOUT_SECONDS = 5


@dataclass(eq=False)
class Peer:
    """A `tooldrill mcp`, or the official Python client in one process."""

    kind: str  # "relay" or "client"
    lineage: list[int]  # its own process id, and then its ancestors'
    # As its servers have listed them, by the client's session and the tool's name.
    tools: dict[tuple[int, str], Message] = field(default_factory=dict)

    def is_alive(self) -> bool:
        """A service may start its server anew for each call, so the service's own life counts."""
        import psutil  # slow to import, and most test suites have no MCP server

        return psutil.pid_exists(self.lineage[-1])


class Listener(Protocol):
    """What the hub needs of a run."""

    processes: set[int]  # that were started for it
    has_service: Callable[[], bool]  # whether a service of ours is up for it

    def handle(self, peer: Peer, message: Message) -> Message: ...


class Hub:
    def __init__(self) -> None:
        self.lock = threads.real("allocate_lock")()  # held while a message is being answered
        self._runs: list[Listener] = []
        self._last: Listener | None = None
        self._peers: dict[tuple[str, int], Peer] = {}
        self._socket = _socket.socket()
        self._socket.bind((mcp_link.HOST, 0))
        self._socket.listen(128)
        self.address = {"port": self._socket.getsockname()[1], "token": os.urandom(16).hex()}
        self._file = ""
        threads.real("start_new_thread")(self._serve, ())

    def add(self, run: Listener) -> None:
        with self.lock:
            if not os.path.exists(self._file):  # at first, or if a test has cleared its folder
                self._publish()
            # A server that ended after the last run no longer shows that a tool can be stubbed.
            self._peers = {k: peer for k, peer in self._peers.items() if peer.is_alive()}
            self._runs.append(run)

    def remove(self, run: Listener) -> None:
        with self.lock:
            if run not in self._runs:
                return
            self._peers = {k: peer for k, peer in self._peers.items() if self._outlasts(peer, run)}
            self._runs.remove(run)
            self._last = run

    def peers_of(self, run: Listener) -> list[Peer]:
        """Return the peers of a run. One that no run has started serves them all.

        The caller must hold the lock.
        """
        others = [other.processes for other in self._runs if other is not run]
        return [p for p in self._peers.values() if all(o.isdisjoint(p.lineage) for o in others)]

    def answer(self, message: Message) -> Message:
        kind, lineage = message["peer"], message["lineage"]
        with self.lock:
            peer = self._peers.setdefault((kind, lineage[0]), Peer(kind, lineage))
            if message["kind"] == "listed":
                named = (t for t in values.dicts(message["tools"]) if values.as_str(t.get("name")))
                peer.tools.update({(message.get("session", 0), t["name"]): t for t in named})
                return {}
            starters = [run for run in self._runs if not run.processes.isdisjoint(lineage)]
            run = next(iter(starters or self._runs[::-1]), None) or self._ended_run_of(peer)
            return run.handle(peer, message) if run else {"forward": True}

    def _ended_run_of(self, peer: Peer) -> Listener | None:
        """Return the last run if we started this peer, which must stay stubbed between runs."""
        last = self._last
        is_ours = last and (last.has_service() or not last.processes.isdisjoint(peer.lineage))
        return last if is_ours else None

    def _outlasts(self, peer: Peer, run: Listener) -> bool:
        """Say whether what a peer has listed still holds after this run."""
        if not run.processes.isdisjoint(peer.lineage) or peer.lineage[0] == os.getpid():
            return False
        return peer.is_alive()

    def _publish(self) -> None:
        """Write our address to a file, and keep that open so that `discovery` can find it."""
        descriptor, self._file = tempfile.mkstemp(discovery.FILE_SUFFIX, discovery.FILE_PREFIX)
        os.write(descriptor, json.dumps(self.address).encode())
        atexit.register(_withdraw, descriptor, self._file, os.getpid())

    def _serve(self) -> None:
        with suppress(OSError):
            while True:
                descriptor, _ = self._socket._accept()  # type: ignore[attr-defined]
                connection = _socket.socket(fileno=descriptor)
                with suppress(Exception):  # a peer that gets no answer runs no tool
                    connection.settimeout(_TIMEOUT_SECONDS)
                    message = mcp_link.receive(connection)
                    if message["token"] == self.address["token"]:
                        mcp_link.send(connection, self.answer(message))
                connection.close()


def _withdraw(descriptor: int, file: str, process: int) -> None:
    if os.getpid() == process:
        with suppress(OSError):
            os.close(descriptor)
            os.remove(file)


@cache
def _hub_of(process: int) -> Hub:
    return Hub()


def shared_hub() -> Hub:
    """Return this process's one hub. A server that an app keeps running may outlast many runs."""
    return _hub_of(os.getpid())
