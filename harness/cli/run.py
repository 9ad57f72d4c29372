"""`run`, `record` and `lint`."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from tooldrill.harness.files import convert, loading
from tooldrill.harness.judge.evidence import Evidence, Outcome
from tooldrill.harness.judge.verdict import Run, judge
from tooldrill.harness.reports.data import Data
from tooldrill.harness.reports.lines import plural
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import LiveRun, Recording, replayer
from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import shell
from tooldrill.harness.targets.base import Target
from tooldrill.mockserver.cassette import Cassette
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support.errors import FileError, UsageError

from . import inputs
from .runner import Runner, data_of, finish, stdin_of
from .stderr import complain

_RECORDING_SECONDS = 600


def run(options: Namespace) -> int:
    settings = inputs.settings_of(options)
    files = inputs.files_of(options)
    runner, terminal = Runner(options), Terminal()

    def play(file: Scenario | Cassette, target: Target) -> Run:
        again = [
            "tooldrill",
            "run",
            file.name,
            *inputs.judging_flags(options),
            "--",
            *options.command,
        ]
        if isinstance(file, Scenario):
            live = LiveRun(file.name, Player([file]), settings, again)
            prompt = file.opening if file.prompt is None else file.prompt
            return live.play(target, prompt, stdin_of(file))
        scripts = convert.scenarios(file)
        prompt = (scripts[0].prompt if scripts else file.prompt) or ""
        flags = [f"--prompt={prompt}"] if prompt else []
        record = ["tooldrill", "record", file.name, *flags, "--", *options.command]
        live = LiveRun(
            file.name, replayer([file], settings, shell.printable(record)), settings, again
        )
        return live.play(target, prompt, "".join(map(stdin_of, scripts)))

    def judge_file(file: Scenario | Cassette) -> Data:
        return data_of(runner.confirmed(partial(play, file)), options)

    runs = []
    with terminal.progress(len(files), "Running") as advance:
        for data in runner.each(judge_file, files):
            runs.append(data)
            terminal.run(data)
            advance(data["name"])
    terminal.summary(runs)
    return finish(runs, options)


def record(options: Namespace) -> int:
    settings, path = inputs.settings_of(options), Path(options.cassette)
    if not options.timeout:  # a real model is slow, and a person may be typing
        settings = replace(settings, timeout=max(settings.timeout, _RECORDING_SECONDS))
    if path.suffix.lower() in (".json", ".har"):
        raise FileError(str(path), "a cassette is written as YAML, so name it .yaml")
    if path.is_file() and path.stat().st_size and not _is_cassette(path):
        raise FileError(str(path), "is not a cassette, so it is not replaced")
    if options.prompt is None and any(shell.PLACEHOLDER in part for part in options.command):
        raise UsageError(f"the command has {shell.PLACEHOLDER}, so give --prompt")
    recording = Recording(str(path), path, options.upstream, settings, prompt=options.prompt)
    stdin = f"{options.prompt}\n" if options.prompt is not None else None
    keep = False
    try:
        result = recording.play(Runner(options, attached=True).target, options.prompt or "", stdin)
        keep = _ended_well(result)
    finally:
        if journal := recording.close(ended_well=keep):
            complain(f"{path} is unchanged. What was recorded is in {journal}")
    data, terminal = data_of(result, options), Terminal(sys.stderr)
    terminal.run(data)
    if keep and not journal and result.exchanges:
        complain(f"recorded {plural(len(result.exchanges), 'request')} in {path}")
    return finish([data], options) or int(bool(journal))


def _ended_well(run: Run) -> bool:
    assert run.outcome is not None
    return run.outcome.kind in ("returned", "input_ended") or run.outcome.declared


def _is_cassette(path: Path) -> bool:
    with path.open("rb") as file:  # not parsed: a damaged one is worth recording again
        return b"interactions" in file.read(2**16)


def lint(options: Namespace) -> int:
    settings, terminal = inputs.settings_of(options), Terminal()
    paths, runs, bad = list(loading.paths(options.files)), [], 0
    with terminal.progress(len(paths), "Checking") as advance:
        for path in paths:
            try:
                runs.append(data_of(_linted(loading.load(path), settings), options))
                if runs[-1]["findings"]:
                    terminal.run(runs[-1])
            except UsageError as error:
                bad += 1
                complain(str(error))
            advance(path)
    if runs:
        terminal.summary(runs)
    code = finish(runs, options)
    return 2 if bad else code


def _linted(file: Scenario | Cassette, settings: Settings) -> Run:
    if isinstance(file, Scenario):
        return Run(file.name)
    session = convert.transcript(file, settings.rules_off)
    evidence = Evidence(session.exchanges, session.conversations, Outcome("unknown"), "lint")
    findings, allowed = settings.sort(judge(evidence), file.name)
    skipped = None if session.exchanges else "it holds no request to a model"
    command = ["tooldrill", "lint", file.name]
    return Run(
        file.name,
        findings,
        session.exchanges,
        None,
        allowed,
        skipped,
        None,
        command,
        redact=settings.redact,
    )
