"""What a drill writes its script with: one set of tools, and what is known of its loop."""

from __future__ import annotations

from collections.abc import Sequence

from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import Step
from tooldrill.mockserver.sources.script import replies

from .calls import CallMaker, Choice
from .tool_sets import ToolSet

ANSWER_BEGINS = "That is all"
# With a wide character, an emoji and a line separator, for the faults that split text.
ANSWER = Step(f"{ANSWER_BEGINS}: 完了 🌧\u2028done.")


class TooFewRounds(CannotApply):
    """The app's loop is too short for the drill. One drill reports that, and the rest skip."""


class Stage:
    def __init__(
        self, tool_set: ToolSet, choice: Choice, cap: int | None, first_marker: int
    ) -> None:
        self.tool_set, self.request, self.cap = tool_set, tool_set.request, cap
        self._choice, self._first_marker = choice, first_marker
        self.looping = CallMaker(self.request, choice, tool_set.looping, first_marker)
        leaving = [*tool_set.handoffs, *tool_set.endings]
        self.leaving = CallMaker(self.request, choice, leaving, first_marker + 500)

    @property
    def loops(self) -> bool:
        return bool(self.tool_set.looping)

    @property
    def calls(self) -> CallMaker:
        """For a first call: to a tool whose result comes back, if there is one."""
        return self.looping if self.loops or not self.leaving.tools else self.leaving

    def has_room(self, rounds: int) -> bool:
        return self.loops and (self.cap is None or rounds <= self.cap)

    def need(self, rounds: int) -> None:
        if self.cap is not None and self.cap < min(rounds, 2):
            raise TooFewRounds("the app makes a single round of calls")
        if not self.loops and self.leaving.tools:
            raise CannotApply("each chosen tool here hands off, or ends the app's turn")
        if self.cap is not None and self.cap < rounds:
            raise CannotApply(f"the app's cap leaves no room for {rounds} rounds")

    def round(self, size: int = 1) -> Step:
        self.need(1)
        size = size if self.request.parallel else 1
        return Step(calls=tuple(self.looping.call() for _ in range(size)))

    def rounds(self, sizes: Sequence[int]) -> list[Step]:
        """As many of them as the app's cap allows."""
        self.need(min(2, len(sizes)))
        return [self.round(size) for size in sizes[: self.cap]]

    def handing_off(self, name: str) -> Step:
        """This hand-off, whenever the agent asks."""
        return Step(calls=(self.leaving.call(self.leaving.tool(name)),), repeat=None)

    def answering(self) -> CallMaker:
        """For the tool that carries the final answer, if there is one."""
        named = self._choice.answer_tool
        named = named if named in self.request.tools else self.tool_set.answer_tool
        tool = replies.answer_tool(self.request, named)
        names = [tool.name] if tool else []
        return CallMaker(self.request, self._choice, names, self._first_marker + 900)

    def ending_with(self, step: Step) -> list[Step]:
        """A valid call and then, if its result is to come back, the answer."""
        if self.cap == 0:
            self.need(1)
        return [step, ANSWER] if self.loops else [step]
