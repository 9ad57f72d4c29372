"""The audit's one driver. pytest and the command line differ only in who runs the app."""

from __future__ import annotations

from collections.abc import Callable

from tooldrill.harness.judge.verdict import Run
from tooldrill.mockserver import facts
from tooldrill.mockserver.sources.base import Source
from tooldrill.mockserver.support.errors import UsageError

from .calls import Choice
from .drills import CAP_DRILL, AuditDrill
from .profile import Profile
from .source import AuditSource

# Runs the app against a source, under a name, and gives the verdict.
Play = Callable[[str, Source], Run]


class Audit:
    def __init__(self, choice: Choice, how_to_choose: str, prompt: str | None = None) -> None:
        self.profile = Profile(choice, prompt)
        self._how_to_choose = how_to_choose

    def learn(self, play: Play) -> Run | None:
        """Find out the app's tools, calling none. Gives the run if the app failed before any."""
        run = play("first_request", AuditSource(self.profile, None))
        if self.profile.request is None:
            if not run.exchanges or any(exchange.error for exchange in run.exchanges):
                return run
        elif not run.ok and any(exchange.refused for exchange in run.exchanges):
            return run  # every drill would end the same way
        if problem := self.problem():
            raise UsageError(problem)
        return None

    def problem(self) -> str | None:
        """What keeps the audit from going on, once the app has asked."""
        request, choice = self.profile.request, self.profile.choice
        if request is None:
            return "the app offered no tools, so there is nothing to audit. Try another prompt."
        offered = [*request.tools, *(() if request.tools_known else choice.names(request))]
        return choice.problem(offered, self._how_to_choose)

    def play(self, drill: AuditDrill, play: Play) -> Run:
        begun = self.begin(drill, drill.name)
        return begun if isinstance(begun, Run) else self.conclude(begun, play(drill.name, begun))

    def begin(self, drill: AuditDrill, name: str) -> AuditSource | Run:
        """The source to run the app against, or the skipped run of a drill that cannot apply."""
        if reason := self.profile.request and not self.problem() and self.profile.why_not(drill):
            return Run(name, skipped=reason, family=drill.family)
        return AuditSource(self.profile, drill)

    def conclude(self, source: AuditSource, run: Run) -> Run:
        """Mark a drill that tested nothing as skipped, and learn the cap from the one that did."""
        drill, script = source.drill, source.script
        assert drill is not None
        run.family = drill.family
        seen = [fact for exchange in run.exchanges for fact in exchange.facts]
        not_chosen = (fact.message for fact in seen if isinstance(fact, facts.NotChosen))
        reason = source.skipped or next(not_chosen, None)
        if not reason and script is None and run.ok:
            reason = "the app offered no chosen tool"
        if reason:
            run.findings, run.skipped = [], reason
            return run
        planned = script is not None and any(step.fault for step in script.steps)
        if run.ok and planned and not any(exchange.fault for exchange in run.exchanges):
            unfit = (fact.reason for fact in seen if isinstance(fact, facts.FaultSkipped))
            run.skipped = next(unfit, "the app stopped before the fault was due")
        if drill.name == CAP_DRILL:
            conversations = {e.conversation for e in run.exchanges if e.conversation}
            self.profile.cap = max((each.rounds for each in conversations), default=0) or None
        return run
