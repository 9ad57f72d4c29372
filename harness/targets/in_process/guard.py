"""While a drill is active, no client in this process may reach a model other than ours.

An audit hook sees each name look-up and connection. It cannot see through a proxy of the user's, a
connection that was already open, or an event loop that is not Python's own, such as uvloop.
"""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import environment, pointing
from tooldrill.harness.targets.barriers import Barriers
from tooldrill.harness.targets.environment import Address, address_of
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.http.server import THREAD

if TYPE_CHECKING:
    from tooldrill.mockserver.http.proxy import Visit

_PATCHERS = ("_pytest.monkeypatch", "unittest.mock")
_active: list[Guard] = []
spawned = 0  # how many processes have been started since the hook was installed


class WrongBaseUrl(RuntimeError):
    """A client has another address than ours."""


class Guard:
    """Make it before the drill's variables are set, and let it watch once they are."""

    def __init__(self, settings: Settings, base_url: str, report: Callable[[Fact], None]) -> None:
        self.visits: list[Visit] = []  # to our proxy
        self.recording = False
        self._settings, self._ours, self._report = settings, address_of(base_url), report
        self._barriers = Barriers(settings)
        self._url_variables = environment.url_variables(settings, recording=False)
        self._overrides: dict[Address, str] = {}  # with the variable that was set to each

    @contextmanager
    def watching(self) -> Iterator[None]:
        _install()
        _active.append(self)
        try:
            yield
        finally:
            _active.remove(self)

    def reason(self, host: str, port: int) -> str | None:
        if (host, port) == self._ours:
            return None
        if name := self._overrides.get((host, port)):
            cause = f"{name} was set to that during the drill, as by a `.env` file."
            return f"{cause} {pointing.NO_OVERRIDE}"
        return self._barriers.reason(host, port, recording=self.recording)

    def see_connection(self, host: str, port: int) -> None:
        passes_by = port == 443 and host in self._settings.intercept
        if reason := pointing.PASSED_BY if passes_by else self.reason(host, port):
            self._report(fact := pointing.stopped(host, port, reason))
            raise WrongBaseUrl(fact.message)

    def see_variable(self, name: str, value: str) -> None:
        if name in self._url_variables and (address := address_of(value)) != self._ours:
            callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
            # A test that patches in a server of its own means it.
            if not (environment.is_loopback(address[0]) and any(c in _PATCHERS for c in callers)):
                self._overrides[address] = name


def barred_at_proxy(host: str, port: int) -> str | None:
    return next((g.reason(host, port) for g in _active[-1:] if not g.recording), None)


def note_visit(visit: Visit) -> None:
    for guard in _active[-1:]:
        guard.visits.append(visit)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen" or event == "os.fork":
        global spawned
        spawned += 1
    elif not _active:
        return
    elif event == "socket.getaddrinfo" or event == "socket.connect":
        address = arguments[1] if event == "socket.connect" else arguments
        if not isinstance(address, tuple) or threading.current_thread().name.startswith(THREAD):
            return
        host = address[0].decode() if isinstance(address[0], bytes) else str(address[0])
        _active[-1].see_connection(host.lower(), address[1])
    elif event == "os.putenv":
        _active[-1].see_variable(*map(os.fsdecode, arguments))


@cache
def _install() -> None:
    sys.addaudithook(_hook)  # for good: Python has no way to remove one
