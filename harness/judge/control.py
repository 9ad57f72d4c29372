"""What an app does when nothing goes wrong. An audit's drills are compared with that."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tooldrill.mockserver.sources.base import Source
from tooldrill.mockserver.transcript import Exchange


@dataclass(frozen=True, slots=True)
class Habits:
    """What the app did with one good call to a tool. A drill demands no habit that it lacks."""

    answered: bool = False  # a result came back
    by_id: bool = False  # in a message of its own, and not in a prompt
    quoted: bool = False  # it held the marker from the call's arguments
    echoed: bool = False  # the history had the call as it was sent
    ran: bool = False  # the spy saw the tool run
    raised: bool = False  # and it raised, so nothing shows what it returns
    handed_the_call: bool = False  # the watched function parses the call, and so is no mere tool
    over_mcp: bool = False  # the call went to an MCP server
    exact_arguments: bool = False  # on the values that were sent
    whole_result: bool = False  # all that the tool returned reached the model
    returned: Any = None


@dataclass(frozen=True, slots=True)
class Control:
    """What the control run showed. For the control run itself, nothing is known yet."""

    known: bool = False
    habits: Mapping[str, Habits] = field(default_factory=dict)  # by tool
    prints_answers: bool = False
    words: frozenset[str] = frozenset()  # that the app prints when all goes well
    openings: int = 1  # how often it sends the same first request, as a vote does
    reported: frozenset[tuple[str, str]] = frozenset()  # its warnings, by check and topic
    exchanges: Sequence[Exchange] = ()

    def habits_of(self, tool: str) -> Habits:
        return self.habits.get(tool) or Habits()


class DrillSource(Source):
    """A source that plays one of an audit's drills."""

    @property
    @abstractmethod
    def control(self) -> Control:
        """Return the control run's record, which this drill is compared with."""
