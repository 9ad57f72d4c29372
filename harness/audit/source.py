"""The source that writes its script when it first sees the app's tools."""

from __future__ import annotations

from collections.abc import Callable

from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.scenario import Scenario, Step
from tooldrill.mockserver.sources.script.player import Player

from .drills import AuditDrill
from .profile import ASIDE, Profile

_PLAIN = Scenario((Step("Hello."),), otherwise=ASIDE, generated=True)


# Until the app offers tools, every request is a side request.
_WAITING = Scenario((), otherwise=ASIDE, generated=True)


class AuditSource(Player):
    """With no drill it only learns the tools, and calls none."""

    def __init__(self, profile: Profile, drill: AuditDrill | None) -> None:
        super().__init__([_WAITING], may_call=())
        self.profile, self.drill = profile, drill
        self.script: Scenario | None = None
        self.on_script: Callable[[Scenario], None] | None = None
        self.skipped: str | None = None

    def pick(self, request: Request) -> Scenario:
        if not request.invites_calls:
            return self.script or _WAITING
        profile, chosen = self.profile, self.profile.choice.names(request)
        if profile.request is None or (chosen and not profile.choice.names(profile.request)):
            profile.request = request
        if not chosen or self.drill is None:
            return _PLAIN  # a router, or an agent inside a tool
        if self.script is None:
            self.may_call = chosen
            try:
                self.script = profile.scenario(self.drill, request)
                if self.on_script:
                    self.on_script(self.script)
            except CannotApply as reason:
                self.script, self.skipped = _PLAIN, str(reason)
        return self.script
