"""Running the app's command, and reporting the runs."""

from __future__ import annotations

from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tooldrill.harness import reports
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.data import Data
from tooldrill.harness.reports.text import put_back
from tooldrill.harness.targets import command, shell
from tooldrill.harness.targets.base import Target, turns_in
from tooldrill.harness.targets.chats import Chats
from tooldrill.harness.targets.kill_switch import CAN_KILL, let_children_be_interrupted
from tooldrill.harness.targets.service import Service
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.scenario import Scenario

from . import inputs
from .starter import Starter
from .stderr import complain

_Job = TypeVar("_Job")
_Done = TypeVar("_Done")


class Runner:
    def __init__(self, options: Namespace, *, attached: bool = False) -> None:
        self._options = options
        settings = inputs.settings_of(options)
        # A pasted command may hold [REDACTED]. That only warns, since the text may be meant.
        if note := put_back([f"--prompt={getattr(options, 'prompt', '')}", "--", *options.command]):
            complain(note)
        server = Server(port=options.own_port or 0)
        app = command.Command(options.command, server, settings, attached)
        has_session = shell.names_session(options.command)
        # Kill the app only in a chat whose id we chose, so that the user's own is never broken.
        self.can_kill = CAN_KILL and has_session and not options.own_port
        if self.can_kill:
            let_children_be_interrupted()
        self.target: Target
        self.confirmed: Callable[[Callable[[Target], Run]], Run]
        if inputs.is_service(options):
            options.jobs = 1
            spy = not (attached or options.no_spy)
            self.target = service = Service(app, options.service, spy=spy)
            self.has_spy = bool(service.connection)
            self.confirmed = lambda attempt: attempt(service)
            options.cleanup.callback(server.close)
            options.cleanup.callback(service.close)
            return
        starter = Starter(
            app,
            cold=attached or options.cold,
            spy=not (attached or options.no_spy),
            jobs=options.jobs,
        )
        options.cleanup.callback(starter.close)
        self.target, self.has_spy = starter.target, starter.has_spy
        self.confirmed = starter.confirmed
        if has_session:
            self.target = chats = Chats(starter.target, options.command)
            self.confirmed = lambda attempt: starter.confirmed(lambda _: attempt(chats))

    def each(self, work: Callable[[_Job], _Done], jobs: Iterable[_Job]) -> Iterator[_Done]:
        """Give the results in order, with `--jobs` of them under way at once.

        After Ctrl-C it still gives those that were finished, and then raises.
        """
        if self._options.jobs == 1:
            yield from map(work, jobs)
            return
        with ThreadPoolExecutor(self._options.jobs) as pool:
            waiting = deque(pool.submit(work, job) for job in jobs)
            try:
                while waiting:
                    waiting[0].result()
                    yield waiting.popleft().result()
            except BaseException as error:
                finished = [each for each in waiting if each.done() and not each.exception()]
                command.cancelled.set()
                pool.shutdown(cancel_futures=True)
                if isinstance(error, KeyboardInterrupt):
                    yield from (each.result() for each in finished)
                raise


def stdin_of(scenario: Scenario) -> str:
    if scenario.stdin is not None:
        return scenario.stdin
    return "".join(f"{turn.text.rstrip()}\n" for turn in turns_in(scenario))


def excused(run: Run, options: Namespace) -> Run:
    """Let the findings that the baseline knows pass."""
    if options.reporter.baseline:
        options.reporter.baseline.excuse(run)
    return run


def data_of(run: Run, options: Namespace, *, excusing: bool = True) -> Data:
    run = excused(run, options) if excusing else run
    return reports.to_data(run, raw=bool(options.json or options.html))


def finish(runs: Sequence[Data], options: Namespace) -> int:
    """Hand over all of a command's runs for its reports, and give its exit status."""
    return int(options.reporter.finish(runs))
