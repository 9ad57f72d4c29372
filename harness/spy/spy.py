"""`Spy` keeps the list of an app's watched tools, with their stubs and their runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

from . import lookup
from .calls import Called
from .hooks import Hook, Stub, ToolRun, Watch, current_run
from .lookup import CannotWatch
from .stand_in import is_stand_in


class Spy:
    def __init__(
        self,
        clock: Callable[[], int],
        tell: Callable[[ToolRun], None] = lambda run: None,
        *,
        keeps_runs: bool = True,
    ) -> None:
        self.keeps_runs = keeps_runs  # a kept run keeps the app's objects alive
        self.tell = tell  # of each run, as it starts and as it ends
        self.clock = clock  # how many requests have come
        self.called: Callable[[], Called] = lambda: ()  # the calls of the model's latest reply
        self.interruption: Callable[[], BaseException] = KeyboardInterrupt  # for a sync tool
        self.runs: list[ToolRun] = []
        self.stubs: dict[str, Stub] = {}  # by either of a watch's names
        self._hooks: dict[FunctionType, Hook] = {}
        self._watches: list[Watch] = []
        self._pending: list[Watch] = []  # whose functions are still to be found by name
        self._offered: set[str] = set()
        self._assigned: set[str] = set()

    @property
    def names(self) -> set[str]:
        return {watch.name for hook in self._hooks.values() for watch in hook.watches}

    def watch(
        self, target: Any, name: str | None = None, functions: Sequence[FunctionType] = ()
    ) -> Watch:
        """Watch a tool, or raise CannotWatch.

        A tool given by name is looked up later, in `resolve`.
        """
        functions = functions or ([] if isinstance(target, str) else lookup.functions_of(target))
        watch = self._earlier(functions, target, name)
        if watch is None:
            default = lookup.name_of(target) if functions else target
            watch = Watch(default, target, default)
            self._watches.append(watch)
            self._pending += [] if functions else [watch]
        if name and name != watch.name:
            watch.given = watch.name = name
        watch.is_named |= bool(name)
        self._hook(functions, watch)
        return watch

    def stub(self, name: str, stub: Stub) -> None:
        self.stubs[name] = replace(stub, recorded=list(stub.recorded))  # a run changes it
        for watch in self._watches:
            if name in (watch.given, watch.name):
                lookup.clear_caches(watch.target)  # which would answer in the stub's place

    def assign(self, name: str, stub: Stub | None) -> None:
        """Give a tool its stub for this run of the app, unless it has it already."""
        if name not in self._assigned:
            self._assigned.add(name)
            self.stub(name, stub or Stub())

    def next_run(self) -> None:
        """Begin a new run. Old stubs stay until they are replaced, so no tool runs in between."""
        self._assigned.clear()

    def resolve(self, mcp_tools: Iterable[str] = ()) -> None:
        """Find the functions that were given by name.

        Call this at the first request, when the closures that the app builds exist too.
        """
        while self._pending:
            name = self._pending[0].target
            try:
                self._hook(lookup.functions_of(name), self._pending[0])
            except CannotWatch:  # an MCP tool needs no function, and may have a host's prefix
                if not any(lookup.offered_names([t], [name], functions=[t]) for t in mcp_tools):
                    raise
            del self._pending[0]

    def show(self, run: ToolRun) -> None:
        """List an MCP call under the watch that has its name, unless that has seen it itself."""
        current = current_run.get()
        for watch in self._watches:
            if watch.name == run.tool and not (current and current.tool == run.tool):
                watch.runs.append(run)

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

    def let_go(self) -> None:
        """Drop all that we hold of the app's, so that Python can finalise it as it exits.

        The garbage collector cannot see what a code object holds. So a watched function would keep
        its module alive, and the files that are open in it would never be flushed.
        """
        replaced = {name for name, stub in self.stubs.items() if stub.replaces}
        while self._hooks:
            hook = self._hooks.popitem()[1]
            if any(replaced & {watch.name, watch.given} for watch in hook.watches):
                hook.disable()
            else:
                hook.restore()
        self._watches.clear()
        self.stubs.clear()

    def _earlier(
        self, functions: Sequence[FunctionType], target: Any, name: str | None
    ) -> Watch | None:
        """Return the watch that this tool already has."""
        if not functions:
            return next(
                (w for w in self._watches if type(w.target) is str and w.target == target), None
            )
        function = functions[0]
        watches = self._hooks[function].watches if function in self._hooks else []
        watches = [w for w in watches if not (name and w.is_named) or name in (w.given, w.name)]
        owner = lookup.owner_of(target, function)
        return next((w for w in watches if lookup.owner_of(w.target, function) is owner), None)

    def _hook(self, functions: Sequence[FunctionType], watch: Watch) -> None:
        for function in functions:
            if function not in self._hooks:
                if is_stand_in(function):
                    raise CannotWatch(f"cannot watch {watch.given}: another drill is watching it")
                self._hooks[function] = Hook(self, function)
            if watch not in self._hooks[function].watches:
                self._hooks[function].watches.append(watch)
