"""What `audit` and `fuzz` share: an audit whose app is a command."""

from __future__ import annotations

import threading
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from tooldrill.harness.audit.calls import CallMaker, Choice
from tooldrill.harness.audit.drills import AuditDrill
from tooldrill.harness.audit.driver import Audit, Job
from tooldrill.harness.audit.examples import with_examples
from tooldrill.harness.audit.saving import as_scenario
from tooldrill.harness.audit.source import AuditSource, Plan
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import LiveRun
from tooldrill.harness.targets.base import Target
from tooldrill.mockserver import scenario
from tooldrill.mockserver.support.errors import UsageError

from . import inputs
from .runner import Runner, data_of, finish
from .stderr import complain


class Auditor:
    def __init__(self, options: Namespace, runner: Runner, drills: Sequence[AuditDrill]) -> None:
        self.options, self.settings = options, inputs.settings_of(options)
        self.runner = runner
        how = "with --tool NAME or --all-tools"
        choice, prompt = Choice(options.tool, options.all_tools, options.answer_tool, how=how), None
        if options.source:
            choice, prompt = with_examples(choice, options.source)
        self.audit = Audit(drills, choice, options.prompt or prompt)

    def command(self, *flags: str) -> list[str]:
        options = self.options
        chosen = [part for name in options.tool for part in ("--tool", name)]
        chosen += ["--all-tools"] * options.all_tools
        chosen += [
            f"--{k}={v}" for k, v in (("prompt", options.prompt), ("from", options.source)) if v
        ]
        kept = [*chosen, *inputs.judging_flags(options), *flags]
        return ["tooldrill", options.name, *kept, "--", *options.command]

    def play(self, source: AuditSource, command: list[str], target: Target | None = None) -> Run:
        plan = source.plan
        live = LiveRun(plan.name, source, self.settings, command)
        return live.play(
            target or self.runner.target,
            plan.turns[0].text,
            plan.stdin,
            turns=plan.turns,
            stubs=plan.stubs,
        )

    def drill(self, first: Sequence[Job], rest: Sequence[Job] = ()) -> Iterator[Run]:
        """The rest begin once the first have been played, and go on while those are confirmed."""
        played = {job.name: threading.Event() for job in first}

        def attempt(job: Job, target: Target) -> Run:
            command = self.command("--drill", job.drill.name)
            try:
                return self.audit.play(job, partial(self.play, command=command, target=target))
            finally:
                if job.name in played:
                    played[job.name].set()

        def confirmed(job: Job) -> Run:
            for event in () if job.name in played else played.values():
                event.wait()
            return self.runner.confirmed(partial(attempt, job))

        return self.runner.each(confirmed, [*first, *rest])

    def explore(self) -> int | None:
        """Gives the exit code, where the app fails before any drill."""
        if failed := self.audit.explore(partial(self.play, command=self.command())):
            data = data_of(failed, self.options)
            Terminal().run(data)
            return finish([data], self.options)
        for tool_set in self.audit.profile.sets:
            for reason in CallMaker(tool_set.request, self.audit.choice).unusable.values():
                complain(reason)
        return None

    def save(self, plan: Plan, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self.written(plan), encoding="utf-8", newline="\n")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None

    def written(self, plan: Plan) -> str:
        return scenario.dump(as_scenario(plan, self.audit.choice, self.audit.profile.sets))
