"""Holds which tools the user wants stubbed or replayed, and what became of each."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from . import lookup
from .attaching import Definition
from .hooks import Stub


class _MadeUp(enum.Enum):
    VALUE = "a value that fits the tool"


MADE_UP = _MadeUp.VALUE


@dataclass(frozen=True)
class Wording:
    """Holds the options as the user would write them, for messages. `{}` is the tool's name."""

    stub: str = "--stub {}"
    value: str = "--stub '{}=JSON'"
    real: str = "--tool {}"


@dataclass(eq=False)
class Stubbing:
    """Says which tools to stub, for all the runs of one audit. By default it stubs none."""

    everything: bool = False  # every tool that can be stubbed, except those in `real`
    named: Mapping[str, Any] = field(default_factory=dict)  # each with its value, or MADE_UP
    real: Collection[str] = ()
    # The arguments and the result, as text, of each call in a cassette or a scenario, by tool.
    recorded: Mapping[str, Sequence[tuple[Any, str]]] = field(default_factory=dict)
    wording: Wording = field(default_factory=Wording)

    offered: set[str] = field(default_factory=set, init=False)
    able: set[str] = field(default_factory=set, init=False)  # those that can be stubbed
    unable: dict[str, str] = field(default_factory=dict, init=False)  # the rest, with the reason
    fired: set[str] = field(default_factory=set, init=False)  # those whose stub has answered
    taken: set[str] = field(default_factory=set, init=False)  # those whose value the app took
    ended_a_run: set[str] = field(default_factory=set, init=False)  # answer tools, though stubbed
    got_by_with: set[str] = field(default_factory=set, init=False)  # no crash or hang followed
    endings_without_stubs: set[str] = field(default_factory=set, init=False)  # crashes and hangs
    # Where the stubbed functions are defined, and whether each process may resume a stored chat.
    definitions: dict[str, Sequence[Definition]] = field(default_factory=dict, init=False)
    keeps_one_chat: bool = field(default=False, init=False)
    failure: str = field(default="", init=False)  # once there is one, no further run may begin
    # An entry for each run of a tool, with what became of it. Runs on any thread add to it.
    counts: list[tuple[str, str]] = field(default_factory=list, init=False)

    def __bool__(self) -> bool:
        return self.everything or bool(self.named)

    def offer(self, tools: Iterable[str]) -> None:
        self.offered = self.offered.union(tools)  # a new set, since other runs may be reading it

    def covers(self, tool: str) -> bool:
        """Say whether this tool's body must not run."""
        if self.name_for(tool) is not None:
            return True
        return self.everything and tool not in self.really_run()

    def name_for(self, tool: str) -> str | None:
        """Return the entry of `named` for this tool, which the app may offer behind a prefix."""
        if tool in self.named:
            return tool
        return next((n for n, known in self._known_as(self.named).items() if known == tool), None)

    def unknown(self) -> list[str]:
        """Return the tools that the user named for a stub, and that no request has offered."""
        known = self._known_as(self.named)
        return [name for name in self.named if name not in known]

    def really_run(self) -> set[str]:
        """Return the tools that the user named to be run, as the app offers them."""
        return {*self.real, *self._known_as(self.real).values()}

    def stub_for(self, tool: str, drills: Stub | None = None) -> Stub | None:
        """Return what answers a call to this tool. `drills` is a drill's own stub, such as a delay.

        With None, or a stub that does not `replace`, the tool really runs.
        """
        if not self.covers(tool) or (drills and drills.replaces):
            return drills
        name, stub = self.name_for(tool), drills or Stub()
        if name is not None and self.named[name] is not MADE_UP:
            return replace(stub, returns=self.named[name], adapts=True)
        return replace(stub, made_up=True, recorded=list(self.recorded.get(tool, ())))

    def use(self, *, lists_unable: bool) -> dict[str, Any]:
        """Return what became of the tools since this was last called, as plain data."""
        counts, self.counts = self.counts, []
        found: dict[str, Any] = {
            fate: dict(Counter(tool for each, tool in counts if each == fate))
            for fate in ("ran", "stubbed", "unwatched", "may_have_run")
        }
        unable = {tool: why for tool, why in self.unable.items() if tool not in self.able}
        return {**found, "unable": unable if lists_unable else {}}

    def _known_as(self, names: Collection[str]) -> dict[str, str]:
        return lookup.offered_names(names, self.offered, functions=self.named)
