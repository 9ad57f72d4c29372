"""A scenario as data, and a conversation's place in it."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .matcher import Matcher


class _Unset(enum.Enum):
    UNSET = "unset"


UNSET = _Unset.UNSET  # `returns: null` expects null, so None cannot mean "not given"


@dataclass(frozen=True, slots=True)
class FaultSpec:
    name: str
    times: int | None = 1  # None is forever
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)  # such as `status`


@dataclass(frozen=True, slots=True)
class CallSpec:
    name: str
    args: Any = field(default_factory=dict)  # a mapping, or text; either may hold references
    raw_args: str | None = None
    label: str | None = None  # `as`
    returns: Any = UNSET
    fault: FaultSpec | None = None  # only on a member of `calls`
    runs: int | None = None  # how many times its watched tool must run
    mcp: str | None = None  # how its MCP server answers, in place of running the tool


KILL_POINTS = {
    "in_tool": "inside a tool",
    "after_tool": "between a tool and the next request",
    "mid_stream": "in the middle of a reply",
}
KILL_SIGNALS = {"kill": "SIGKILL", "interrupt": "SIGINT"}  # by a step's key


@dataclass(frozen=True, slots=True)
class Kill:
    """Where the app is ended, before it is started again for the user's next turn."""

    point: str
    signal: str = "SIGKILL"


@dataclass(frozen=True, slots=True)
class Step:
    """One turn of the model, or of the user if it has only `user`."""

    say: Any = None  # text, or a mapping or list that is sent as JSON
    calls: tuple[CallSpec, ...] = ()
    fault: FaultSpec | None = None
    repeat: int | None = 1  # None is forever
    delay: float = 0
    user: str | None = None
    line: int | None = field(default=None, compare=False)
    expect: Matcher | None = None
    usage: Mapping[str, int] | None = None
    finish: str | None = None
    pace: float = 0
    kill: Kill | None = None
    function: Callable[[dict[str, Any]], Step] | None = None  # is given the request's body

    @property
    def faults(self) -> list[FaultSpec]:
        return [spec for spec in (self.fault, *[call.fault for call in self.calls]) if spec]


@dataclass(frozen=True, slots=True)
class Scenario:
    steps: tuple[Step, ...]
    name: str = field(default="scenario", compare=False)  # the file's path, where it has one
    prompt: str | None = None
    stdin: str | None = None
    dialect: str | None = None
    allow: tuple[str, ...] = ()
    otherwise: str | None = None
    context_limit: int | None = None  # in estimated tokens
    rules_off: tuple[str, ...] = ()
    answer_tool: str | None = None
    generated: bool = field(default=False, compare=False)  # by us, not knowing the app's habits
    when: Matcher | None = None
    others: tuple[Scenario, ...] = ()
    sequence: bool = False
    optional: bool = False
    routes: Mapping[str, Any] = field(default_factory=dict, hash=False)  # by method and path
    line: int | None = field(default=None, compare=False)  # of an entry in `others`

    @property
    def kills(self) -> bool:
        """Whether any of its steps ends the app."""
        return any(step.kill for script in (self, *self.others) for step in script.steps)

    @property
    def opening(self) -> str:
        """What the user says first, where the scenario knows."""
        first = self.steps[0].user if self.steps else None
        return (self.prompt or first or "").strip()


@dataclass(frozen=True, slots=True)
class Place:
    """Where a conversation stands in its script, and the results that it has seen."""

    scenario: Scenario
    step: int = 0
    round: int = 0  # repeats of this step that are done
    call: int = 0  # calls of this step that are sent, where they go one a turn
    results: Mapping[str, Any] = field(default_factory=dict)  # by tool name and by label
    sent: tuple[CallSpec, ...] = ()  # behind the last reply's calls, in their order
    expected: tuple[Any, ...] = ()  # their `returns`, with references filled in
    made: Step | None = None  # what the function at this step last gave

    @property
    def next(self) -> Step | None:
        steps = self.scenario.steps
        return self.made or steps[self.step] if self.step < len(steps) else None
