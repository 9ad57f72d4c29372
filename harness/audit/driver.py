"""The audit's one driver. pytest and the command line differ only in how they run the app."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tooldrill import _clock
from tooldrill.harness.judge.checks import dispatch
from tooldrill.harness.judge.control import Control
from tooldrill.harness.judge.tool_values import is_json
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.spy.hooks import REAL, Stub
from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import Step

from . import habits, untested
from .builder import ScriptBuilder, TooFewRounds
from .calls import Choice
from .drills import CAP_DRILL, CONTROL, AuditDrill
from .explorer import Explorer, Play
from .obstacles import check_can_audit, first_turn
from .prompts import turns_of
from .source import AuditSource, Plan
from .tool_sets import Profile, ToolSet
from .waits import BackOff

_ONE_TURN = "the app takes one message. If it stores chats, pass it the chat id {session}"
_WAITS = "another drill showed that the app waits long before a retry. Run this one with --drill"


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
    """Whether a drill applies. Structured output has no loop, but its arguments may be bad."""
    return not tool_set.is_output or drill.family == "arguments" or drill.is_control


def tested_nothing(run: Run) -> bool:
    """Whether this is a control run whose call the app never took up."""
    check = dispatch.NOT_TAKEN_UP
    return any((each.check, each.blame) == (check.id, check.blame) for each in run.findings)


class Audit:
    """An audit explores the app, and then plans and concludes each of its drills."""

    def __init__(
        self, drills: Sequence[AuditDrill], choice: Choice, prompt: str | None = None
    ) -> None:
        self.drills, self.choice, self.prompt = drills, choice, prompt
        self.profile = Profile()
        self._drilled: list[ToolSet] = []
        self._back_off = BackOff()

    def explore(self, play: Play) -> Run | None:
        """Learn the app's tools and habits.

        Returns a run only if it shows why no drill can pass. Raises UsageError if the user must
        choose other options.
        """
        failed, refusing = self._learn(play, frozenset())
        # A rule that refuses even a plain run would hide all else. The control run reports it.
        if refusing and CONTROL in self.drills and not self._learn(play, refusing)[0]:
            return None
        return failed

    def _learn(self, play: Play, waived: frozenset[str]) -> tuple[Run | None, frozenset[str]]:
        """Explore once. Returns any failed run, and the rules that refused a plain request."""
        profile = Profile(waived=waived)
        first = Explorer(profile, self.choice, self.prompt, play).explore()
        plain, can_audit = list(first_turn(first)), check_can_audit(first, profile, self.choice)
        if can_audit:
            chosen = [s for s in profile.sets if self.choice.names(s.request)]
            self.profile, self._drilled = profile, sorted(chosen, key=lambda s: s.is_output)
            for tool_set in self._drilled:
                tool_set.control = Control(True, tool_set.habits)
                with suppress(CannotApply):
                    plain += self._run_control(tool_set, play).exchanges
        refused = (v.rule for e in plain if e.refused for v in e.violations if v.rule.refuses)
        return None if can_audit else first, frozenset(rule.name for rule in refused)

    def _run_control(self, tool_set: ToolSet, play: Play) -> Run:
        drill = replace(CONTROL, name="control")  # with other arguments than the reported run has
        plan = replace(self._plan(Job(drill, tool_set), drill), waived=self.profile.waived)
        run = play(AuditSource(plan, self.profile, self.choice))
        assert run.evidence is not None
        tool_set.habits.update(reversed(list(habits.by_tool(run.evidence))))
        warnings = {(f.check, f.topic) for f in run.findings if not f.proof and f.blame == "app"}
        tool_set.control = Control(
            known=True,
            habits=tool_set.habits,
            prints_answers=habits.prints_answers(run.evidence),
            words=frozenset(self.profile.words | habits.usual_words(run.evidence)),
            openings=habits.openings(run.evidence),
            exchanges=run.exchanges,
            # With a rule waived, the control run that is reported does not get so far.
            reported=frozenset(warnings if CONTROL in self.drills and not plan.waived else ()),
        )
        answers = any(each.answered for each in tool_set.habits.values())
        if tested_nothing(run):
            tool_set.obstacle = "the app did nothing with a plain call"
            tool_set.shows_obstacle = True
        elif run.ok and tool_set.looping and not answers:
            tool_set.obstacle = "the app sent no result for a plain call"
        return run

    def opening(self) -> AuditSource:
        """Make the source for a run in which no tool is called."""
        return AuditSource(
            Plan("first_request", turns_of([0], self.prompt)), self.profile, self.choice
        )

    def source_for(self, name: str, tool_set: ToolSet, steps: Sequence[Step]) -> AuditSource:
        """Make the source for a script that is not a drill's, such as a fuzzed one."""
        turns, on_stdin = turns_of([0], self.prompt), not self.profile.repeats_prompt
        plan = Plan(name, turns, tool_set.route, tool_set, [steps], prompt_on_stdin=on_stdin)
        return AuditSource(replace(plan, control=tool_set.control), self.profile, self.choice)

    def jobs(self, drill: AuditDrill) -> list[Job]:
        jobs = [Job(drill, tool_set) for tool_set in self._drilled[:1]]
        for number, tool_set in enumerate(self._drilled[1:], 2):
            if not _suits(drill, tool_set) or drill.once:
                continue
            via = f" via {tool_set.route.label or f'agent {number}'}"
            taken = any(job.via == via for job in jobs)
            jobs.append(Job(drill, tool_set, f"{via} ({number})" if taken else via))
        return jobs

    def play(self, job: Job, play: Play) -> Run:
        source = self.begin(job)
        return source if isinstance(source, Run) else self.conclude(job, source, play(source))

    def begin(self, job: Job) -> AuditSource | Run:
        """Return the source to run the app against, or a skipped run if the drill cannot apply."""
        try:
            plan = self.plan(job)
            if self._back_off.too_long_for(plan.scripts[0]):
                raise CannotApply(_WAITS)
        except CannotApply as reason:
            return self._labelled(job, Run(job.name, skipped=str(reason)))
        if (early := plan.not_before - _clock.now()) > 0:
            threading.Event().wait(early)  # a test may have mocked `time.sleep`
        return AuditSource(plan, self.profile, self.choice)

    def conclude(self, job: Job, source: AuditSource, run: Run) -> Run:
        """Say what the run did not test, and learn the app's cap and its back-off from it."""
        evidence, run.evidence = run.evidence, None
        assert evidence is not None
        if evidence.outcome.kind == "hung":
            source.stopwatch.stop()
        self._back_off.learn(source.stopwatch)
        run.skipped = run.skipped or (untested.why_skipped(evidence, source) if run.ok else None)
        run.not_tested = () if run.skipped else list(untested.gaps(evidence, source))
        if job.drill.name == CAP_DRILL and not run.skipped and job.tool_set.cap is None:
            scripted = {
                e.conversation for e in run.exchanges if e.conversation and source.is_drilled(e)
            }
            rounds = max((each.rounds for each in scripted), default=0)
            job.tool_set.has_no_cap = any(e.has(facts.Runaway) for e in run.exchanges)
            job.tool_set.cap = rounds if rounds >= 2 else None
        return self._labelled(job, run)

    def plan(self, job: Job) -> Plan:
        """Plan the job's run, or raise CannotApply with the reason."""
        drill, tool_set = job.drill, job.tool_set
        if tool_set.obstacle and drill is not CONTROL:
            # Whichever drills were chosen, one of them must show why the rest cannot run.
            first = next(each for each in self.drills if _suits(each, tool_set))
            if not (tool_set.shows_obstacle and drill is first and CONTROL not in self.drills):
                raise CannotApply(tool_set.obstacle)
            drill = CONTROL
        plan = self._plan(job, drill)
        if drill is self._first_to_run(tool_set):
            plan = replace(plan, facts=[*plan.facts, *tool_set.doubts])
        if drill is CONTROL:
            return plan
        return replace(plan, control=tool_set.control, waived=self.profile.waived)

    def _plan(self, job: Job, drill: AuditDrill) -> Plan:
        tool_set, profile = job.tool_set, self.profile
        if not _suits(drill, tool_set):
            raise CannotApply("the app takes a forced call as its output, and has no loop here")
        if len(drill.users) > 1 and not profile.takes_turns:
            raise CannotApply(_ONE_TURN)
        if len(set(drill.users)) > 1 and not profile.serves_users:
            raise CannotApply("a command has one user: audit the app as a service, or in pytest")
        try:
            builder, scripts = self._scripts(drill, tool_set, tool_set.cap)
        except TooFewRounds:
            # The first drill that needs two rounds shows that the app makes only one.
            if not tool_set.cap or drill is not self._first_to_need_rounds(tool_set):
                raise
            builder, scripts = self._scripts(drill, tool_set, None)
        plan = Plan(
            job.name,
            turns_of(drill.users, self.prompt, first_may_fail=drill.first_turn_fails),
            tool_set.route,
            tool_set,
            scripts,
            prompt_on_stdin=not profile.repeats_prompt,
        )
        return drill.adapt(self._with_stub(plan, drill.stub) if drill.stub else plan, builder)

    def _with_stub(self, plan: Plan, stub: Stub) -> Plan:
        """Put the stub on the first tool that the script calls."""
        assert plan.tool_set is not None
        name = next(call.name for step in plan.scripts[0] for call in step.calls)
        usual = plan.tool_set.control.habits_of(name)
        if name not in self.profile.watched:
            raise CannotApply(
                f"{name} is not watched. In pytest, give the audit the function itself"
            )
        if not usual.ran:
            raise CannotApply(f"the function that is watched as {name} did not run on a plain call")
        if usual.handed_the_call and stub.replaces:
            raise CannotApply(
                f"the function {name} is given the whole call, so is part of the loop"
            )
        if isinstance(stub.returns, dict):  # keys to add, so that nothing else changes
            is_object = isinstance(usual.returned, dict) and is_json(usual.returned)
            stub = Stub((usual.returned if is_object else {"data": "td901x"}) | stub.returns)
        made_up: list[Fact] = [] if stub.returns is REAL else [facts.MadeUpResult(name)]
        return replace(plan, stubs={name: replace(stub)}, facts=made_up)

    def builder(self, name: str, tool_set: ToolSet, cap: int | None) -> ScriptBuilder:
        # Each drill has arguments of its own, so that a tool's cache has none of them.
        first_marker = 1000 * (1 + zlib.crc32(name.encode()) % 999)
        return ScriptBuilder(self.profile, tool_set, self.choice, cap, first_marker)

    def _scripts(
        self, drill: AuditDrill, tool_set: ToolSet, cap: int | None
    ) -> tuple[ScriptBuilder, list[list[Step]]]:
        builder = self.builder(drill.name, tool_set, cap)
        later = (drill.later_script(builder, turn) for turn in range(1, len(drill.users)))
        scripts = [drill.script(builder), *later]
        if forced := builder.calls.opening():
            for steps in scripts:
                if [call.name for call in steps[0].calls] != [forced[0].name]:
                    steps.insert(0, Step(calls=tuple(forced)))
        return builder, scripts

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
        if not run.skipped:
            agents = untested.agents_left_out(self.profile, self._drilled, run.redactor.text)
            run.not_tested = [*run.not_tested, *agents]
        run.tools_offered = [name for each in sets for name in each.request.tools]
        run.tools_followed = [name for each in sets for name in (*each.handoffs, *each.endings)]
        return run
