"""`audit` and `fuzz`."""

from __future__ import annotations

import random
from argparse import Namespace
from pathlib import Path

from tooldrill.mockserver import scenario
from tooldrill.mockserver.errors import UsageError
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.player import Player
from tooldrill.mockserver.scenario import Scenario

from ..audit import drills
from ..audit.improviser import Improviser, Profile
from ..audit.kit import Choice, Kit, read_examples
from ..findings import Run
from ..reports.terminal import Terminal
from ..trial import Trial
from . import complain, inputs
from .runner import Runner, data_of, finish

_PROMPT = "Hello. Please help me with this."
_HOW = "with --tool NAME or --all-tools"


class _Auditor:
    def __init__(self, options: Namespace) -> None:
        self.options, self.settings = options, inputs.settings_of(options)
        self.runner = Runner(options, self.settings)
        examples, prompt = read_examples(options.source) if options.source else ((), None)
        choice = Choice(options.tool, options.all_tools, examples)
        self.profile = Profile(choice, options.prompt or prompt or _PROMPT)

    def command(self, *flags: str) -> list[str]:
        options = self.options
        chosen = [part for name in options.tool for part in ("--tool", name)]
        chosen += ["--all-tools"] * options.all_tools
        chosen += [
            f"--{k}={v}" for k, v in (("prompt", options.prompt), ("from", options.source)) if v
        ]
        kept = [*chosen, *inputs.judging_flags(options), *flags]
        return ["tooldrill", options.name, *kept, "--", *options.command]

    def play(self, name: str, source: Player, command: list[str]) -> Run:
        trial, prompt = Trial(name, source, self.settings, command), self.profile.prompt
        return self.runner.run(trial, prompt, f"{prompt}\n")

    def learn(self) -> Run | None:
        """Find out the app's tools, calling none. Gives the run if it failed before any."""
        run = self.play("first_request", Improviser(self.profile, None), self.command())
        request = self.profile.request
        if request is None and run.exchanges and not any(e.error for e in run.exchanges):
            raise UsageError(
                "the app offered no tools, so there is nothing to audit. Try --prompt."
            )
        refused = any(exchange.refused for exchange in run.exchanges)
        if request is None or (refused and not run.ok):  # every drill would end the same way
            return run
        offered = [*request.tools, *(() if request.tools_known else self.profile.choice.tools)]
        if problem := self.profile.choice.problem(offered, _HOW):
            raise UsageError(problem)
        kit = Kit(request, self.profile.choice)
        try:
            kit.opening()
            kit.call()
        except CannotApply as reason:
            raise UsageError(str(reason)) from None
        for reason_text in kit.unusable.values():
            complain(reason_text)
        return None

    def drill(self, exercise: drills.Exercise) -> Run:
        if reason := self.profile.why_not(exercise):
            return Run(exercise.name, skipped=reason, family=exercise.family)
        source = Improviser(self.profile, exercise)
        run = self.play(exercise.name, source, self.command("--drill", exercise.name))
        source.conclude(run)
        return run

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
        cap = drills.DRILLS[drills.CAP_DRILL]
        if cap in chosen or any(each.family == "chain" for each in chosen):
            runs[cap.name] = data_of(auditor.drill(cap), options)  # first: others stay within it
            advance(cap.name)
        for run in auditor.runner.each(auditor.drill, [e for e in chosen if e.name not in runs]):
            runs[run.name] = data_of(run, options)
            advance(run.name)
    ordered = [runs[exercise.name] for exercise in chosen]
    terminal.scorecard(ordered)
    for exercise in chosen if options.save and auditor.profile.request else ():
        if not auditor.profile.why_not(exercise):
            assert auditor.profile.request is not None
            path = Path(options.save)
            path = path if path.suffix in (".yaml", ".yml") else path / f"{exercise.name}.yaml"
            _save(auditor.profile.scenario(exercise, auditor.profile.request), path)
    return finish(ordered, options)


def fuzz(options: Namespace) -> int:
    from ..audit.fuzz import generate, shrink

    auditor, terminal = _Auditor(options), Terminal()
    if failed := auditor.learn():
        return auditor.report(failed)
    seed = random.randrange(10**6) if options.seed is None else options.seed
    command = auditor.command(f"--seed={seed}", f"--examples={options.examples}")
    print(f"Seed {seed}", flush=True)
    auditor.drill(drills.DRILLS[drills.CAP_DRILL])
    scripts = generate(auditor.profile, seed, options.examples)

    def play(script: Scenario, name: str = "shrunk") -> Run:
        player = Player([script])
        player.may_call = [call.name for step in script.steps for call in step.calls]
        return auditor.play(name, player, command)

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
