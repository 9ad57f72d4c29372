"""`@tooldrill.audit`: one pytest test for each drill."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar, overload

import pytest

from tooldrill.harness.audit import drills as table
from tooldrill.harness.audit.calls import Choice
from tooldrill.harness.audit.drills import AuditDrill
from tooldrill.harness.audit.driver import Audit
from tooldrill.harness.audit.examples import read_examples
from tooldrill.harness.audit.source import AuditSource
from tooldrill.harness.drill import Drill, Endings
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.spy import lookup
from tooldrill.harness.spy.hooks import Spy
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.support.errors import UsageError

_Test = TypeVar("_Test", bound=Callable[..., Any])
_HOW = "with @tooldrill.audit(tools=[…])"


@dataclass(slots=True)
class _Decorated:
    """What the tests of one `@tooldrill.audit` share."""

    tools: dict[str, Any]  # by name. A string is a tool that cannot be watched
    all_tools: bool
    calls_from: str | os.PathLike[str] | None
    gives_up_with: Endings
    audits: dict[str, Audit] = field(default_factory=dict)  # by the test's other parameters


@dataclass(slots=True)
class Case:
    """The parameter of the `drill` fixture in one of an audit's tests."""

    shared: _Decorated
    audit_drill: AuditDrill

    def begin(self, drill: Drill, variant: str) -> tuple[Audit, AuditSource]:
        shared = self.shared
        drill._declare(shared.gives_up_with)
        if variant not in shared.audits:
            examples = (
                read_examples(drill._locate(shared.calls_from))[0] if shared.calls_from else ()
            )
            shared.audits[variant] = Audit(Choice(shared.tools, shared.all_tools, examples), _HOW)
        audit = shared.audits[variant]
        source = audit.begin(self.audit_drill, drill.name)
        if isinstance(source, Run):
            drill.runs.append(source)
            pytest.skip(source.skipped or "")
        drill.watch(
            **{name: tool for name, tool in shared.tools.items() if not isinstance(tool, str)}
        )
        source.on_script = partial(self._stub, drill._target.spy)
        drill._play(source)
        return audit, source

    def _stub(self, spy: Spy, script: Scenario) -> None:
        if stub := self.audit_drill.stub:
            name = script.steps[0].calls[0].name
            if name not in spy.names:
                raise CannotApply(f"{name} is not watched: give the audit the function itself")
            spy.stubs[name] = replace(stub)


def conclude(drill: Drill, audit: Audit, source: AuditSource) -> BaseException | None:
    """What an audit's test must raise in place of the judge's verdict, if anything."""
    if not drill.runs:
        return None
    run = audit.conclude(source, drill.runs[-1])
    if run.exchanges and (problem := audit.problem()):
        drill.runs.clear()
        return UsageError(problem)
    return pytest.skip.Exception(run.skipped) if run.skipped else None


@overload
def audit(test: _Test, /) -> _Test: ...
@overload
def audit(
    *,
    tools: Iterable[Any] | Mapping[str, Any] = (),
    all_tools: bool = False,
    calls_from: str | os.PathLike[str] | None = None,
    drills: Iterable[str] = (),
    all_drills: bool = False,
    gives_up_with: Endings = (),
) -> Callable[[_Test], _Test]: ...
def audit(
    test: Any = None,
    /,
    *,
    tools: Iterable[Any] | Mapping[str, Any] = (),
    all_tools: bool = False,
    calls_from: str | os.PathLike[str] | None = None,
    drills: Iterable[str] = (),
    all_drills: bool = False,
    gives_up_with: Endings = (),
) -> Any:
    """Turn a test that runs the app once into one test for each of the audit's drills.

    The audit calls only `tools`, or every tool with `all_tools`. Give the functions themselves,
    or a mapping from the model's names to them, and they are watched too; a bare name is only
    called. `calls_from` is a scenario or a cassette with realistic calls. `drills` narrows the
    audit to some drills or families, and `all_drills` adds other providers' faults.
    `gives_up_with` names the exception classes and exit codes that are on purpose.
    """
    tools = [tools] if isinstance(tools, str) else tools
    named = (
        dict(tools)
        if isinstance(tools, Mapping)
        else {tool if isinstance(tool, str) else lookup.name_of(tool): tool for tool in tools}
    )
    shared = _Decorated(named, all_tools, calls_from, gives_up_with)
    chosen = table.select(drills, everything=all_drills, spy=True)
    if not (named or all_tools or calls_from):
        chosen = chosen[:1]  # which fails, with the list of the app's tools
    cases = [pytest.param(Case(shared, each), id=each.name) for each in chosen]

    def decorate(function: _Test) -> _Test:
        function = pytest.mark.usefixtures("drill")(function)
        marked: _Test = pytest.mark.parametrize("drill", cases, indirect=True)(function)
        return marked

    return decorate(test) if test else decorate
