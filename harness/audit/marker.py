"""`@tooldrill.audit`: one pytest test for each drill."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, overload

import pytest

from tooldrill.mockserver.errors import UsageError
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import Scenario

from .. import finder
from ..drill import Drill
from ..findings import Run
from ..trial import Trial
from . import drills as table
from .improviser import Improviser, Profile
from .kit import Choice, read_examples

_Test = TypeVar("_Test", bound=Callable[..., Any])
_HOW = "with @tooldrill.audit(tools=[…])"


@dataclass(slots=True)
class _Audit:
    tools: dict[str, Any]  # by name. A string is a tool that cannot be watched
    all_tools: bool
    calls_from: str | os.PathLike[str] | None
    profiles: dict[str, Profile] = field(default_factory=dict)  # by the test's other parameters


@dataclass(slots=True)
class Case:
    """The parameter of the `drill` fixture in one of an audit's tests."""

    audit: _Audit
    exercise: table.Exercise
    source: Improviser | None = None

    def begin(self, drill: Drill, variant: str) -> None:
        audit, exercise = self.audit, self.exercise
        if variant not in audit.profiles:
            examples = read_examples(drill._locate(audit.calls_from))[0] if audit.calls_from else ()
            audit.profiles[variant] = Profile(Choice(audit.tools, audit.all_tools, examples))
        profile = audit.profiles[variant]
        watched = {name: tool for name, tool in audit.tools.items() if not isinstance(tool, str)}
        if reason := profile.request and not self._problem(profile) and profile.why_not(exercise):
            drill.runs.append(Run(drill.name, skipped=reason, family=exercise.family))
            pytest.skip(reason)
        drill.watch(**watched)

        def stub(script: Scenario) -> None:
            if exercise.stub:
                name = script.steps[0].calls[0].name
                if name not in drill._spy.names:
                    raise CannotApply(f"{name} is not watched: give the audit the function itself")
                drill._spy.stubs[name] = replace(exercise.stub)

        self.source = Improviser(profile, exercise)
        self.source.on_script = stub
        drill._begin(
            Trial(drill.name, self.source, drill._options.settings, drill._options.command)
        )

    def _problem(self, profile: Profile) -> str | None:
        request = profile.request
        if request is None:
            return "the app offered no tools, so there is nothing to audit"
        return profile.choice.problem(request.tools, _HOW) if request.tools_known else None

    def end(self, drill: Drill, failure: BaseException | None) -> BaseException | None:
        """What the test must raise, given what the judge would have it raise."""
        source, self.source = self.source, None
        if source is None or not drill.runs:
            return failure
        run = drill.runs[-1]
        source.conclude(run)
        if run.exchanges and (problem := self._problem(source.profile)):
            drill.runs.clear()
            return UsageError(problem)
        return pytest.skip.Exception(run.skipped) if run.skipped else failure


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
) -> Any:
    """Turn a test that runs the app once into one test for each of the audit's drills.

    The audit calls only `tools`, or every tool with `all_tools`. Give the functions themselves,
    or a mapping from the model's names to them, and they are watched too; a bare name is only
    called. `calls_from` is a scenario or a cassette with realistic calls. `drills` narrows the
    audit to some drills or families, and `all_drills` adds other providers' faults.
    """
    tools = [tools] if isinstance(tools, str) else tools
    named = (
        dict(tools)
        if isinstance(tools, Mapping)
        else {tool if isinstance(tool, str) else finder.name_of(tool): tool for tool in tools}
    )
    shared = _Audit(named, all_tools, calls_from)
    chosen = table.select(drills, everything=all_drills, spy=True)
    if not (named or all_tools or calls_from):
        chosen = chosen[:1]  # which fails, with the list of the app's tools
    cases = [pytest.param(Case(shared, exercise), id=exercise.name) for exercise in chosen]

    def decorate(function: _Test) -> _Test:
        function = pytest.mark.usefixtures("drill")(function)
        marked: _Test = pytest.mark.parametrize("drill", cases, indirect=True)(function)
        return marked

    return decorate(test) if test else decorate
