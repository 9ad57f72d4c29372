"""What an audit knows of the app: each set of tools that it offers, and the way to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from tooldrill.harness.judge.control import Control, Habits
from tooldrill.mockserver.conversations.history import same_agent
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Request

from .questions import Question

ToolNames = frozenset[str]


@dataclass(frozen=True, slots=True)
class Route:
    """How to bring the app from its first request to a set of tools."""

    answers: Mapping[Question, str] = field(default_factory=dict)  # for routers and guardrails
    calls: Mapping[ToolNames, str] = field(default_factory=dict)  # the tool to call, by offer
    label: str = ""  # its last answer or call, for a drill's name


@dataclass(slots=True, eq=False)
class ToolSet:
    """The tools of one agent, sorted by what the app does after a call to each."""

    request: Request  # the first that offered it
    route: Route
    looping: list[str] = field(default_factory=list)  # the app asks again, with the result
    # Another set takes over. True where that one is sent the result.
    handoffs: dict[str, bool] = field(default_factory=dict)
    leads_to: dict[str, ToolSet] = field(default_factory=dict)  # after each of those
    endings: list[str] = field(default_factory=list)  # the app ends its turn
    answer_tool: str | None = None  # the one of those that takes a final answer
    pauses: bool = False  # one of those waits for the user, as for an approval
    cap: int | None = None  # how many rounds of calls it answers, where that is known
    has_no_cap: bool = False
    is_output: bool = False  # it forces one call, and takes the arguments as structured output
    doubts: list[Fact] = field(default_factory=list)  # for one of its drills to report
    habits: dict[str, Habits] = field(default_factory=dict)  # by tool
    control: Control = field(default_factory=Control)
    obstacle: str = ""  # what the control run showed, for which no other drill can run
    shows_obstacle: bool = False  # it must be reported, whichever drills were chosen

    @property
    def keeps_history(self) -> bool:
        """Whether it sends results in messages of their own, and does not write its prompt anew."""
        return any(habits.by_id for habits in self.habits.values())

    @property
    def names(self) -> ToolNames:
        return frozenset(self.request.tools)

    def is_offered_by(self, request: Request) -> bool:
        """Whether the same agent asks. To an audit, all that offer the same tools are one."""
        if not request.invites_calls or frozenset(request.tools) == self.names:
            return request.invites_calls
        return same_agent(self.request, request)

    def round_trip(self) -> dict[ToolSet, str]:
        """Find the fewest hand-offs that lead back here, each under the set that makes it."""
        ways: deque[tuple[ToolSet, dict[ToolSet, str]]] = deque([(self, {})])
        seen = {self}
        while ways:
            here, way = ways.popleft()
            for name, there in here.leads_to.items():
                if there is self:
                    return {**way, here: name}
                if there not in seen:
                    seen.add(there)
                    ways.append((there, {**way, here: name}))
        return {}


@dataclass(slots=True)
class Profile:
    sets: list[ToolSet] = field(default_factory=list)  # in the order in which they were found
    undrilled_agents: list[Request] = field(default_factory=list)  # of agents that have no set
    ending_answers: dict[Question, str] = field(default_factory=dict)  # answers that end the app
    watched: frozenset[str] = frozenset()  # the tools under the spy
    takes_turns: bool = False  # it asks again when its user does
    serves_users: bool = False  # its target can be several users
    carries_chat_over: bool = False  # a new run's history has our replies from an earlier run
    repeats_prompt: bool = False  # a prompt on standard input is one more turn to it
    words: set[str] = field(default_factory=set)  # that it prints when all goes well
    waived: frozenset[str] = frozenset()  # rules that refuse even a plain conversation
    has_side_requests: bool = False  # it sends requests with no tools, as to a router
    endless_route: Route | None = None  # answers on which it asks again and again, as a critic's

    @property
    def uses_mcp(self) -> bool:
        return any(habits.over_mcp for each in self.sets for habits in each.habits.values())

    def set_of(self, request: Request) -> ToolSet | None:
        offered = frozenset(request.tools)
        exact = (each for each in self.sets if each.names == offered)
        akin = (each for each in self.sets if offered < each.names and each.is_offered_by(request))
        return next(exact, None) or next(akin, None)
