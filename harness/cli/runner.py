"""Running the app's command, and reporting the runs."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tooldrill.harness import reports
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.data import Data
from tooldrill.harness.reports.text import put_back
from tooldrill.harness.targets import command
from tooldrill.harness.targets.base import Target, turns_in
from tooldrill.harness.targets.service import Service
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.scenario import Scenario

from . import inputs
from .starts import Starts
from .stderr import complain

_Job = TypeVar("_Job")
_Done = TypeVar("_Done")


class Runner:
    def __init__(self, options: Namespace, *, attached: bool = False) -> None:
        self._options = options
        settings = inputs.settings_of(options)
        # Only a warning: the app may be one whose users really write that mark.
        if note := put_back([f"--prompt={getattr(options, 'prompt', '')}", "--", *options.command]):
            complain(note)
        server = Server(port=options.own_port or 0)
        app = command.Command(options.command, server, settings, attached)
        self.target: Target
        self.confirmed: Callable[[Callable[[Target], Run]], Run]
        if inputs.is_service(options):
            options.jobs = 1
            self.target = service = Service(app, options.service)
            self.has_spy, self.confirmed = False, lambda attempt: attempt(service)
            options.cleanup.callback(server.close)
            options.cleanup.callback(service.close)
            return
        starts = Starts(
            app,
            cold=attached or options.cold,
            spy=not (attached or options.no_spy),
            jobs=options.jobs,
        )
        options.cleanup.callback(starts.close)
        self.target, self.has_spy, self.confirmed = starts.target, starts.has_spy, starts.confirmed

    def each(self, work: Callable[[_Job], _Done], jobs: Iterable[_Job]) -> Iterator[_Done]:
        """The results, in order, with `--jobs` of them under way at once."""
        if self._options.jobs == 1:
            yield from map(work, jobs)
            return
        with ThreadPoolExecutor(self._options.jobs) as pool:
            try:
                yield from pool.map(work, jobs)
            except BaseException:
                command.cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise


def stdin_of(scenario: Scenario) -> str:
    if scenario.stdin is not None:
        return scenario.stdin
    return "".join(f"{turn.text.rstrip()}\n" for turn in turns_in(scenario))


def data_of(run: Run, options: Namespace) -> Data:
    return reports.to_data(run, raw=bool(options.json or options.html))


def finish(runs: Sequence[Data], options: Namespace) -> int:
    reports.write(runs, json=options.json, junit=options.junit, html=options.html)
    return 0 if all(run["ok"] for run in runs) else 1
