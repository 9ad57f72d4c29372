"""Running the app's command against trials, and reporting the runs."""

from __future__ import annotations

import threading
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tooldrill.mockserver.scenario import Scenario, fill, references
from tooldrill.mockserver.server import Server

from .. import environment, process, reports
from ..findings import Run
from ..reports.data import Data
from ..settings import Settings
from ..trial import Trial

_Job = TypeVar("_Job")
_Done = TypeVar("_Done")


class Runner:
    def __init__(self, options: Namespace, settings: Settings, *, attached: bool = False) -> None:
        self._options = options
        self._command = process.Command(
            options.command, settings.timeout, options.gives_up_with, attached
        )
        self._local = threading.local()  # runs that go on at once each have a server

    def run(self, trial: Trial, prompt: str | None, stdin: str | None) -> Run:
        if not hasattr(self._local, "server"):
            self._local.server = Server()
        server: Server = self._local.server
        server.session = trial.session
        key, recording = environment.dummy_key(), trial.recorder is not None
        variables = environment.variables(server.base_url, key, recording=recording)
        try:
            return trial.verdict(
                self._command.run(variables, prompt or "", stdin, trial.session.stop)
            )
        finally:
            server.session = None

    def each(self, work: Callable[[_Job], _Done], jobs: Iterable[_Job]) -> Iterator[_Done]:
        """The results, in order, with `--jobs` of them under way at once."""
        if self._options.jobs == 1:
            yield from map(work, jobs)
            return
        with ThreadPoolExecutor(self._options.jobs) as pool:
            try:
                yield from pool.map(work, jobs)
            except BaseException:
                process.cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise


def stdin_of(scenario: Scenario) -> str:
    if scenario.stdin is not None:
        return scenario.stdin
    turns = [step.user for step in scenario.steps if step.user is not None]
    turns = [turn if references.names(turn) else fill(turn, {}) for turn in turns]
    if scenario.prompt is not None and scenario.steps[0].user != scenario.prompt:
        turns.insert(0, scenario.prompt)
    return "".join(f"{turn.rstrip()}\n" for turn in turns)


def data_of(run: Run, options: Namespace) -> Data:
    return reports.to_data(run, raw=bool(options.json or options.html))


def finish(runs: Sequence[Data], options: Namespace) -> int:
    reports.write(runs, json=options.json, junit=options.junit, html=options.html)
    return 0 if all(run["ok"] for run in runs) else 1
