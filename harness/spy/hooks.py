"""Watching and stubbing an app's tools, wherever they are held.

The function object stays the same and its `__code__` is swapped, so a dict, a decorator or a
thread that already holds it is covered too.
"""

from __future__ import annotations

import asyncio
import contextlib
import copy
import inspect
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from tooldrill.harness.judge.evidence import ToolRun
from tooldrill.mockserver.scenario import UNSET
from tooldrill.mockserver.support.errors import UsageError

from . import lookup

_inside: ContextVar[bool] = ContextVar("inside a watched tool", default=False)


@dataclass(slots=True)
class Stub:
    returns: Any = UNSET
    raises: BaseException | type[BaseException] | None = None
    delay: float = 0  # before its first run only


class Spy:
    def __init__(self, clock: Callable[[], int]) -> None:
        self.clock = clock  # how many requests have come
        self.runs: list[ToolRun] = []
        self.stubs: dict[str, Stub] = {}
        self._hooks: dict[FunctionType, _Hook] = {}
        self._pending: dict[str, str] = {}  # functions to find by name, by their tools' names

    @property
    def names(self) -> set[str]:
        return {hook.name for hook in self._hooks.values()}

    def watch(self, target: Any, name: str | None = None) -> str:
        """Gives the tool's name. A string is looked up in `resolve`."""
        if isinstance(target, str):
            self._pending[name or target] = target
            return name or target
        return self._hook(lookup.functions_of(target), name, lookup.name_of(target))

    def resolve(self) -> None:
        """By the first request, a closure that the app builds for itself exists too."""
        for name, target in list(self._pending.items()):
            self._hook(lookup.functions_of(target), name, target)
            del self._pending[name]

    def _hook(self, functions: list[FunctionType], name: str | None, default: str) -> str:
        for function in functions:
            if function not in self._hooks:
                if lookup.is_ours(function):
                    raise UsageError(f"cannot watch {default}: another drill is watching it")
                self._hooks[function] = _Hook(self, function, name or default)
            self._hooks[function].name = name = name or self._hooks[function].name
        return name or default

    def restore(self) -> None:
        while self._hooks:
            self._hooks.popitem()[1].restore()


@cache
def _trampoline(free: int, is_async: bool) -> CodeType:
    """Code that hands its arguments to a constant. It must have as many free variables."""
    names = ", ".join(f"v{index}" for index in range(free)) or "None"
    call = "await 'hook'.run_async" if is_async else "'hook'.run"
    source = (
        f"def outer({names if free else ''}):\n"
        f"    {'async ' * is_async}def tool(*args, **kwargs):\n"
        f"        if False: {names}\n"
        f"        return {call}(args, kwargs)\n"
    )
    code = compile(source, "<tooldrill spy>", "exec")
    for _ in ("outer", "tool"):
        code = next(const for const in code.co_consts if isinstance(const, CodeType))
    return code


class _Hook:
    def __init__(self, spy: Spy, function: FunctionType, name: str) -> None:
        self.name, self._spy, self._function = name, spy, function
        code = function.__code__
        real = FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        for attribute in (
            "__kwdefaults__",
            "__annotations__",
            "__doc__",
            "__qualname__",
            "__module__",
        ):
            setattr(real, attribute, getattr(function, attribute))
        self._real, self._signature = real, inspect.signature(real)
        ours = _trampoline(len(code.co_freevars), bool(code.co_flags & inspect.CO_COROUTINE))
        consts = tuple(self if const == "hook" else const for const in ours.co_consts)
        function.__code__ = ours.replace(co_consts=consts, co_name=code.co_name)
        function.__dict__["__wrapped__"] = real  # for frameworks that read its signature or source

    def restore(self) -> None:
        self._function.__code__ = self._real.__code__
        self._function.__dict__.pop("__wrapped__", None)

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        try:
            given = dict(self._signature.bind(*args, **kwargs).arguments)
        except TypeError:
            return None
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                given.update(given.pop(name, {}))
        return {k: _snapshot(v) for k, v in given.items() if k not in ("self", "cls")}

    @contextlib.contextmanager
    def _running(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Iterator[tuple[ToolRun, Stub]]:
        given = self._arguments(args, kwargs)
        bound = given is not None
        run = ToolRun(self.name, kwargs if given is None else given, self._spy.clock(), bound)
        stub = self._spy.stubs.get(self.name, Stub()) if run.bound else Stub()
        run.stubbed = stub.returns is not UNSET or stub.raises is not None
        delay, stub.delay = stub.delay, 0
        if not _inside.get():  # one tool's use of another is not the loop's doing
            self._spy.runs.append(run)
        token = _inside.set(True)
        try:
            yield run, Stub(stub.returns, stub.raises, delay)
        except BaseException as error:
            run.error = error
            raise
        finally:
            _inside.reset(token)
            run.finished, run.result = True, _snapshot(run.result)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        with self._running(args, kwargs) as (run, stub):
            if stub.delay:
                time.sleep(stub.delay)
            run.result = result = _stubbed(stub) if run.stubbed else self._real(*args, **kwargs)
        return result

    async def run_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        with self._running(args, kwargs) as (run, stub):
            if stub.delay:
                await asyncio.sleep(stub.delay)
            result = _stubbed(stub) if run.stubbed else await self._real(*args, **kwargs)
            run.result = result
        return result


def _stubbed(stub: Stub) -> Any:
    if stub.raises is not None:
        raise stub.raises
    return stub.returns


def _snapshot(value: Any) -> Any:
    """The tool or the app may go on to change a list or a dict."""
    if type(value) in (dict, list):
        with contextlib.suppress(Exception):
            return copy.deepcopy(value)
    return value
