"""Tells when a request may come from work that an earlier drill left running.

A request that answers an earlier drill's call is known by its id. These are the signs for the rest.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from types import FrameType

from tooldrill.harness.judge import heuristics
from tooldrill.harness.judge.heuristics import is_apps
from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.support import redact
from tooldrill.mockserver.transcript import Exchange

from . import guard, stacks

_KEPT = 1000


@dataclass(slots=True)
class _Past:
    names: dict[str, str] = field(default_factory=dict)  # of earlier drills, by their keys
    with_processes: set[str] = field(default_factory=set)  # the keys of those that left some
    frames: dict[int, tuple[FrameType, str]] = field(default_factory=dict)  # by thread


_past = _Past()


class Leftovers:
    """Follows one drill."""

    def __init__(self, name: str, key: str) -> None:
        self._name, self._key = name, key
        self._threads, self._spawned = set(threading.enumerate()), guard.spawned
        self._saw_own_key = False
        self._suspects: list[tuple[Exchange, str]] = []  # with where each may come from
        self._older_clients: list[tuple[Exchange, str]] = []

    def see(self, incoming: Incoming, exchange: Exchange) -> None:
        keys = redact.credentials(incoming.headers, incoming.query)
        key = next((key for key in keys if key.startswith(redact.DUMMY)), "")
        if key == self._key:
            self._saw_own_key = True
        elif name := self._asking_thread():
            self._suspects.append((exchange, f"a thread that {name} left running"))
        elif key in _past.with_processes:
            self._suspects.append((exchange, f"a process that {_past.names[key]} left running"))
        elif key in _past.names:
            self._older_clients.append((exchange, f"a client that {_past.names[key]} built"))

    def _asking_thread(self) -> str | None:
        running = stacks.by_thread() if _past.frames else {}
        for thread, (frame, name) in list(_past.frames.items()):
            stack = running.get(thread, [])
            if frame not in stack:
                del _past.frames[thread]
            elif heuristics.is_asking(map(stacks.module_of, stack)):
                return name
        return None

    def settle(self) -> list[tuple[Fact, Exchange | None]]:
        """Return a fact for each suspect request since this was last called."""
        # An older client is only suspect beside a new one: by itself it is a cached client.
        suspects = self._suspects + (self._older_clients if self._saw_own_key else [])
        self._suspects, self._older_clients = [], []
        return [
            (facts.MaybeLate(f"This request may come from {source}."), exchange)
            for exchange, source in suspects
            if not exchange.has(facts.Late)  # which is certain, and is reported elsewhere
        ]

    def close(self) -> None:
        _past.names[self._key] = self._name
        if len(_past.names) > _KEPT:
            oldest = next(iter(_past.names))
            _past.with_processes.discard(oldest)
            del _past.names[oldest]
        if guard.spawned > self._spawned:
            import psutil

            if psutil.Process().children():
                _past.with_processes.add(self._key)
        for thread in set(threading.enumerate()) - self._threads:
            stack = stacks.by_thread().get(thread.ident or 0, [])
            own = [frame for frame in stack if is_apps(frame.f_code.co_filename)]
            # One that waits for work, or serves, will be asked by the next test itself.
            idle = any(stacks.module_of(frame) in ("queue", "selectors") for frame in stack[:3])
            if (own or isinstance(thread, threading.Timer)) and not idle and thread.ident and stack:
                _past.frames[thread.ident] = (own or stack)[-1], self._name
