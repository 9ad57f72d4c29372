"""`@tooldrill.audit`: one pytest test for each drill."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, overload

import pytest

from tooldrill.harness import settings
from tooldrill.harness.audit import drills as table
from tooldrill.harness.audit.calls import Choice
from tooldrill.harness.drill import WORDING, Endings, Stubs, stubs_in
from tooldrill.harness.spy import lookup
from tooldrill.harness.spy.stubbing import Stubbing
from tooldrill.mockserver.support.errors import UsageError

from .audit_case import Case, Decorated

_Test = TypeVar("_Test", bound=Callable[..., Any])
_HOW = (
    "Write @tooldrill.audit(stub_tools=True) to audit the app without running its tools. To let "
    "tools really run, name them with @tooldrill.audit(tools=[…])."
)


@overload
def audit(test: _Test, /) -> _Test: ...
@overload
def audit(
    *,
    tools: Iterable[Any] | Mapping[str, Any] = (),
    all_tools: bool = False,
    stub_tools: bool = False,
    stub: Stubs = (),
    calls_from: str | os.PathLike[str] | None = None,
    drills: Iterable[str] = (),
    all_drills: bool = False,
    answer_tool: str | None = None,
    gives_up_with: Endings = (),
    provider: str | None = None,
) -> Callable[[_Test], _Test]: ...
def audit(
    test: Any = None,
    /,
    *,
    tools: Iterable[Any] | Mapping[str, Any] = (),
    all_tools: bool = False,
    stub_tools: bool = False,
    stub: Stubs = (),
    calls_from: str | os.PathLike[str] | None = None,
    drills: Iterable[str] = (),
    all_drills: bool = False,
    answer_tool: str | None = None,
    gives_up_with: Endings = (),
    provider: str | None = None,
) -> Any:
    """Turn a test that runs the app into one test for each of the audit's drills.

    With `stub_tools` no tool runs: each that can be stubbed answers with a made-up value. `stub`
    is for single tools: functions or names, or a mapping from those to the values to return.
    The audit really runs only `tools`, or every tool with `all_tools`. Give the functions,
    or a mapping from the model's names to them, and they are watched too; a bare name is only
    called. `calls_from` is a scenario or a cassette with realistic arguments. `drills` narrows the
    audit to some drills or families, and `all_drills` adds other providers' faults.
    `answer_tool` names the tool that carries the final answer.
    `gives_up_with` names the exception classes and exit codes that are on purpose.
    `provider` names the OpenAI-compatible server that the app is written for.
    """
    __tracebackhide__ = True
    tools = _several(tools)
    named = (
        dict(tools)
        if isinstance(tools, Mapping)
        else {tool if isinstance(tool, str) else lookup.name_of(tool): tool for tool in tools}
    )
    functions = {name: tool for name, tool in named.items() if not isinstance(tool, str)}
    stubbed, stubbed_functions = stubs_in(stub)
    if stub_tools and all_tools:
        raise UsageError("stub_tools runs no tool, and all_tools runs every one. Give one of them.")
    if both := [name for name in named if name in stubbed]:
        raise UsageError(f"`tools` lets {both[0]} run, and `stub` does not. Give one of them.")
    functions |= stubbed_functions
    # A tool that is never called gets a stub too, since a bug in the app's dispatch may reach it.
    everything = stub_tools or (bool(stubbed) and not all_tools)
    real = [*named, *filter(None, [answer_tool])]
    stubbing = Stubbing(everything, stubbed, real, wording=WORDING)
    choice = Choice(
        named, all_tools, answer_tool, how=_HOW, stub_tools=stub_tools, stubbing=stubbing
    )
    drills = list(_several(drills))

    def decorate(function: _Test) -> _Test:
        __tracebackhide__ = True
        try:
            server = _settings_near(function).with_provider(provider).provider
            chosen = table.select(drills, everything=all_drills, spy=True, provider=server)
        except UsageError as error:  # pytest then shows the user's line, and none of ours
            raise error.with_traceback(None) from None
        if choice.is_empty:
            chosen = chosen[:1]  # one test is enough to fail and list the app's tools
        shared = Decorated(chosen, choice, functions, calls_from, gives_up_with, provider)
        cases = [pytest.param(Case(shared, each), id=each.name) for each in chosen]
        function = pytest.mark.usefixtures("drill")(function)
        marked: _Test = pytest.mark.parametrize("drill", cases, indirect=True)(function)
        return marked

    return decorate(test) if test else decorate


def _several(given: Any) -> Any:
    """Let one tool or name stand for a list of one."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else given


def _settings_near(test: Callable[..., Any]) -> settings.Settings:
    """Find the settings from the test's file, since pytest's config is out of reach at import."""
    try:
        return settings.load(Path(inspect.getfile(inspect.unwrap(test))).parent)
    except UsageError:  # the fixture reports it, for each test
        return settings.Settings()
