"""The hook that records each run of one function, and may answer with a stub.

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
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FrameType, FunctionType
from typing import Any, Protocol

from . import calls, lookup, made_up
from .calls import Called
from .stand_in import stand_in


class _Real(enum.Enum):
    RESULT = "what the tool returns"


REAL = _Real.RESULT  # a stub may return None, so None cannot mean "not given"


@dataclass
class Stub:
    returns: Any = REAL
    raises: BaseException | type[BaseException] | None = None
    delay: float = 0  # before its first run only
    interrupts: bool = False  # its first run only: KeyboardInterrupt, or CancelledError if async
    made_up: bool = False  # it returns a value that fits the function's annotation
    echoes: bool = False  # in place of made-up text it returns its argument, as an answer tool does
    recorded: list[tuple[Any, str]] = field(default_factory=list)  # arguments, and result as text
    adapts: bool = False  # `returns` is JSON, which may stand for the class that is annotated

    @property
    def replaces(self) -> bool:
        """Whether the tool's body never runs."""
        return self.returns is not REAL or self.raises is not None or self.made_up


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
    made_up: bool = False  # it was we, and not the user, who chose the stub's value
    caller: str = ""  # the file and line from which it was called
    number: int = field(default_factory=itertools.count().__next__)  # in the order of starting

    def arguments_with(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the arguments, and add those of these parameters that are at their defaults."""
        at_default = {name: self.defaults[name] for name in names if name in self.defaults}
        return {**self.arguments, **at_default}


current_run: ContextVar[ToolRun | None] = ContextVar("the running tool", default=None)


@dataclass(eq=False)
class Watch:
    """One tool under the spy."""

    given: str  # the name that the user gave, or the function's own
    target: Any
    name: str  # as the model knows it, which may be behind a prefix
    runs: list[ToolRun] = field(default_factory=list)
    is_named: bool = False  # it was given a name, so another name means another tool


class Recorder(Protocol):
    """What a hook needs from the spy that it belongs to."""

    clock: Callable[[], int]
    called: Callable[[], Called]
    interruption: Callable[[], BaseException]
    tell: Callable[[ToolRun], None]
    keeps_runs: bool
    runs: list[ToolRun]
    stubs: dict[str, Stub]


class Hook:
    """Stands between one function and its callers."""

    def __init__(self, spy: Recorder, function: FunctionType) -> None:
        self.watches: list[Watch] = []  # several, where tools share a method or a dispatcher
        self._spy, self._function = spy, function
        self._code = code = function.__code__
        self._real = FunctionType(code, function.__globals__, None, None, function.__closure__)
        run = self._run_async if code.co_flags & inspect.CO_COROUTINE else self._run
        function.__code__ = stand_in(code, run, self._leave_the_traceback)

    def restore(self) -> None:
        self._function.__code__ = self._code

    def disable(self) -> None:
        """Make the function return None from now on, even to a finaliser that calls it."""
        is_async = self._code.co_flags & inspect.CO_COROUTINE
        # These have no globals, through which they would keep the app's modules alive.
        skip, skip_async = (FunctionType(each.__code__, {}) for each in (_skip, _skip_async))
        self._function.__code__ = stand_in(self._code, skip_async if is_async else skip, skip)

    def _run(self, *values: Any) -> Any:
        __tracebackhide__ = True
        with self._recorded(values) as (run, stub):
            if stub.delay:
                time.sleep(stub.delay)
            if stub.interrupts:
                raise self._spy.interruption()
            run.result = result = (
                self._stubbed(stub, run) if run.stubbed else self._call_real(values)
            )
        return result

    async def _run_async(self, *values: Any) -> Any:
        __tracebackhide__ = True
        import asyncio  # slow to import, and most apps have no use for it

        with self._recorded(values) as (run, stub):
            if stub.delay:
                await asyncio.sleep(stub.delay)
            if stub.interrupts:
                raise asyncio.CancelledError
            run.result = result = (
                self._stubbed(stub, run) if run.stubbed else await self._call_real(values)
            )
        return result

    def _stubbed(self, stub: Stub, run: ToolRun) -> Any:
        __tracebackhide__ = True
        if isinstance(stub.raises, BaseException):
            raise stub.raises.with_traceback(None)  # it may have been raised before
        if stub.raises is not None:
            raise stub.raises
        if stub.recorded:
            text = calls.take_result(stub.recorded, {**run.defaults, **run.arguments})
            return made_up.from_text(text, self._function)
        if stub.made_up:
            value = made_up.made_up(self._function)
            echoes = stub.echoes and isinstance(value, str)
            return next(iter(run.arguments.values()), value) if echoes else value
        return made_up.adapted(stub.returns, self._function) if stub.adapts else stub.returns

    def _split(
        self, values: tuple[Any, ...]
    ) -> tuple[dict[str, Any], tuple[Any, ...], dict[str, Any]]:
        """Return the named parameters, `*args` and `**kwargs`."""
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

    def _new_run(self, watch: Watch, values: tuple[Any, ...]) -> ToolRun:
        code, function = self._code, self._function
        named, rest, more = self._split(values)
        defaults = dict(function.__kwdefaults__ or {})
        for back, default in enumerate((function.__defaults__ or ())[::-1][: code.co_argcount]):
            defaults[code.co_varnames[code.co_argcount - 1 - back]] = default
        if rest:
            named[code.co_varnames[len(named)]] = rest
        if isinstance(watch.target, type) and named.keys() == {"self"}:
            more = calls.fields_of(named["self"])  # the app has made the object of the arguments
        run = ToolRun(watch.name, {}, self._spy.clock())
        for key, value in {**named, **more}.items():
            if key not in ("self", "cls"):
                is_default = key in defaults and value is defaults[key]
                (run.defaults if is_default else run.arguments)[key] = _snapshot(value)
        return run

    def _watch_for(self, values: tuple[Any, ...]) -> Watch | None:
        """Return the watch that this call is for, or None if it is for an unwatched tool."""
        watches = self._callers(values[0] if values else None)
        stubbed = [watch for watch in watches if self._stub_of(watch).replaces]
        if len({watch.name for watch in watches}) > 1 or (watches and self._may_be_shared(watches)):
            names = [watch.name for watch in (*stubbed, *watches)]
            meant = calls.meant(names, values, self._spy.called())
            # Where it is not clear which tool is meant, none that is stubbed may run.
            return next((w for w in watches if w.name == meant), stubbed[0] if stubbed else None)
        return watches[0] if watches else None

    def _may_be_shared(self, watches: Sequence[Watch]) -> bool:
        """Say whether this may be a dispatcher, which also serves tools that are not watched."""
        watch = watches[0]
        return watch.is_named and lookup.name_of(watch.target) != watch.given

    def _callers(self, caller: Any) -> list[Watch]:
        """Return the watches that a call on this object may be for, the latest first."""
        owners = [(watch, lookup.owner_of(watch.target, self._function)) for watch in self.watches]
        owners.reverse()
        if exact := [w for w, owner in owners if owner is caller or w.target is type(caller)]:
            return exact
        # The app may have made an instance of its own.
        return [
            watch
            for watch, owner in owners
            if lookup.own_name(owner) != watch.given or lookup.own_name(caller) == watch.given
        ]

    def _stub_of(self, watch: Watch) -> Stub:
        return self._spy.stubs.get(watch.name) or self._spy.stubs.get(watch.given) or Stub()

    def _stub_for(self, watch: Watch) -> Stub:
        stub = self._stub_of(watch)
        now = replace(stub)
        stub.delay, stub.interrupts = 0, False
        return now

    @contextlib.contextmanager
    def _recorded(self, values: tuple[Any, ...]) -> Iterator[tuple[ToolRun, Stub]]:
        watch, outer = self._watch_for(values), current_run.get()
        if watch is None:
            yield ToolRun("", {}, 0), Stub()
            return
        run, stub = self._new_run(watch, values), self._stub_for(watch)
        run.stubbed, run.made_up = stub.replaces or stub.interrupts, stub.made_up
        run.inside, run.caller = outer.after if outer else None, self._caller()
        # Recursion, or a method that hands on to the tool's other one, is still the same run.
        is_new = not (outer and (outer.tool, outer.after) == (run.tool, run.after))
        if is_new and self._spy.keeps_runs:
            self._spy.runs.append(run)
            watch.runs.append(run)
        if is_new:
            self._spy.tell(run)
        token = current_run.set(run)
        try:
            yield run, stub
        except BaseException as error:
            run.error = error
            raise
        finally:
            run.finished, run.result = True, _snapshot(run.result)
            if is_new:
                self._spy.tell(run)
            if not self._spy.keeps_runs:  # its traceback leads back here, which would be a cycle
                run.error = None
            with contextlib.suppress(ValueError):  # an abandoned coroutine is closed elsewhere
                current_run.reset(token)

    def _caller(self) -> str:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code is not self._function.__code__:
            frame = frame.f_back
        caller = frame and frame.f_back
        return f"{caller.f_code.co_filename}:{caller.f_lineno}" if caller else ""

    def _leave_the_traceback(self) -> None:
        """Remove our frames from the traceback, as if the real function had been called alone."""
        _, error, trace = sys.exc_info()
        while trace and trace.tb_frame.f_code is not self._code:
            trace = trace.tb_next
        if error and trace:
            error.with_traceback(trace)


def _skip(*values: Any) -> None:
    pass


async def _skip_async(*values: Any) -> None:
    pass


def _snapshot(value: Any) -> Any:
    """Copy lists and dicts, which the app may change later. Its own objects are not copied."""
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
