"""The `run` and `lint` commands."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from functools import partial

from tooldrill.harness.files import convert, loading, recording, tool_results
from tooldrill.harness.files.incidents import Incident
from tooldrill.harness.judge.checks.protocol import UNSERVED
from tooldrill.harness.judge.evidence import Evidence, Outcome
from tooldrill.harness.judge.verdict import Run, judge
from tooldrill.harness.reports.data import Data
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import LiveRun, redactor_for, replayer
from tooldrill.harness.settings import Settings
from tooldrill.harness.targets.base import Target, turns_in
from tooldrill.harness.targets.kill_switch import CANNOT_KILL
from tooldrill.mockserver.cassette import Cassette
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.sources.replay import RecordAdvice
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support import redact
from tooldrill.mockserver.support.errors import UsageError

from . import inputs, stubs
from .cassettes import said_in
from .runner import Runner, data_of, finish, stdin_of
from .stderr import complain


def run(options: Namespace) -> int:
    settings = inputs.settings_of(options)
    files = inputs.files_of(options)
    stubbings = stubs.for_files(options, files)
    runner, terminal = Runner(options), Terminal()

    for file in files:
        if isinstance(file, Scenario) and file.kills and not runner.can_kill:
            raise UsageError(f"{file.name}: {CANNOT_KILL}")

    def play(file: Scenario | Cassette, target: Target) -> Run:
        again = [
            "tooldrill",
            "run",
            file.name,
            *stubs.run_flags(options),
            *inputs.judging_flags(options),
            "--",
            *options.command,
        ]
        stubbing = stubbings[id(file)]
        if isinstance(file, Scenario):
            live = LiveRun(file.name, Player([file]), settings, again)
            prompt = file.opening if file.prompt is None else file.prompt
            return live.play(
                target, prompt, stdin_of(file), turns=turns_in(file), stubbing=stubbing
            )
        prompt, stdin, turns = said_in(file)
        matching = tool_results.lenient(settings) if options.replay_tools else settings
        source = replayer([file], matching, _how_to_record_again(file, prompt, settings, options))
        return LiveRun(file.name, source, settings, again).play(
            target, prompt, stdin, turns=turns, stubbing=stubbing
        )

    def judge_file(file: Scenario | Cassette) -> Data:
        return data_of(runner.confirmed(partial(play, file)), options)

    runs, options.reporter.planned = options.reporter.runs, len(files)
    with terminal.progress(len(files), "Running") as advance:
        for data in runner.each(judge_file, files):
            runs.append(data)
            terminal.run(data)
            advance(data["name"])
    terminal.summary(runs)
    return finish(runs, options)


def _how_to_record_again(
    file: Cassette, prompt: str, settings: Settings, options: Namespace
) -> RecordAdvice:
    redacted = redactor_for(settings, options.command).text
    flags = [f"--prompt={redacted(prompt)}"] if prompt else []
    flags += recording.upstream_flags(file, "--upstream") + inputs.judging_flags(options)
    command = ["tooldrill", "record", file.name, *flags, "--", *map(redacted, options.command)]
    return recording.again(file, settings, command, "--changed")


def lint(options: Namespace) -> int:
    settings, terminal = inputs.settings_of(options), Terminal()
    flags = inputs.judging_flags(options)
    paths, runs, bad = list(loading.paths(options.files)), options.reporter.runs, 0
    options.reporter.planned = len(paths)
    with terminal.progress(len(paths), "Checking") as advance:
        for path in paths:
            try:
                runs.append(data_of(_linted(loading.load(path), settings, flags), options))
                if runs[-1]["findings"]:
                    terminal.run(runs[-1])
            except UsageError as error:
                bad += 1
                complain(str(error))
            advance(path)
    if runs:
        terminal.summary(runs)
    unread = f"{bad} of {len(paths)} files could not be read." if bad else None
    return int(options.reporter.finish(runs, left_out=unread))


def _linted(file: Scenario | Cassette, settings: Settings, flags: list[str]) -> Run:
    if isinstance(file, Scenario):
        return Run(file.name)
    session = convert.transcript(
        file, settings.rules_off, redactor_for(settings), settings.provider
    )
    evidence = Evidence(session.exchanges, session.conversations, Outcome("unknown"), "lint")
    in_use = redact.IN_USE.set(session.redactor)
    found, skipped = [*judge(evidence)], None
    apis = " and ".join(file.unserved_apis())
    unread = f"it holds requests to {apis}, which tooldrill cannot read"
    if not session.exchanges:
        skipped = unread if apis else "it holds no request to a model"
    elif apis:
        partly = UNSERVED.found(f"Only a part of it was checked: {unread}.")
        found.append(replace(partly, severity="warning"))
    for note in file.notes if isinstance(file, Incident) else ():
        complain(f"{file.name}: {note}")
    findings, allowed = settings.sort(found, file.name)
    redact.IN_USE.reset(in_use)
    command = ["tooldrill", "lint", file.name, *flags]
    return Run(
        file.name,
        findings,
        session.exchanges,
        None,
        allowed,
        skipped,
        None,
        command,
        redactor=session.redactor,
        provider=settings.provider,
    )
