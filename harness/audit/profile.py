"""What an audit has learnt of the app."""

from __future__ import annotations

from dataclasses import dataclass

from tooldrill.mockserver.faults.fault import CannotApply
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.scenario.script import Scenario, Step

from .calls import CallMaker, Choice
from .drills import AuditDrill

ASIDE = "OK."


@dataclass(slots=True)
class Profile:
    """What the drills so far have shown of the app."""

    choice: Choice
    prompt: str | None = None
    request: Request | None = None  # its first that offers chosen tools, else any
    cap: int | None = None  # how many rounds of calls it answers

    def scenario(self, drill: AuditDrill, request: Request) -> Scenario:
        """Raises CannotApply with the reason."""
        maker = CallMaker(request, self.choice, self.cap)
        opening = tuple(maker.opening())
        steps = drill.script(maker)
        if opening and [call.name for call in steps[0].calls] != [opening[0].name]:
            steps.insert(0, Step(calls=opening))
        return Scenario(tuple(steps), drill.name, self.prompt, otherwise=ASIDE, generated=True)

    def why_not(self, drill: AuditDrill) -> str | None:
        """Why a drill cannot apply, where that is known without running the app."""
        try:
            if self.request:
                self.scenario(drill, self.request)
        except CannotApply as reason:
            return str(reason)
        return None
