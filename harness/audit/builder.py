"""Build a drill's steps for one set of tools, within what the app's loop allows."""

from __future__ import annotations

from collections.abc import Sequence

from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import Step
from tooldrill.mockserver.sources.script import replies

from .calls import CallMaker, Choice
from .tool_sets import Profile, ToolSet

ANSWER_BEGINS = "That is all"
ANSWER = Step(f"{ANSWER_BEGINS}.")
WIDE_ANSWER = Step(f"{ANSWER_BEGINS}: 完了 🌧 done.")  # for what only text beyond ASCII can show


class TooFewRounds(CannotApply):
    """The app's loop is too short for the drill. One drill reports that, and the rest skip."""


class ScriptBuilder:
    """Makes the steps of one drill, with valid calls to one agent's tools."""

    def __init__(
        self,
        profile: Profile,
        tool_set: ToolSet,
        choice: Choice,
        cap: int | None,
        first_marker: int,
    ) -> None:
        self.profile = profile
        self.tool_set, self.request, self.cap = tool_set, tool_set.request, cap
        self._choice, self._first_marker = choice, first_marker
        # One makes calls whose results come back, and the other those that hand off or end a turn.
        self.looping = CallMaker(self.request, choice, tool_set.looping, first_marker)
        leaving = [*tool_set.handoffs, *tool_set.endings]
        self.leaving = CallMaker(self.request, choice, leaving, first_marker + 500)

    @property
    def loops(self) -> bool:
        return bool(self.tool_set.looping)

    @property
    def calls(self) -> CallMaker:
        """Return the maker of a first call: to a tool whose result comes back, if there is one."""
        return self.looping if self.loops or not self.leaving.tools else self.leaving

    def has_room(self, rounds: int) -> bool:
        return self.loops and (self.cap is None or rounds <= self.cap)

    def need(self, rounds: int) -> None:
        """Raise CannotApply unless the app answers this many rounds of calls."""
        if self.cap is not None and self.cap < min(rounds, 2):
            once = "makes a single round of calls" if self.cap else "ends at its first call"
            raise TooFewRounds(f"the app {once}")
        if not self.loops and self.leaving.tools:
            raise CannotApply("each chosen tool here hands off, or ends the app's turn")
        if self.cap is not None and self.cap < rounds:
            raise CannotApply(f"the app's cap leaves no room for {rounds} rounds")

    def round(self, size: int = 1) -> Step:
        """Make one reply with this many good calls."""
        self.need(1)
        size = size if self.request.parallel else 1
        return Step(calls=tuple(self.looping.call() for _ in range(size)))

    def rounds(self, sizes: Sequence[int]) -> list[Step]:
        """Make a round of each size, as far as the app's cap allows."""
        self.need(min(2, len(sizes)))
        return [self.round(size) for size in sizes[: self.cap]]

    def handing_off(self, name: str) -> Step:
        """Make a step that hands off whenever the agent asks."""
        return Step(calls=(self.leaving.call(self.leaving.tool(name)),), repeat=None)

    def at(self, other: ToolSet) -> ScriptBuilder:
        """Return the same drill's builder for another agent."""
        return ScriptBuilder(self.profile, other, self._choice, None, self._first_marker)

    def answering(self) -> CallMaker:
        """Return the maker of calls to the tool that carries the final answer, if there is one."""
        named = self._choice.answer_tool
        named = named if named in self.request.tools else self.tool_set.answer_tool
        tool = replies.answer_tool(self.request, named)
        names = [tool.name] if tool else []
        return CallMaker(self.request, self._choice, names, self._first_marker + 900)

    def ending_with(self, step: Step) -> list[Step]:
        """Return this step and then, if its result is to come back, the answer."""
        if self.cap == 0:
            self.need(1)
        return [step, ANSWER] if self.loops else [step]
