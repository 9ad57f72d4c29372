"""Running an audit against a command, as both `audit` and `fuzz` do."""

from __future__ import annotations

import json
import threading
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from tooldrill.harness.audit.calls import CallMaker, Choice
from tooldrill.harness.audit.drills import CONTROL, AuditDrill
from tooldrill.harness.audit.driver import Audit, Job
from tooldrill.harness.audit.examples import with_examples
from tooldrill.harness.audit.saving import as_scenario
from tooldrill.harness.audit.source import AuditSource, Plan
from tooldrill.harness.files import kinds
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import LiveRun, redactor_for
from tooldrill.harness.targets import shell
from tooldrill.harness.targets.base import Target
from tooldrill.mockserver import scenario
from tooldrill.mockserver.support import outfile, yamlfile
from tooldrill.mockserver.support.errors import FileError

from . import inputs, stubs
from .runner import Runner, data_of
from .stderr import complain

_CARRIES_OVER = (
    "the app carries our earlier conversation into each new run, so the drills share one stored "
    "chat, and one may affect the next. Put {session} in the command where the app takes a chat's "
    "id or file. Each drill then has its own chat, and second turns and crashes are tried too."
)

_HOW = (
    "Give --stub-tools to audit the app without running its tools. To let tools really run, "
    "name them with --tool NAME, or give --all-tools."
)


def check_can_save(path: Path, options: Namespace) -> None:
    """Raise FileError if `--save` would replace another kind of file, or the audit's own input."""
    outfile.check(path, kinds.SCENARIO)
    with suppress(OSError):  # one of them does not exist
        if options.source and path.samefile(options.source):
            cause = "is also given with --from, so it is not replaced. Choose another name"
            raise FileError(str(path), cause)


class Auditor:
    def __init__(self, options: Namespace, runner: Runner, drills: Sequence[AuditDrill]) -> None:
        self.options, self.settings = options, inputs.settings_of(options)
        self.runner = runner
        choice = Choice(
            options.tool,
            options.all_tools,
            options.answer_tool,
            how=_HOW,
            stub_tools=options.stub_tools,
            stubbing=stubs.for_audit(options),
        )
        prompt = None
        if options.source:
            choice, prompt = with_examples(choice, options.source)
        self.audit = Audit(drills, choice, options.prompt or prompt)

    def command(self, *flags: str) -> list[str]:
        """Return the command that repeats this audit, with further flags."""
        options = self.options
        chosen = [part for name in options.tool for part in ("--tool", name)]
        chosen += ["--all-tools"] * options.all_tools + stubs.flags(options)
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
            stubbing=self.audit.choice.stubbing,
            cold=plan.cold,
        )

    def drill(self, first: Sequence[Job], rest: Sequence[Job] = ()) -> Iterator[Run]:
        """Run the jobs. Those in `rest` wait until each in `first` has been played once."""
        played = {job.name: threading.Event() for job in first}

        def attempt(job: Job, target: Target) -> Run:
            # A rule that refuses every request is switched off only after the control run has
            # shown that, so the command that repeats this drill needs the control run too.
            waived = self.audit.profile.waived and job.drill is not CONTROL
            names = [CONTROL.name, job.drill.name] if waived else [job.drill.name]
            command = self.command(*(part for name in names for part in ("--drill", name)))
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
        """Learn how the app behaves. Return an exit code if it fails before any drill."""
        with Terminal().progress(None, "Learning how the app uses its tools") as advance:

            def play(source: AuditSource) -> Run:
                run = self.play(source, self.command())
                advance("")
                return run

            failed = self.audit.explore(play)
        if failed:
            # The baseline must not excuse this, or the audit would pass with nothing tested.
            data = data_of(failed, self.options, excusing=False)
            Terminal().run(data)
            problem = "The app failed before any drill could be run."
            return int(self.options.reporter.stop_early(data, problem))
        if self.audit.profile.carries_chat_over and not shell.names_session(self.options.command):
            complain(_CARRIES_OVER)
        for tool_set in self.audit.profile.sets:
            for reason in CallMaker(tool_set.request, self.audit.choice).unusable.values():
                complain(reason)
        return None

    def save(self, plan: Plan, path: Path) -> None:
        text = self.as_yaml(plan)
        if path.suffix.lower() == ".json":  # a .json file is never parsed as YAML
            text = json.dumps(yamlfile.Document("", text.encode()).data, indent=2) + "\n"
        outfile.write(path, text.encode(), kinds.SCENARIO)

    def as_yaml(self, plan: Plan) -> str:
        script = as_scenario(plan, self.audit.choice, self.audit.profile.sets)
        return scenario.dump(script, redactor_for(self.settings, self.options.command).text)
