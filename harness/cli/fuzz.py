"""The `fuzz` command."""

from __future__ import annotations

import random
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from pathlib import Path

from tooldrill.harness.audit.drills import CAP_DRILL, all_drills
from tooldrill.harness.audit.fuzz import generate, shrink
from tooldrill.harness.audit.tool_sets import ToolSet
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.mockserver.scenario.script import Scenario
from tooldrill.mockserver.support.errors import UsageError

from . import inputs, stubs
from .auditor import Auditor, check_can_save
from .runner import Runner, data_of, excused, finish


def fuzz(options: Namespace) -> int:
    if options.save:
        check_can_save(Path(options.save), options)
    cap = all_drills()[CAP_DRILL]
    auditor, terminal = Auditor(options, Runner(options), [cap]), Terminal()
    if (code := auditor.explore()) is not None:
        return code
    seed = random.randrange(10**6) if options.seed is None else options.seed
    command = auditor.command(f"--seed={seed}", f"--examples={options.examples}")
    print(f"Seed {seed}", flush=True)
    audit, runs = auditor.audit, options.reporter.runs
    jobs = [job for job in audit.jobs(cap) if job.tool_set.looping]
    if not jobs:
        raise UsageError("the app sends no chosen tool's result back, so there is no loop to fuzz")
    list(auditor.drill(jobs))
    by_set = [
        [(job.tool_set, s) for s in generate(job.tool_set, audit.choice, seed, options.examples)]
        for job in jobs
    ]
    examples = [each for row in zip_longest(*by_set) for each in row if each][: options.examples]

    def play(name: str, tool_set: ToolSet, script: Scenario) -> Run:
        run = auditor.runner.confirmed(
            lambda target: auditor.play(
                audit.source_for(name, tool_set, script.steps), command, target
            )
        )
        return excused(run, options)

    options.reporter.planned = len(examples)
    failed: tuple[ToolSet, Scenario, Run] | None = None
    with terminal.progress(len(examples), "Fuzzing") as advance:
        for start in range(0, len(examples), options.jobs):
            batch = list(enumerate(examples, 1))[start : start + options.jobs]
            done = auditor.runner.each(lambda job: (job, play(f"example_{job[0]}", *job[1])), batch)
            for (_, (tool_set, script)), run in done:
                if failed is None:
                    runs.append(data_of(run, options))
                    advance(run.name)
                    failed = None if run.ok else (tool_set, script, run)
            if failed:
                break
    if failed is None:
        terminal.scorecard(runs)
        return finish(runs, options)
    tool_set, script, run = failed
    try:
        script, run = _shrunk(script, run, partial(play, "shrunk", tool_set))
    except KeyboardInterrupt:
        terminal.run(runs[-1])  # show the failure that was not shrunk yet
        raise
    plan = audit.source_for(run.name, tool_set, script.steps).plan
    if options.save:
        auditor.save(plan, Path(options.save))
        flags = [*stubs.run_flags(options), *inputs.judging_flags(options)]
        run.command = ["tooldrill", "run", options.save, *flags, "--", *options.command]
    runs[-1] = data_of(run, options)
    terminal.run(runs[-1])
    if not options.save:
        print(f"The shortest scenario that shows it (--save writes it):\n\n{auditor.as_yaml(plan)}")
    terminal.summary(runs)
    return finish(runs, options)


def _shrunk(script: Scenario, run: Run, play: Callable[[Scenario], Run]) -> tuple[Scenario, Run]:
    check = run.findings[0].check

    def fails(smaller: Scenario) -> bool:
        nonlocal run
        tried = play(smaller)
        same = any(f.check == check and f.severity == "error" for f in tried.findings)
        run = tried if same else run
        return same

    return shrink(script, fails), run
