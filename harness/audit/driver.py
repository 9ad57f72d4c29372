"""The audit's one driver. pytest and the command line differ only in how they run the app."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tooldrill.harness.judge.verdict import Run
from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import Step

from . import call_drills
from .calls import Choice
from .conclusion import conclude
from .drills import CAP_DRILL, ROUND_TRIP_DRILL, AuditDrill
from .explorer import Explorer, Play
from .obstacles import check_can_audit
from .prompts import turns_of
from .source import AuditSource, Plan
from .stage import ANSWER, Stage, TooFewRounds
from .tool_sets import Profile, ToolSet


@dataclass(frozen=True, slots=True)
class Job:
    """One drill, on one set of tools."""

    drill: AuditDrill
    tool_set: ToolSet
    via: str = ""  # what follows the drill's name, for every set but the first

    @property
    def name(self) -> str:
        return self.drill.name + self.via


def _suits(drill: AuditDrill, tool_set: ToolSet) -> bool:
    """Structured output has no loop to drill, but its arguments may be malformed."""
    return not tool_set.is_output or drill.family == "arguments"


class Audit:
    def __init__(
        self, drills: Sequence[AuditDrill], choice: Choice, prompt: str | None = None
    ) -> None:
        self.drills, self.choice, self.prompt = drills, choice, prompt
        self.profile = Profile()
        self._drilled: list[ToolSet] = []

    def explore(self, play: Play) -> Run | None:
        """Learn the app. Gives a run that shows why no drill can pass, if that is so.

        Raises UsageError where the user must choose otherwise.
        """
        explorer = Explorer(self.choice, self.prompt, play)
        first, self.profile = explorer.explore(), explorer.profile
        if not check_can_audit(first, self.profile, self.choice):
            return first
        chosen = [s for s in self.profile.sets if self.choice.names(s.request)]
        self._drilled = sorted(chosen, key=lambda tool_set: tool_set.is_output)
        return None

    def opening(self) -> AuditSource:
        """For a run in which no tool is called."""
        return AuditSource(
            Plan("first_request", turns_of([0], self.prompt)), self.profile, self.choice
        )

    def source_for(self, name: str, tool_set: ToolSet, steps: Sequence[Step]) -> AuditSource:
        """For a script that is no drill's."""
        turns, on_stdin = turns_of([0], self.prompt), not self.profile.repeats_prompt
        plan = Plan(name, turns, tool_set.route, tool_set, [steps], prompt_on_stdin=on_stdin)
        return AuditSource(plan, self.profile, self.choice)

    def jobs(self, drill: AuditDrill) -> list[Job]:
        jobs = [Job(drill, tool_set) for tool_set in self._drilled[:1]]
        for number, tool_set in enumerate(self._drilled[1:], 2):
            if not _suits(drill, tool_set):
                continue
            via = f" via {tool_set.route.label or f'agent {number}'}"
            taken = any(job.via == via for job in jobs)
            jobs.append(Job(drill, tool_set, f"{via} ({number})" if taken else via))
        return jobs

    def play(self, job: Job, play: Play) -> Run:
        source = self.begin(job)
        return source if isinstance(source, Run) else self.conclude(job, source, play(source))

    def begin(self, job: Job) -> AuditSource | Run:
        """The source to run the app against, or the skipped run of a drill that cannot apply."""
        try:
            return AuditSource(self.plan(job), self.profile, self.choice)
        except CannotApply as reason:
            return self._labelled(job, Run(job.name, skipped=str(reason)))

    def conclude(self, job: Job, source: AuditSource, run: Run) -> Run:
        conclude(run, job.drill, source, self.profile)
        if job.drill.name == CAP_DRILL and not run.skipped and job.tool_set.cap is None:
            scripted = {
                e.conversation for e in run.exchanges if e.conversation and source.is_drilled(e)
            }
            rounds = max((each.rounds for each in scripted), default=0)
            job.tool_set.has_no_cap = any(e.has(facts.Runaway) for e in run.exchanges)
            job.tool_set.cap = rounds if rounds >= 2 else None
        return self._labelled(job, run)

    def plan(self, job: Job) -> Plan:
        """Raises CannotApply with the reason."""
        drill, tool_set, profile = job.drill, job.tool_set, self.profile
        if not _suits(drill, tool_set):
            raise CannotApply("the app takes a forced call as its output, and has no loop here")
        if len(drill.users) > 1 and not profile.takes_turns:
            raise CannotApply("the app takes no further turn")
        if len(set(drill.users)) > 1 and not profile.serves_users:
            raise CannotApply("a command has one user: audit the app as a service, or in pytest")
        known: list[Fact] = list(tool_set.doubts) if drill is self._first_to_run(tool_set) else []
        try:
            scripts = self._scripts(drill, tool_set, tool_set.cap)
        except TooFewRounds:
            if drill is not self._first_to_need_rounds(tool_set):
                raise
            scripts, known = self._showing_few_rounds(drill, tool_set)
        stubs = {}
        if drill.stub:
            name = next(call.name for step in scripts[0] for call in step.calls)
            if name not in profile.watched:
                raise CannotApply(
                    f"{name} is not watched. In pytest, give the audit the function itself"
                )
            stubs[name] = replace(drill.stub)
        trip = tool_set.round_trip() if drill.name == ROUND_TRIP_DRILL else {}
        hands_back = {
            agent.names: self.stage(drill.name, agent, None).handing_off(tool)
            for agent, tool in trip.items()
            if agent is not tool_set
        }
        turns = turns_of(drill.users[: len(scripts)], self.prompt, first_may_fail=drill.spoils_turn)
        return Plan(
            job.name,
            turns,
            tool_set.route,
            tool_set,
            scripts,
            stubs,
            known,
            not profile.repeats_prompt,
            hands_back,
        )

    def stage(self, name: str, tool_set: ToolSet, cap: int | None) -> Stage:
        # Each drill has arguments of its own, so that a tool's cache has none of them.
        return Stage(tool_set, self.choice, cap, 1000 * (1 + zlib.crc32(name.encode()) % 999))

    def _scripts(self, drill: AuditDrill, tool_set: ToolSet, cap: int | None) -> list[list[Step]]:
        stage = self.stage(drill.name, tool_set, cap)
        scripts = [drill.script(stage), *(call_drills.single_call(stage) for _ in drill.users[1:])]
        if forced := stage.calls.opening():
            for steps in scripts:
                if [call.name for call in steps[0].calls] != [forced[0].name]:
                    steps.insert(0, Step(calls=tuple(forced)))
        return scripts

    def _showing_few_rounds(
        self, drill: AuditDrill, tool_set: ToolSet
    ) -> tuple[list[list[Step]], list[Fact]]:
        if tool_set.cap:
            return self._scripts(drill, tool_set, None), []
        call = self.stage(drill.name, tool_set, 0).calls.call()
        if tool_set.drops_calls:
            return [[Step(calls=(call,)), ANSWER]], []
        message = f"The app ends after one call to {call.name}, so the model never gets a result."
        tried_all = tool_set.names <= set(tool_set.endings)
        return [[Step(calls=(call,))]], [facts.OneRound(message, tried_all)]

    def _first_to_need_rounds(self, tool_set: ToolSet) -> AuditDrill | None:
        return next(
            (d for d in self.drills if isinstance(self._obstacle(d, tool_set), TooFewRounds)), None
        )

    def _first_to_run(self, tool_set: ToolSet) -> AuditDrill | None:
        drills = self.drills if tool_set.doubts else ()
        return next((d for d in drills if self._obstacle(d, tool_set) is None), None)

    def _obstacle(self, drill: AuditDrill, tool_set: ToolSet) -> CannotApply | None:
        try:
            self._scripts(drill, tool_set, tool_set.cap)
        except CannotApply as reason:
            return reason
        return None

    def _labelled(self, job: Job, run: Run) -> Run:
        sets = self.profile.sets
        run.family = job.drill.family
        run.tools_offered = [name for each in sets for name in each.request.tools]
        run.tools_followed = [name for each in sets for name in (*each.handoffs, *each.endings)]
        return run
