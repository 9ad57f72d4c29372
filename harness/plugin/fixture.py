"""Opening, judging and closing the drill of one pytest test."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn

import pytest

from tooldrill.harness.drill import Drill, DrillFailed, Options
from tooldrill.harness.targets import environment
from tooldrill.harness.targets.in_process import target
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import UsageError

from .baselines import baseline_of, known_ending
from .options import command_of
from .project import settings_of
from .stash import AUDIT_TEST, NOTES

_RUN: pytest.StashKey[str] = pytest.StashKey()


def point_session_here(config: pytest.Config) -> None:
    stack = ExitStack()
    try:
        chosen = settings_of(config)
    except UsageError as error:
        raise pytest.UsageError(f"tooldrill: {error}") from None
    stack.enter_context(environment.applied(target.variables(environment.dummy_key(), chosen)))
    config.add_cleanup(stack.close)


def cassette_folder(module: Path) -> Path:
    return module.parent / "cassettes" / module.stem


def _cassette_name(test: str) -> str:
    """Make a safe file name of a test's name, whose parameters may hold any character."""
    safe = re.sub(r"[^\w.\[\]-]", "_", test, flags=re.ASCII).lstrip(".")[:120]
    digest = "" if safe == test else f"-{hashlib.sha256(values.encode(test)).hexdigest()[:8]}"
    return f"{safe}{digest}.yaml"


def _run_id(config: pytest.Config) -> str:
    """Return an id for this pytest run, which is the same in all of xdist's workers."""
    shared = getattr(config, "workerinput", {}).get("testrunuid")
    digest = hashlib.sha256(shared.encode() if shared else os.urandom(8)).hexdigest()
    return config.stash.setdefault(_RUN, f"run-{digest[:12]}")


def _fail(error: BaseException) -> NoReturn:
    text = str(error) if isinstance(error, DrillFailed) else f"tooldrill: {error}"
    raise pytest.fail.Exception(text, pytrace=False) from None


@contextmanager
def open_drill(request: pytest.FixtureRequest) -> Iterator[Drill]:
    config, item = request.config, request.node
    try:
        chosen = settings_of(config)
        baseline_of(config)  # now, so that a damaged one fails the test before its app runs
    except UsageError as error:
        _fail(error)
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    options = Options(
        chosen.adding(loose=config.getoption("drill_loose")),
        item.path.parent,
        cassette_folder(item.path) / _cassette_name(".".join([*classes, item.name])),
        command_of(item),
        config.getoption("drill_record"),
        config.getoption("drill_upstream"),
        run=_run_id(config),
        notes=item.stash.setdefault(NOTES, []),
    )
    try:
        drill = Drill(item.nodeid, _options=options).__enter__()
    except UsageError as error:
        _fail(error)
    try:
        yield drill
    finally:
        try:
            drill._close()
        except UsageError as error:
            _fail(error)


@contextmanager
def judging(item: pytest.Item, drill: Drill) -> Iterator[None]:
    """Judge the drill as the test's call ends, so that an error fails it and not its teardown."""
    __tracebackhide__ = True
    audit_test = item.stash.get(AUDIT_TEST, None)
    error: BaseException | None = None
    try:
        if audit_test:
            audit_test.begin(drill)
    except UsageError as problem:
        _fail(problem)
    try:
        yield
    except BaseException as raised:
        error = raised
    # A unittest.TestCase's test raises nothing: pytest keeps its exception for the report.
    kept = getattr(item, "_excinfo", None) if error is None else None
    failure = drill._finish(kept[0].value if kept else error, absorb=bool(audit_test))
    # If the app's exception ended the test and is in the baseline, the failure is expected.
    was_judged = failure and drill._live is None and not isinstance(failure, DrillFailed)
    if was_judged and drill.runs and (check := known_ending(drill.runs[-1])):
        failure = pytest.xfail.Exception(f"{check} is in the baseline")
    if kept and failure is kept[0].value:
        return
    if kept:
        del kept[0]
    if audit_test:
        failure = audit_test.end(drill, failure)
    if isinstance(failure, DrillFailed | UsageError):
        _fail(failure)
    if failure:
        raise failure
