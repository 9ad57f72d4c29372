"""Watching and stubbing an app's tools, wherever they are held.

The function object stays the same and its `__code__` is swapped, so a dict, a decorator or a
thread that already holds it is covered too.
"""

from __future__ import annotations

import contextlib
import enum
import inspect
import itertools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from . import lookup
from .lookup import CannotWatch
from .stand_in import is_stand_in, stand_in


class _Real(enum.Enum):
    RESULT = "what the tool returns"


REAL = _Real.RESULT  # a stub may return None, so None cannot mean "not given"


@dataclass
class Stub:
    returns: Any = REAL
    raises: BaseException | type[BaseException] | None = None
    delay: float = 0  # before its first run only
    interrupts: bool = False  # its first run only: KeyboardInterrupt, or CancelledError if async


@dataclass
class ToolRun:
    """One run of a watched function."""

    tool: str  # as the model knows it
    arguments: dict[str, Any]  # by parameter name: no `self`, and none that is at its default
    after: int  # how many requests had come when it started
    defaults: dict[str, Any] = field(default_factory=dict)  # the others, whether passed or not
    inside: int | None = None  # the `after` of another tool's run, of which this is a part
    finished: bool = False
    result: Any = None
    error: BaseException | None = None
    stubbed: bool = False
    number: int = field(default_factory=itertools.count().__next__)  # in the order of starting

    def arguments_with(self, names: Iterable[str]) -> dict[str, Any]:
        """Also those of these parameters that are at their defaults."""
        at_default = {name: self.defaults[name] for name in names if name in self.defaults}
        return {**self.arguments, **at_default}


_current: ContextVar[ToolRun | None] = ContextVar("the watched tool that is running", default=None)


@dataclass(eq=False)
class Watch:
    """One tool under the spy."""

    given: str  # the name that the user gave, or the function's own
    target: Any
    name: str  # as the model knows it, which may be behind a prefix
    runs: list[ToolRun] = field(default_factory=list)


class Spy:
    def __init__(
        self, clock: Callable[[], int], tell: Callable[[ToolRun], None] = lambda run: None
    ) -> None:
        self.tell = tell  # of each run, as it starts and as it ends
        self.clock = clock  # how many requests have come
        self.runs: list[ToolRun] = []
        self.stubs: dict[str, Stub] = {}  # by either of a watch's names
        self._hooks: dict[FunctionType, _Hook] = {}
        self._watches: list[Watch] = []
        self._pending: list[Watch] = []  # whose functions are still to be found by name
        self._offered: set[str] = set()

    @property
    def names(self) -> set[str]:
        return {watch.name for hook in self._hooks.values() for watch in hook.watches}

    def watch(self, target: Any, name: str | None = None) -> Watch:
        """Raises CannotWatch. A string is a function's name, and is looked up in `resolve`."""
        functions = [] if isinstance(target, str) else lookup.functions_of(target)
        watch = self._earlier(functions, target)
        if watch is None:
            default = lookup.name_of(target) if functions else target
            watch = Watch(default, target, default)
            self._watches.append(watch)
            self._pending += [] if functions else [watch]
        if name:
            watch.given = watch.name = name
        self._hook(functions, watch)
        return watch

    def stub(self, name: str, stub: Stub) -> None:
        self.stubs[name] = replace(stub)  # a first run changes it
        for watch in self._watches:
            if name in (watch.given, watch.name):
                lookup.clear_caches(watch.target)  # which would answer in the stub's place

    def resolve(self) -> None:
        """By the first request, a closure that the app builds for itself exists too."""
        while self._pending:
            self._hook(lookup.functions_of(self._pending[0].target), self._pending[0])
            del self._pending[0]

    def offer(self, tools: Iterable[str]) -> None:
        """Take the names of a request's tools, which may have a framework's prefix."""
        self._offered.update(tools)
        given = [watch.given for watch in self._watches]
        known_as = lookup.offered_names(given, self._offered, functions=given)
        for watch in self._watches:
            watch.name = known_as.get(watch.given, watch.given)

    def restore(self) -> None:
        while self._hooks:
            self._hooks.popitem()[1].restore()
        for watch in self._watches:
            if any(run.stubbed for run in watch.runs):
                lookup.clear_caches(watch.target)  # which would keep the stub's result

    def _earlier(self, functions: list[FunctionType], target: Any) -> Watch | None:
        """The watch that this tool already has."""
        if not functions:
            return next(
                (w for w in self._watches if type(w.target) is str and w.target == target), None
            )
        function = functions[0]
        watches = self._hooks[function].watches if function in self._hooks else []
        owner = lookup.owner_of(target, function)
        return next((w for w in watches if lookup.owner_of(w.target, function) is owner), None)

    def _hook(self, functions: list[FunctionType], watch: Watch) -> None:
        for function in functions:
            if function not in self._hooks:
                if is_stand_in(function):
                    raise CannotWatch(f"cannot watch {watch.given}: another drill is watching it")
                self._hooks[function] = _Hook(self, function)
            if watch not in self._hooks[function].watches:
                self._hooks[function].watches.append(watch)


class _Hook:
    """Stands between one function and its callers."""

    def __init__(self, spy: Spy, function: FunctionType) -> None:
        self.watches: list[Watch] = []  # several, where tool objects share a method
        self._spy, self._function = spy, function
        self._code = code = function.__code__
        self._real = FunctionType(code, function.__globals__, None, None, function.__closure__)
        run = self._run_async if code.co_flags & inspect.CO_COROUTINE else self._run
        function.__code__ = stand_in(code, run, self._leave_the_traceback)

    def restore(self) -> None:
        self._function.__code__ = self._code

    def _run(self, *values: Any) -> Any:
        __tracebackhide__ = True
        with self._recorded(values) as (run, stub):
            if stub.delay:
                time.sleep(stub.delay)
            if stub.interrupts:
                raise KeyboardInterrupt
            run.result = result = _stubbed(stub) if run.stubbed else self._call_real(values)
        return result

    async def _run_async(self, *values: Any) -> Any:
        __tracebackhide__ = True
        import asyncio  # slow to import, and most apps have no use for it

        with self._recorded(values) as (run, stub):
            if stub.delay:
                await asyncio.sleep(stub.delay)
            if stub.interrupts:
                raise asyncio.CancelledError
            run.result = result = _stubbed(stub) if run.stubbed else await self._call_real(values)
        return result

    def _split(
        self, values: tuple[Any, ...]
    ) -> tuple[dict[str, Any], tuple[Any, ...], dict[str, Any]]:
        """The named parameters, `*args` and `**kwargs`."""
        code = self._code
        count = code.co_argcount + code.co_kwonlyargcount
        named = {name: values[index] for index, name in enumerate(code.co_varnames[:count])}
        rest = values[count] if code.co_flags & inspect.CO_VARARGS else ()
        return named, rest, values[-1] if code.co_flags & inspect.CO_VARKEYWORDS else {}

    def _call_real(self, values: tuple[Any, ...]) -> Any:
        named, rest, more = self._split(values)
        positional = self._code.co_argcount
        keywords = dict(list(named.items())[positional:])
        return self._real(*values[:positional], *rest, **keywords, **more)

    def _new_run(self, name: str, values: tuple[Any, ...]) -> ToolRun:
        code, function = self._code, self._function
        named, rest, more = self._split(values)
        defaults = dict(function.__kwdefaults__ or {})
        for back, default in enumerate((function.__defaults__ or ())[::-1][: code.co_argcount]):
            defaults[code.co_varnames[code.co_argcount - 1 - back]] = default
        if rest:
            named[code.co_varnames[len(named)]] = rest
        run = ToolRun(name, {}, self._spy.clock())
        for key, value in {**named, **more}.items():
            if key not in ("self", "cls"):
                is_default = key in defaults and value is defaults[key]
                (run.defaults if is_default else run.arguments)[key] = _snapshot(value)
        return run

    def _watch_for(self, values: tuple[Any, ...]) -> Watch | None:
        """None for the run of another tool object, which only shares this method."""
        caller = values[0] if values else None
        owners = [(watch, lookup.owner_of(watch.target, self._function)) for watch in self.watches]
        owners.reverse()  # the latest wins
        for watch, owner in owners:
            if owner is caller:
                return watch
        # The app may have made an instance of its own.
        for watch, owner in owners:
            if lookup.own_name(owner) != watch.given or lookup.own_name(caller) == watch.given:
                return watch
        return None

    def _stub_for(self, watch: Watch) -> Stub:
        stubs = self._spy.stubs
        stub = stubs.get(watch.name) or stubs.get(watch.given) or Stub()
        now = replace(stub)
        stub.delay, stub.interrupts = 0, False
        return now

    @contextlib.contextmanager
    def _recorded(self, values: tuple[Any, ...]) -> Iterator[tuple[ToolRun, Stub]]:
        watch, outer = self._watch_for(values), _current.get()
        if watch is None:
            yield ToolRun("", {}, 0), Stub()
            return
        run, stub = self._new_run(watch.name, values), self._stub_for(watch)
        run.stubbed = stub.returns is not REAL or stub.raises is not None or stub.interrupts
        run.inside = outer.after if outer else None
        # Recursion, or a method that hands on to the tool's other one, is still the same run.
        is_new = not (outer and (outer.tool, outer.after) == (run.tool, run.after))
        if is_new:
            self._spy.runs.append(run)
            watch.runs.append(run)
            self._spy.tell(run)
        token = _current.set(run)
        try:
            yield run, stub
        except BaseException as error:
            run.error = error
            raise
        finally:
            run.finished, run.result = True, _snapshot(run.result)
            if is_new:
                self._spy.tell(run)
            with contextlib.suppress(ValueError):  # an abandoned coroutine is closed elsewhere
                _current.reset(token)

    def _leave_the_traceback(self) -> None:
        """What the real function raises must look as if it had been called directly."""
        _, error, trace = sys.exc_info()
        while trace and trace.tb_frame.f_code is not self._code:
            trace = trace.tb_next
        if error and trace:
            error.with_traceback(trace)


def _stubbed(stub: Stub) -> Any:
    __tracebackhide__ = True
    if isinstance(stub.raises, BaseException):
        raise stub.raises.with_traceback(None)  # it may have been raised before
    if stub.raises is not None:
        raise stub.raises
    return stub.returns


def _snapshot(value: Any) -> Any:
    """The tool or the app may go on to change a list or a dict. Its own objects are left alone."""
    copies: dict[int, Any] = {}

    def copied(item: Any) -> Any:
        if type(item) not in (dict, list):
            return item
        if id(item) not in copies:
            copy = copies[id(item)] = item.copy()
            for key in list(copy) if type(copy) is dict else range(len(copy)):
                copy[key] = copied(copy[key])
        return copies[id(item)]

    try:
        return copied(value)
    except RecursionError:
        return value
