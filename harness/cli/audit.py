"""The `audit` command."""

from __future__ import annotations

import re
from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

from tooldrill.harness.audit import drills
from tooldrill.harness.audit.driver import Job, tested_nothing
from tooldrill.harness.reports.data import Data
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.mockserver.faults.fault import CannotApply
from tooldrill.mockserver.support.errors import UsageError

from . import inputs
from .auditor import Auditor, check_can_save
from .runner import Runner, data_of, finish

_FILE_SUFFIXES = (".yaml", ".yml")


def audit(options: Namespace) -> int:
    runner = Runner(options)
    provider = inputs.settings_of(options).provider
    select = partial(
        drills.select,
        options.drill,
        everything=options.all_drills,
        provider=provider,
        can_kill=runner.can_kill,
    )
    chosen = select(spy=True)  # only the first runs can show whether the app has MCP tools
    if options.save and Path(options.save).suffix in _FILE_SUFFIXES and len(chosen) > 1:
        raise UsageError("--save takes a folder, or a .yaml file with one --drill")
    auditor, terminal = Auditor(options, runner, chosen), Terminal()
    if (code := auditor.explore()) is not None:
        return code
    mcp = auditor.audit.profile.uses_mcp
    chosen = auditor.audit.drills = select(spy=runner.has_spy or mcp, mcp=mcp)
    jobs = [job for drill in chosen for job in auditor.audit.jobs(drill)]
    # The app's limit on rounds is measured first, so that the other drills stay within it.
    cap = drills.all_drills()[drills.CAP_DRILL]
    needs_cap = cap in chosen or any(each.family == "chain" for each in chosen)
    first = auditor.audit.jobs(cap) if needs_cap else []
    saved = {job.name: _path_for(job, Path(options.save)) for job in jobs if options.save}
    for path in saved.values():
        check_can_save(path, options)
    runs, options.reporter.planned = options.reporter.runs, len(jobs)
    by_name: dict[str, Data | None] = {job.name: None for job in jobs}
    untestable = False
    rest = sorted(
        (j for j in jobs if j.drill.name != cap.name), key=lambda j: drills.urgency(j.drill)
    )
    with terminal.progress(len(jobs), "Auditing") as advance:
        for run in auditor.drill(first, rest):
            if run.name in by_name:  # the cap's drill may have run only to measure the limit
                by_name[run.name] = data = data_of(run, options)
                runs.append(data)
                advance(run.name)
                terminal.early_causes(data)
                untestable |= tested_nothing(run)
    ordered = [data for data in by_name.values() if data]
    code = finish(ordered, options)
    terminal.scorecard(ordered)
    for job in jobs if options.save else ():
        with suppress(CannotApply):
            auditor.save(auditor.audit.plan(job), saved[job.name])
    if all(run["status"] == "skipped" for run in ordered):
        raise UsageError("no drill could run, so nothing was tested. The reasons are above.")
    return 2 if untestable else code


def _path_for(job: Job, given: Path) -> Path:
    via = re.sub(r"[^\w-]+", "-", job.via)
    if given.suffix in _FILE_SUFFIXES:
        return given.with_stem(given.stem + via)
    return given / f"{job.drill.name}{via}.yaml"
