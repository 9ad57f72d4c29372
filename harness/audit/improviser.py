"""The source that writes its script when it first sees the app's tools."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.player import Player
from tooldrill.mockserver.scenario import Scenario, Step

from ..checks.words import rounds
from ..findings import Run
from .drills import ANSWER, CAP_DRILL, Exercise
from .kit import Choice, Kit

ASIDE = "OK."
_PLAIN = Scenario((Step("Hello."),), otherwise=ASIDE, generated=True)
# Until the app offers tools, every request is a side request: this user turn never comes.
_WAITING = Scenario((Step(user="\0"), ANSWER), otherwise=ASIDE, generated=True)


@dataclass(slots=True)
class Profile:
    """What the drills so far have shown of the app."""

    choice: Choice
    prompt: str | None = None
    request: Request | None = None  # its first that offers chosen tools, else any
    cap: int | None = None  # how many rounds of calls it answers

    def scenario(self, exercise: Exercise, request: Request) -> Scenario:
        """Raises CannotApply with the reason."""
        kit = Kit(request, self.choice, self.cap)
        opening = tuple(kit.opening())
        steps = exercise.script(kit)
        if opening and [call.name for call in steps[0].calls] != [opening[0].name]:
            steps.insert(0, Step(calls=opening))
        return Scenario(tuple(steps), exercise.name, self.prompt, otherwise=ASIDE, generated=True)

    def why_not(self, exercise: Exercise) -> str | None:
        """Why a drill cannot apply, where that is known without running the app."""
        try:
            if self.request:
                self.scenario(exercise, self.request)
        except CannotApply as reason:
            return str(reason)
        return None


class Improviser(Player):
    """With no exercise it only learns the tools, and calls none."""

    def __init__(self, profile: Profile, exercise: Exercise | None) -> None:
        super().__init__([_WAITING])
        self.profile, self.exercise = profile, exercise
        self.may_call = ()
        self.script: Scenario | None = None
        self.on_script: Callable[[Scenario], None] | None = None
        self._skipped: str | None = None

    def pick(self, request: Request) -> Scenario:
        if not request.tools and request.dialect != "react":
            return self.script or _WAITING
        profile, chosen = self.profile, self.profile.choice.names(request)
        if profile.request is None or (chosen and not profile.choice.names(profile.request)):
            profile.request = request
        if not chosen or self.exercise is None:
            return _PLAIN  # a router, or an agent inside a tool
        if self.script is None:
            self.may_call = chosen
            try:
                self.script = profile.scenario(self.exercise, request)
                if self.on_script:
                    self.on_script(self.script)
            except CannotApply as reason:
                self.script, self._skipped = _PLAIN, str(reason)
        return self.script

    def conclude(self, run: Run) -> None:
        """Mark a drill that tested nothing as skipped, and learn the cap from the one that did."""
        assert self.exercise is not None
        run.family = self.exercise.family
        notes = [note for exchange in run.exchanges for note in exchange.notes]
        reason = self._skipped or next((n.message for n in notes if n.kind == "not_chosen"), None)
        if not reason and self.script is None and run.ok:
            reason = "the app offered no chosen tool"
        if reason:
            run.findings, run.skipped = [], reason
        elif run.ok and self.script:
            planned = any(step.fault for step in self.script.steps)
            if planned and not any(exchange.fault for exchange in run.exchanges):
                unfit = (n.message.partition(": ")[2] for n in notes if n.kind == "skipped")
                run.skipped = next(unfit, "the app stopped before the fault was due")
        if self.exercise.name == CAP_DRILL and not reason:
            conversations = {e.conversation for e in run.exchanges if e.conversation}
            self.profile.cap = max(map(rounds, conversations), default=0) or None
