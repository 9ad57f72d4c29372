"""`audit`."""

from __future__ import annotations

import re
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from tooldrill.harness.audit import drills
from tooldrill.harness.audit.driver import Job
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.mockserver.faults.fault import CannotApply
from tooldrill.mockserver.support.errors import UsageError

from . import inputs
from .auditor import Auditor
from .runner import Runner, data_of, finish

_FILE_SUFFIXES = (".yaml", ".yml")


def audit(options: Namespace) -> int:
    runner = Runner(options)
    provider = inputs.settings_of(options).provider
    chosen = drills.select(
        options.drill,
        everything=options.all_drills,
        spy=runner.has_spy,
        provider=provider,
    )
    if options.save and Path(options.save).suffix in _FILE_SUFFIXES and len(chosen) > 1:
        raise UsageError("--save takes a folder, or a .yaml file with one --drill")
    auditor, terminal = Auditor(options, runner, chosen), Terminal()
    if (code := auditor.explore()) is not None:
        return code
    jobs = [job for drill in chosen for job in auditor.audit.jobs(drill)]
    # The cap is learnt first, so that the other drills stay within it.
    cap = drills.all_drills()[drills.CAP_DRILL]
    needs_cap = cap in chosen or any(each.family == "chain" for each in chosen)
    first = auditor.audit.jobs(cap) if needs_cap else []
    runs = {}
    with terminal.progress(len(jobs), "Auditing") as advance:
        for run in auditor.drill(first, [job for job in jobs if job.drill.name != cap.name]):
            runs[run.name] = data_of(run, options)
            advance(run.name)
    ordered = [runs[job.name] for job in jobs]
    terminal.scorecard(ordered)
    for job in jobs if options.save else ():
        with suppress(CannotApply):
            auditor.save(auditor.audit.plan(job), _path_for(job, Path(options.save)))
    code = finish(ordered, options)
    if all(run["status"] == "skipped" for run in ordered):
        raise UsageError("no drill could run, so nothing was tested. The reasons are above.")
    return code


def _path_for(job: Job, given: Path) -> Path:
    via = re.sub(r"[^\w-]+", "-", job.via)
    if given.suffix in _FILE_SUFFIXES:
        return given.with_stem(given.stem + via)
    return given / f"{job.drill.name}{via}.yaml"
