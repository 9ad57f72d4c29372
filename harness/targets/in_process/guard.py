"""While a drill is active, no client in this process or its children may reach another model."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import environment, preloading, routing
from tooldrill.harness.targets.blocklist import Blocklist, stopped
from tooldrill.harness.targets.environment import Address
from tooldrill.harness.targets.preload.addresses import address_of
from tooldrill.harness.targets.preload.process import RULES_VARIABLE, guard_children
from tooldrill.harness.targets.preload.sockets import SocketWatch, WrongBaseUrl
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.http.origins import is_loopback
from tooldrill.mockserver.http.server import THREAD

if TYPE_CHECKING:
    from tooldrill.harness.targets.intercept import Interception
    from tooldrill.mockserver.http.proxy import Visit

_PATCHERS = ("_pytest.monkeypatch", "unittest.mock")
_active: list[Guard] = []
spawned = 0  # how many processes have been started since the hook was installed


class Guard:
    """Make it before the drill's variables are set, and let it watch once they are."""

    def __init__(
        self,
        settings: Settings,
        base_url: str,
        report: Callable[[Fact], None],
        proxy: Callable[[], Interception],
    ) -> None:
        self.visits: list[Visit] = []  # to our proxy
        self._settings, self._report, self._proxy = settings, report, proxy
        self._hidden: set[str] = set()  # variables that are set for children, behind `os.environ`
        self._ours = [address_of(base_url)]
        self._blocklist, self._recording = Blocklist(settings), False
        self._overrides: dict[Address, str] = {}  # with the variable that was set to each
        self._log = preloading.Log()
        self._unguard_children: Callable[[], None] = lambda: None

    @contextmanager
    def watching(self) -> Iterator[None]:
        _install()
        if self._settings.intercept:
            self._ours.append(address_of(os.environ["https_proxy"]))
        for_children = {**self._rules(), **preloading.loaders(os.environ)}
        self._unguard_children = guard_children(for_children[RULES_VARIABLE], _before_a_child)
        _active.append(self)
        try:
            with closing(self._log), environment.replaced(for_children):
                yield
        finally:
            _active.remove(self)
            self._unguard_children()
            self._drop_hidden()

    def expect(self, settings: Settings, *, recording: bool) -> None:
        """Get ready for a run. A recording may reach the providers that it does not record."""
        if (settings, recording) != (self._settings, self._recording):
            self._settings, self._recording = settings, recording
            self._blocklist = Blocklist(settings, recording=recording)
            if RULES_VARIABLE in os.environ:
                os.environ.update(self._rules())
                self._unguard_children()
                self._unguard_children = guard_children(os.environ[RULES_VARIABLE], _before_a_child)

    def lead_children_to_proxy(self) -> dict[str, list[Any]]:
        """Guard programs in other languages, and leave Python's own clients as they are.

        Return each variable that this sets, with its value and the one in `os.environ`.
        """
        from tooldrill.harness.targets.intercept import can_stand_in_front, proxy_pairs

        if self._settings.intercept or not can_stand_in_front(()):
            self._drop_hidden()
            return {}
        proxy = self._proxy()
        pairs = proxy_pairs(proxy.variables(blocklist=self._blocklist), os.environ)
        if RULES_VARIABLE in os.environ:
            rules = self._blocklist.rules([*self._ours, proxy.address])
            rules_text = self._log.variable({**rules, "proxy_variables": pairs})[RULES_VARIABLE]
            pairs[RULES_VARIABLE] = [rules_text, os.environ[RULES_VARIABLE]]
        self._hidden.update(pairs)
        for name, (ours, _) in pairs.items():
            os.putenv(name, ours or "")
        return pairs

    def _drop_hidden(self) -> None:
        hidden, self._hidden = self._hidden, set()
        for name in hidden:
            if name in os.environ:
                os.putenv(name, os.environ[name])
            else:
                os.unsetenv(name)

    def stopped_in_children(self) -> list[Fact]:
        return list(routing.stopped_inside(self._log, self._blocklist))

    def reason(self, host: str, port: int) -> str | None:
        if (host, port) in self._ours:
            return None
        return self._blocklist.reason(host, port, self._overrides.get((host, port), ""))

    def check(self, address: Address, peer: Address | None) -> None:
        # Without a socket, we cannot tell whether an intercepted host is reached by our proxy.
        if peer in self._ours or (peer is None and address[0] in self._settings.intercept):
            return
        if reason := self.reason(*address):
            self._report(fact := stopped(*address, reason))
            raise WrongBaseUrl(fact.message)

    def see_variable(self, name: str, value: str) -> None:
        if name in self._blocklist.variables and (address := address_of(value)) not in self._ours:
            callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
            # A test that patches in a server of its own wants it to be reached.
            is_own_server = is_loopback(address[0]) and any(c in _PATCHERS for c in callers)
            if address[0] and not is_own_server:
                self._overrides[address] = name

    def _rules(self) -> dict[str, str]:
        return self._log.variable(self._blocklist.rules(self._ours))


def blocked_at_proxy(host: str, port: int) -> str | None:
    return next((guard.reason(host, port) for guard in _active[-1:]), None)


def note_visit(visit: Visit) -> None:
    for guard in _active[-1:]:
        guard.visits.append(visit)


def _guard_of_this_thread() -> Guard | None:
    is_ours = threading.current_thread().name.startswith(THREAD)  # where the recorder runs
    return None if is_ours else next(iter(_active[-1:]), None)


def _check(address: Address, peer: Address | None) -> None:
    if guard := _guard_of_this_thread():
        guard.check(address, peer)


def _before_a_child() -> dict[str, list[Any]]:
    guard = _guard_of_this_thread()
    return guard.lead_children_to_proxy() if guard else {}


@cache
def _install() -> None:
    on_event = SocketWatch(_check).on_event

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" or event == "os.fork":
            global spawned
            spawned += 1
        elif event == "os.system":
            _before_a_child()
        elif event.startswith("socket."):
            on_event(event, arguments)
        elif event == "os.putenv" and _active:
            _active[-1].see_variable(*map(os.fsdecode, arguments))

    sys.addaudithook(hook)  # permanent: Python has no way to remove one
