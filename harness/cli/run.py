"""`run` and `lint`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from functools import partial

from tooldrill.harness.files import convert, loading, recording
from tooldrill.harness.judge.evidence import Evidence, Outcome
from tooldrill.harness.judge.verdict import Run, judge
from tooldrill.harness.reports.data import Data
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import LiveRun, redactor_for, replayer
from tooldrill.harness.settings import Settings
from tooldrill.harness.targets.base import Target, turns_in
from tooldrill.mockserver.cassette import Cassette
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.sources.replay import Again
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support import redact
from tooldrill.mockserver.support.errors import UsageError

from . import inputs
from .runner import Runner, data_of, finish, stdin_of
from .stderr import complain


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
            return live.play(target, prompt, stdin_of(file), turns=turns_in(file))
        scripts = convert.scenarios(file)
        prompt = (scripts[0].prompt if scripts else file.prompt) or ""
        source = replayer([file], settings, _again(file, prompt, settings, options))
        live = LiveRun(file.name, source, settings, again)
        turns = [replace(turn, user=n) for n, each in enumerate(scripts) for turn in turns_in(each)]
        return live.play(target, prompt, "".join(map(stdin_of, scripts)), turns=turns)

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


def _again(file: Cassette, prompt: str, settings: Settings, options: Namespace) -> Again:
    hidden = redactor_for(settings).text
    flags = [f"--prompt={hidden(prompt)}"] if prompt else []
    flags += recording.upstream_flags(file, "--upstream") + inputs.judging_flags(options)
    command = ["tooldrill", "record", file.name, *flags, "--", *map(hidden, options.command)]
    return recording.again(file, settings, command, "--changed")


def lint(options: Namespace) -> int:
    settings, terminal = inputs.settings_of(options), Terminal()
    flags = inputs.judging_flags(options)
    paths, runs, bad = list(loading.paths(options.files)), [], 0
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
    code = finish(runs, options)
    return 2 if bad else code


def _linted(file: Scenario | Cassette, settings: Settings, flags: list[str]) -> Run:
    if isinstance(file, Scenario):
        return Run(file.name)
    session = convert.transcript(
        file, settings.rules_off, redactor_for(settings), settings.provider
    )
    evidence = Evidence(session.exchanges, session.conversations, Outcome("unknown"), "lint")
    in_use = redact.IN_USE.set(session.redactor)
    findings, allowed = settings.sort(judge(evidence), file.name)
    redact.IN_USE.reset(in_use)
    skipped = None if session.exchanges else "it holds no request to a model"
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
