"""`audit` and `fuzz`."""

from __future__ import annotations

import random
from argparse import Namespace
from functools import partial
from pathlib import Path

from tooldrill.harness.audit import drills
from tooldrill.harness.audit.calls import CallMaker, Choice
from tooldrill.harness.audit.drills import AuditDrill
from tooldrill.harness.audit.driver import Audit
from tooldrill.harness.audit.examples import read_examples
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import LiveRun
from tooldrill.mockserver import scenario
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.sources.base import Source
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support.errors import UsageError

from . import inputs
from .runner import Runner, data_of, finish
from .stderr import complain

_PROMPT = "Hello. Please help me with this."
_HOW = "with --tool NAME or --all-tools"


class _Auditor:
    def __init__(self, options: Namespace) -> None:
        self.options, self.settings = options, inputs.settings_of(options)
        self.runner = Runner(options)
        examples, prompt = read_examples(options.source) if options.source else ((), None)
        choice = Choice(options.tool, options.all_tools, examples)
        self.audit = Audit(choice, _HOW, options.prompt or prompt or _PROMPT)
        self.profile = self.audit.profile

    def command(self, *flags: str) -> list[str]:
        options = self.options
        chosen = [part for name in options.tool for part in ("--tool", name)]
        chosen += ["--all-tools"] * options.all_tools
        chosen += [
            f"--{k}={v}" for k, v in (("prompt", options.prompt), ("from", options.source)) if v
        ]
        kept = [*chosen, *inputs.judging_flags(options), *flags]
        return ["tooldrill", options.name, *kept, "--", *options.command]

    def play(self, name: str, source: Source, command: list[str]) -> Run:
        prompt = self.profile.prompt or ""
        return LiveRun(name, source, self.settings, command).play(
            self.runner.target, prompt, f"{prompt}\n"
        )

    def learn(self) -> Run | None:
        """Gives the first run if it failed. Names the chosen tools that cannot be called."""
        if failed := self.audit.learn(partial(self.play, command=self.command())):
            return failed
        request = self.profile.request
        assert request is not None
        maker = CallMaker(request, self.profile.choice)
        try:
            maker.opening()
            maker.call()
        except CannotApply as reason:
            raise UsageError(str(reason)) from None
        for reason_text in maker.unusable.values():
            complain(reason_text)
        return None

    def drill(self, drill: AuditDrill) -> Run:
        return self.audit.play(
            drill, partial(self.play, command=self.command("--drill", drill.name))
        )

    def report(self, run: Run) -> int:
        data = data_of(run, self.options)
        Terminal().run(data)
        return finish([data], self.options)


def audit(options: Namespace) -> int:
    chosen = drills.select(options.drill, everything=options.all_drills, spy=False)
    if options.save and Path(options.save).suffix in (".yaml", ".yml") and len(chosen) > 1:
        raise UsageError("--save takes a folder, or a .yaml file with one --drill")
    auditor, terminal = _Auditor(options), Terminal()
    if failed := auditor.learn():
        return auditor.report(failed)
    runs = {}
    with terminal.progress(len(chosen), "Auditing") as advance:
        cap = drills.all_drills()[drills.CAP_DRILL]
        if cap in chosen or any(each.family == "chain" for each in chosen):
            runs[cap.name] = data_of(auditor.drill(cap), options)  # first: others stay within it
            advance(cap.name)
        for run in auditor.runner.each(auditor.drill, [e for e in chosen if e.name not in runs]):
            runs[run.name] = data_of(run, options)
            advance(run.name)
    ordered = [runs[drill.name] for drill in chosen]
    terminal.scorecard(ordered)
    for drill in chosen if options.save and auditor.profile.request else ():
        if not auditor.profile.why_not(drill):
            assert auditor.profile.request is not None
            path = Path(options.save)
            path = path if path.suffix in (".yaml", ".yml") else path / f"{drill.name}.yaml"
            _save(auditor.profile.scenario(drill, auditor.profile.request), path)
    return finish(ordered, options)


def fuzz(options: Namespace) -> int:
    from tooldrill.harness.audit.fuzz import generate, shrink

    auditor, terminal = _Auditor(options), Terminal()
    if failed := auditor.learn():
        return auditor.report(failed)
    seed = random.randrange(10**6) if options.seed is None else options.seed
    command = auditor.command(f"--seed={seed}", f"--examples={options.examples}")
    print(f"Seed {seed}", flush=True)
    auditor.drill(drills.all_drills()[drills.CAP_DRILL])
    scripts = generate(auditor.profile, seed, options.examples)

    def play(script: Scenario, name: str = "shrunk") -> Run:
        called = [call.name for step in script.steps for call in step.calls]
        return auditor.play(name, Player([script], may_call=called), command)

    runs, failing = [], None
    with terminal.progress(len(scripts), "Fuzzing") as advance:
        for start in range(0, len(scripts), options.jobs):
            batch = list(enumerate(scripts))[start : start + options.jobs]
            done = list(
                auditor.runner.each(lambda job: play(job[1], f"example_{job[0] + 1}"), batch)
            )
            for (_, script), run in zip(batch, done, strict=True):
                if failing is None and not run.ok:
                    failing = script, run
                elif failing is None:
                    runs.append(data_of(run, options))
                advance(run.name)
            if failing:
                break
    if failing is None:
        terminal.scorecard(runs)
        return finish(runs, options)
    script, run = failing
    check = run.findings[0].check

    def fails(smaller: Scenario) -> bool:
        nonlocal run
        tried = play(smaller)
        same = any(f.check == check and f.severity == "error" for f in tried.findings)
        run = tried if same else run
        return same

    script = shrink(script, fails)
    if options.save:
        _save(script, Path(options.save))
        flags = inputs.judging_flags(options)
        run.command = ["tooldrill", "run", options.save, *flags, "--", *options.command]
    runs.append(data_of(run, options))
    terminal.run(runs[-1])
    if not options.save:
        print(f"The shortest scenario that shows it (--save writes it):\n\n{scenario.dump(script)}")
    terminal.summary(runs)
    return finish(runs, options)


def _save(script: Scenario, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(scenario.dump(script), encoding="utf-8", newline="\n")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
