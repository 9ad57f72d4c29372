"""The pytest plugin. Every pytest run loads this, so it imports the rest only for a drill.

PYTEST_DONT_REWRITE: it has no assertion, and `-p` may name it when it is already imported.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from tooldrill._listeners import LISTENERS

from .collector import Collector, report_failed_start
from .options import add_to
from .shortening import Shortener
from .stash import AUDIT_TEST, NOTES, TOOL_USE

if TYPE_CHECKING:
    from tooldrill.harness.drill import Drill
    from tooldrill.harness.judge.verdict import Run

_DRILL: pytest.StashKey[Drill] = pytest.StashKey()
_CALL: pytest.StashKey[ExitStack] = pytest.StashKey()  # while the test itself runs
_ACTIVE: pytest.StashKey[list[Drill]] = pytest.StashKey()  # those used since the last report
_ITEM: pytest.StashKey[pytest.Item] = pytest.StashKey()  # the latest test to have begun
_DRILLED: pytest.StashKey[bool] = pytest.StashKey()  # the test uses a drill


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    add_to(parser)
    # This is our first hook, and the only one before pytest reads the options of its plugins.
    if isinstance(config := pluginmanager.get_plugin("pytestconfig"), pytest.Config):
        config.add_cleanup(partial(_report_if_never_configured, config))


@pytest.hookimpl(wrapper=True)  # so that it comes before any conftest.py is imported
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    _point_session_if_asked(early_config)
    return (yield)


def _report_if_never_configured(config: pytest.Config) -> None:
    """pytest stops that early for a wrong option, or a conftest.py that cannot be imported."""
    early = getattr(config, "known_args_namespace", None)  # pytest has read its own options
    if _ACTIVE not in config.stash and early and not early.version:
        report_failed_start(config)


def _point_session_if_asked(early_config: pytest.Config) -> None:
    scope = early_config.getini("tooldrill_env")
    if scope == "session":
        from .fixture import point_session_here

        point_session_here(early_config)
    elif scope != "test":
        raise pytest.UsageError(f"tooldrill_env must be 'test' or 'session', not {scope!r}")


def pytest_configure(config: pytest.Config) -> None:
    active = config.stash.setdefault(_ACTIVE, [])

    def listener(drill: Drill) -> None:
        active.append(drill)
        if item := config.stash.get(_ITEM, None):
            drill._excuse = partial(_excuse, item)

    LISTENERS.append(listener)
    config.add_cleanup(lambda: LISTENERS.remove(listener))
    if not hasattr(config, "workerinput"):  # xdist's workers report to the controller
        config.pluginmanager.register(Collector(config), "tooldrill-results")
        config.pluginmanager.register(Shortener(), "tooldrill-shortener")


def _excuse(item: pytest.Item, run: Run) -> None:
    from .baselines import excuse

    audit_test = item.stash.get(AUDIT_TEST, None)
    if audit_test is None or audit_test.is_drilling:
        excuse(item, run)


@pytest.fixture
def drill(request: pytest.FixtureRequest) -> Iterator[Drill]:
    """Plays the model to the app under test, and fails the test if the app's loop has an error."""
    from .fixture import open_drill

    with open_drill(request) as opened:
        request.node.stash[_DRILL] = opened
        if _CALL in request.node.stash:  # the test has called getfixturevalue
            _judge_at_the_end(request.node)
        yield opened


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    item.config.stash[_ACTIVE].clear()  # such as one that ran during collection
    item.config.stash[_ITEM] = item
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
    if _CALL in item.stash:  # this is a subtest's report, and the test goes on
        if error and _DRILL in item.stash:
            item.stash[_DRILL]._target.test_caught(error)
            item.stash[_DRILL]._subtest_failed = True
        drills = [*active, item.stash[_DRILL]] if _DRILL in item.stash else active
        report.tooldrill = describe(report, item, error, drills, subtest=True)
        return report
    if _DRILL in item.stash and call.when != "setup":
        active.append(item.stash[_DRILL])
        del item.stash[_DRILL]  # pytest keeps every item to the end, and transcripts are large
    report.tooldrill = describe(report, item, error, active)
    active.clear()
    if call.when == "teardown" and (notes := item.stash.get(NOTES, None)):
        report.tooldrill_notes = notes
    if call.when == "teardown" and TOOL_USE in item.stash:
        report.tooldrill_tool_use = item.stash[TOOL_USE]()
    return report


def _asks_for_drill(item: pytest.Item) -> bool:
    """Say whether a test uses our fixture, and not a suite's own `drill`, even if it is skipped."""
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).get("drill", ())
    return any(each.func.__module__ == __name__ for each in known[-1:]) or any(
        "drill" in each.argnames for each in known
    )
