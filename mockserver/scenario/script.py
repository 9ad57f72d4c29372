"""A scenario as data, and a conversation's place in it."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class _Unset(enum.Enum):
    UNSET = "unset"


UNSET = _Unset.UNSET  # `returns: null` expects null, so None cannot mean "not given"


@dataclass(frozen=True, slots=True)
class FaultSpec:
    name: str
    times: int | None = 1  # None is forever


@dataclass(frozen=True, slots=True)
class CallSpec:
    name: str
    args: Any = field(default_factory=dict)  # a mapping, or text; either may hold references
    raw_args: str | None = None
    label: str | None = None  # `as`
    returns: Any = UNSET
    fault: FaultSpec | None = None  # only on a member of `calls`
    runs: int | None = None  # how many times its watched tool must run


@dataclass(frozen=True, slots=True)
class Step:
    """A turn of the model's or, with `user` and nothing else, of the user's."""

    say: Any = None  # text, or a mapping or list that is sent as JSON
    calls: tuple[CallSpec, ...] = ()
    fault: FaultSpec | None = None
    repeat: int | None = 1  # None is forever
    delay: float = 0
    user: str | None = None
    line: int | None = field(default=None, compare=False)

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
    generated: bool = field(default=False, compare=False)  # by us, not knowing the app's habits

    @property
    def opening(self) -> str:
        """What the user says first, where the scenario knows."""
        first = self.steps[0].user if self.steps else None
        return (self.prompt or first or "").strip()


@dataclass(frozen=True, slots=True)
class Place:
    """The next thing that a conversation's script will do, and what it has learnt."""

    scenario: Scenario
    step: int = 0
    round: int = 0  # repeats of this step that are done
    call: int = 0  # calls of this step that are sent, where they go one a turn
    results: Mapping[str, Any] = field(default_factory=dict)  # by tool name and by label
    sent: tuple[CallSpec, ...] = ()  # behind the last reply's calls, in their order
    expected: tuple[Any, ...] = ()  # their `returns`, with references filled in

    @property
    def next(self) -> Step | None:
        steps = self.scenario.steps
        return steps[self.step] if self.step < len(steps) else None
