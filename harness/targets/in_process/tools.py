"""Attaches the spy to a request's tools, in the test's own process."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from tooldrill import harness, mockserver
from tooldrill.harness.spy import lookup, subprocesses
from tooldrill.harness.spy.attaching import Attachment, attach
from tooldrill.harness.spy.hooks import Watch
from tooldrill.harness.spy.spy import Spy
from tooldrill.harness.targets.base import Launch
from tooldrill.harness.targets.spy_view import latest_calls
from tooldrill.mockserver.model import Incoming, Tool
from tooldrill.mockserver.support import values

_OURS = tuple(os.path.join(package.__path__[0], "") for package in (harness, mockserver))


class Tools:
    """Fills in one run's `SpyView`. `given` and `stubbed` are the test's own watches and stubs."""

    def __init__(
        self,
        spy: Spy,
        launch: Launch,
        given: Collection[Watch],
        stubbed: Collection[Watch],
        latest_request: Callable[[], Incoming | None],
    ) -> None:
        self._spy, self._launch, self._latest_request = spy, launch, latest_request
        self._given, self._stubbed = given, stubbed
        self._processes = subprocesses.count()
        spy.next_run()
        spy.called = lambda: latest_calls(launch.session)
        spy_view = launch.spy_view
        spy_view.attach, spy_view.runs = self._attach, lambda: spy.runs
        spy_view.is_elsewhere, spy_view.ran_elsewhere = _is_elsewhere, self._ran_elsewhere

    def _attach(self, tools: Mapping[str, Tool]) -> None:
        spy, launch, spy_view = self._spy, self._launch, self._launch.spy_view
        spy.offer(tools)
        spy_view.by_test = {watch.name for watch in self._stubbed}
        spy_view.processes = subprocesses.count()
        if not launch.stubbing:
            return
        wanted = spy_view.wanted(tools, launch.stubbing, launch.stubs)
        if wanted and (request := self._latest_request()) and _is_elsewhere(request):
            spy_view.why_no_spy = "the app runs in another process than the test"
            return
        for name in {watch.name for watch in self._given} & spy.names & wanted.keys():
            stub = wanted.pop(name).stub
            if stub and name not in spy_view.by_test:
                spy.assign(name, stub)
            spy_view.found[name] = Attachment(watched=True, certain=True, stubbed=stub is not None)
        if wanted:
            spy_view.found.update(attach(spy, wanted, _is_apps))

    def _ran_elsewhere(self, tool: str, result: str) -> bool:
        """Say whether another process may have given this result. A fork has the stub too."""
        stubs = (self._spy.stubs[watch.given] for watch in self._stubbed if watch.name == tool)
        if any(s.returns == values.read(result) or str(s.returns) == result for s in stubs):
            return False
        return subprocesses.count() > self._processes or _has_children()


def _is_apps(file: str) -> bool:
    return not (lookup.in_a_library(file) or file.startswith(_OURS))


def _is_elsewhere(request: Incoming) -> bool:
    """Say whether a request that is under way came from one of the test's subprocesses."""
    if not _has_children():
        return False
    import psutil

    connections = psutil.Process().net_connections("tcp")
    return not any(each.raddr and each.laddr.port == request.client_port for each in connections)


def _has_children() -> bool:
    """Say whether this process has a child that is the test's, and not our reaper."""
    import psutil  # slow to import, and only a test with stubs needs it

    from tooldrill.harness.targets import reaper

    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if reaper.__file__ not in child.cmdline():
                return True
    return False
