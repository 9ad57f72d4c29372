"""The pytest plugin. Every pytest run loads this, so it imports the rest only for a drill.

PYTEST_DONT_REWRITE: it has no assertion, and `-p` may name it when it is already imported.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from tooldrill._listeners import LISTENERS

from .options import NOTES, REPORTS, add_to

if TYPE_CHECKING:
    from tooldrill.harness.drill import Drill

    from .results import Results

_DRILL: pytest.StashKey[Drill] = pytest.StashKey()
_CALL: pytest.StashKey[ExitStack] = pytest.StashKey()  # while the test itself runs
_ACTIVE: pytest.StashKey[list[Drill]] = pytest.StashKey()  # in any way, since the last report
_DRILLED: pytest.StashKey[bool] = pytest.StashKey()  # the test uses a drill
_RESULTS: pytest.StashKey[Results] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_to(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    scope = early_config.getini("tooldrill_env")
    if scope == "session":
        from .fixture import point_session_here

        point_session_here(early_config)
    elif scope != "test":
        raise pytest.UsageError(f"tooldrill_env must be 'test' or 'session', not {scope!r}")


def pytest_configure(config: pytest.Config) -> None:
    listener = config.stash.setdefault(_ACTIVE, []).append
    LISTENERS.append(listener)
    config.add_cleanup(lambda: LISTENERS.remove(listener))
    if not hasattr(config, "workerinput"):  # xdist's workers report to the controller
        config.pluginmanager.register(_Collector(config), "tooldrill-results")


@pytest.fixture
def drill(request: pytest.FixtureRequest) -> Iterator[Drill]:
    """Plays the model to the app under test, and fails the test if the app's loop has an error."""
    from .fixture import open_drill

    with open_drill(request) as opened:
        request.node.stash[_DRILL] = opened
        if _CALL in request.node.stash:  # the test has fetched it by itself
            _judge_at_the_end(request.node)
        yield opened


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    item.config.stash[_ACTIVE].clear()  # such as one that ran during collection
    case = getattr(getattr(item, "callspec", None), "params", {}).get("drill")
    if not hasattr(case, "prepared"):
        return (yield)
    with case.prepared(item):  # type: ignore[union-attr]
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    with ExitStack() as stack:
        item.stash[_CALL] = stack
        stack.callback(item.stash.__delitem__, _CALL)
        if _DRILL in item.stash:
            _judge_at_the_end(item)
        return (yield)


def _judge_at_the_end(item: pytest.Item) -> None:
    __tracebackhide__ = True
    from .fixture import judging

    item.stash[_CALL].enter_context(judging(item, item.stash[_DRILL]))


@pytest.hookimpl(wrapper=True, tryfirst=True)  # so that it sees what xfail makes of a report
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, Any]:
    report = yield
    active, error = item.config.stash[_ACTIVE], call.excinfo.value if call.excinfo else None
    if not (active or _DRILLED in item.stash or (call.when == "setup" and _asks_for_drill(item))):
        return report
    from .phases import describe

    item.stash[_DRILLED] = True
    if _CALL in item.stash:  # a subtest's, while the test goes on
        if error and _DRILL in item.stash:
            item.stash[_DRILL]._target.test_caught(error)
            item.stash[_DRILL]._subtest_failed = True
        report.tooldrill = describe(report, item, error, active, subtest=True)
        return report
    if _DRILL in item.stash and call.when != "setup":
        active.append(item.stash[_DRILL])
        del item.stash[_DRILL]  # pytest keeps every item to the end, and transcripts are large
    report.tooldrill = describe(report, item, error, active)
    active.clear()
    if call.when == "teardown" and (notes := item.stash.get(NOTES, None)):
        report.tooldrill_notes = notes
    return report


def _asks_for_drill(item: pytest.Item) -> bool:
    """Also if it was skipped before it got one. A suite may have a `drill` of its own."""
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).get("drill", ())
    return any(each.func.__module__ == __name__ for each in known[-1:]) or any(
        "drill" in each.argnames for each in known
    )


class _Collector:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._reports: list[pytest.TestReport] = []
        self._uncollected: list[pytest.CollectReport] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._uncollected.append(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        asked = any(self._config.getoption(f"drill_{kind}") for kind in REPORTS)
        if asked or any(hasattr(report, "tooldrill") for report in self._reports):
            from .results import Results

            self._config.stash[_RESULTS] = Results(session, self._reports, self._uncollected)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if results := self._config.stash.get(_RESULTS, None):
            results.show(terminalreporter)
