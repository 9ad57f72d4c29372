"""`record` and `diff`."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from tooldrill.harness import settings as project
from tooldrill.harness.files import compare
from tooldrill.harness.files.recording import Plan, Recording
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.lines import visible
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import redactor_for
from tooldrill.harness.targets import shell
from tooldrill.mockserver import cassette
from tooldrill.mockserver.cassette.comparing import Comparer
from tooldrill.mockserver.support.errors import FileError, UsageError
from tooldrill.mockserver.support.yamlfile import LFS_POINTER

from . import inputs
from .runner import Runner, data_of, finish
from .stderr import complain

_RECORDING_SECONDS = 600


def record(options: Namespace) -> int:
    settings, path = inputs.settings_of(options), Path(options.cassette)
    if not options.timeout:  # a real model is slow, and a person may be typing
        settings = replace(settings, timeout=max(settings.timeout, _RECORDING_SECONDS))
    if path.is_file() and path.stat().st_size and not _is_cassette(path):
        raise FileError(str(path), "is not a cassette, so it is not replaced")
    plan = Plan(path, options.upstream, only_changed=options.changed, prompt=options.prompt)
    recording, keep = Recording(str(path), plan, settings), False
    try:
        prompt = recording.prompt
        typed = inputs.is_service(options)  # its user's turns may come on standard input
        if prompt is None and not typed and any(shell.PLACEHOLDER in p for p in options.command):
            raise UsageError(f"the command has {shell.PLACEHOLDER}, so give --prompt")
        stdin = f"{prompt}\n" if prompt is not None else None
        result = recording.play(Runner(options, attached=True).target, prompt or "", stdin)
        keep = _ended_well(result)
    finally:
        fate = recording.close(ended_well=keep)
        if recording.lost:
            complain(fate)
    data = data_of(result, options)
    Terminal(sys.stderr).run(data)
    if fate and not recording.lost:
        complain(fate)
    return finish([data], options) or int(recording.lost)


def _ended_well(run: Run) -> bool:
    assert run.outcome is not None
    return run.outcome.kind in ("returned", "input_ended") or run.outcome.declared


def _is_cassette(path: Path) -> bool:
    with path.open("rb") as file:  # not parsed: a damaged one is worth recording again
        start = file.read(2**16)
    return b"interactions" in start or start.startswith(LFS_POINTER)


def diff(options: Namespace) -> int:
    lists = {name: getattr(options, name) for name in ("redact", "ignore", "loose")}
    settings = project.load(Path.cwd()).adding(**lists)
    # The parts that a project keeps loose on replay are still changes that a reviewer wants to see.
    comparer = Comparer(redactor_for(settings), settings.ignore, options.loose, echoes=True)
    old, new = cassette.load(options.old), cassette.load(options.new)
    try:
        lines = list(compare.differences(old, new, comparer))
    except RecursionError:
        raise UsageError("a request nests too deeply to compare") from None
    print("\n".join(map(visible, lines)) or "The two cassettes mean the same.")
    return int(bool(lines))
