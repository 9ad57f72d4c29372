"""`Drill`: the model's side of a test, and the verdict on the app's."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from tooldrill.mockserver import cassette, history, scenario, values
from tooldrill.mockserver.dialects import frames
from tooldrill.mockserver.errors import FileError, UsageError
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.player import Player
from tooldrill.mockserver.scenario import UNSET, Scenario
from tooldrill.mockserver.server import Server
from tooldrill.mockserver.transcript import Exchange, Note

from . import environment, guard, outcome, reports, settings, shell
from .evidence import Outcome
from .findings import Finding, Run
from .spy import Spy, Stub
from .stragglers import Stragglers
from .trial import Trial
from .watchdog import Stopped, Watchdog

_PathLike = str | os.PathLike[str]
_active: list[Drill] = []


class DrillFailed(AssertionError):
    """The app has an error. The message is the report, and `findings` the same as data."""

    findings: Sequence[Finding] = ()


def _failure(runs: Sequence[Run]) -> DrillFailed | None:
    findings = [finding for run in runs for finding in run.findings]
    errors = ", ".join(dict.fromkeys(f.check for f in findings if f.severity == "error"))
    texts = [reports.failure_text(reports.to_data(run, raw=False)) for run in runs if not run.ok]
    failure = DrillFailed("\n\n".join([errors, *texts]))
    failure.findings = findings
    return failure if errors else None


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the model made, and what the app sent back for it."""

    name: str
    arguments: Any  # as a value; malformed ones as text
    id: str
    answered: bool
    result: Any


@dataclass(frozen=True, slots=True)
class Options:
    """What pytest knows of a test."""

    settings: settings.Settings
    folder: Path | None = None  # of the test's file
    cassette: Path | None = None
    command: Sequence[str] = ()
    record: str | None = None
    upstream: str | None = None


@cache
def _server_of(process: int) -> Server:
    return Server()


def shared_server() -> Server:
    """One for the process, so that the URL never changes."""
    return _server_of(os.getpid())


@lru_cache(maxsize=8)
def _settings(folder: str) -> settings.Settings:
    return settings.load(Path(folder))


class Drill:
    """Plays the model to the app under test, and judges the app at the end.

    It is pytest's `drill` fixture. Anywhere else, use it as `with Drill() as drill:`, which raises
    `DrillFailed` on leaving if the app has an error.
    """

    def __init__(self, name: str = "drill", *, _options: Options | None = None) -> None:
        self.name = name
        self.runs: list[Run] = []
        self._options = _options or Options(_settings(os.getcwd()))
        self._key = environment.dummy_key()
        self._trial: Trial | None = None
        self._watchdog: Watchdog | None = None
        self._allow: list[str] = []
        self._spy = Spy(lambda: self._trial.session.count if self._trial else 0)
        self._stack = ExitStack()
        self._recordings: list[Trial] = []
        self._ended_well = False
        self._watched: set[str] = set()
        self._cassettes: list[Path] = []
        self._caught: tuple[BaseException, int] | None = None
        self._thread = threading.get_ident()

    @property
    def base_url(self) -> str:
        """The server's URL, ending in `/v1`. It is the same for the whole process."""
        return shared_server().base_url

    @property
    def env(self) -> dict[str, str]:
        """A whole environment for a subprocess, with the variables that point it here."""
        recording = bool(self._trial and self._trial.recorder)
        return {
            **os.environ,
            **environment.variables(self.base_url, self._key, recording=recording),
        }

    @property
    def requests(self) -> list[dict[str, Any]]:
        """The JSON body of each request so far."""
        return [frames.loaded(exchange.raw) for exchange in self._exchanges()]

    @property
    def calls(self) -> list[ToolCall]:
        """Each call that the model has made so far."""
        exchanges = self._exchanges()
        sent = {id(r.call): history.value_of(r) for e in exchanges for r in e.results}
        return [
            ToolCall(c.name, values.read(c.arguments), c.id, id(c) in sent, sent.get(id(c)))
            for exchange in exchanges
            for c in exchange.calls
        ]

    def play(
        self,
        *script: _PathLike | Scenario | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        **keys: Any,
    ) -> None:
        """Play a scenario: a file, a list of steps, the steps one by one, or a whole mapping.

        Keywords are a scenario's own keys, such as `otherwise`, `context_limit` and `rules_off`.
        With several files, each conversation gets the one whose `prompt` it carries.
        """
        __tracebackhide__ = True
        if script and all(isinstance(part, Mapping) and "steps" not in part for part in script):
            script = ([dict(step) for step in script],)  # type: ignore[arg-type]
        found = [self._scenario(part, keys) for part in script or [{}]]
        self._begin(Trial(self.name, Player(found), self._options.settings, self._options.command))

    def cassette(
        self,
        path: _PathLike | None = None,
        *,
        ignore: Iterable[str] = (),
        redact: Iterable[str] = (),
        record: str | None = None,
    ) -> None:
        """Replay a cassette, by default the one named after the test.

        `ignore` and `redact` are regular expressions: for what may differ on replay, and for what
        must never be written. `record` is "missing" or "all", as for `--drill-record`.
        """
        __tracebackhide__ = True
        options = self._options
        file = self._locate(path) if path else options.cassette
        mode = record or options.record
        if file is None or mode not in (None, "missing", "all"):
            raise UsageError('give drill.cassette() a path, and "missing" or "all" to `record`')
        if path is None and file in self._cassettes:
            file = file.with_suffix(f".{len(self._cassettes) + 1}.yaml")
        self._cassettes.append(file)
        chosen = options.settings.adding(ignore=ignore, redact=redact)
        if mode == "all" or (mode and not file.exists()):
            trial = Trial.recording(self.name, file, options.upstream, chosen, options.command)
            self._recordings.append(trial)
        else:
            how = shell.printable(options.command) + " --drill-record=" if options.command else ""
            if not file.exists():
                advice = f"{how}missing" if how else 'drill.cassette(…, record="missing")'
                raise FileError(str(file), f"there is no such cassette. To record it: {advice}")
            tapes, again = [cassette.load(str(file))], how and f"{how}all"
            trial = Trial.replaying(self.name, tapes, chosen, options.command, rerecord=again)
        self._begin(trial)

    def watch(self, *tools: Any, **named: Any) -> None:
        """Prove that these tools really run: once for each call, with the model's arguments.

        Each is a function, a method, a framework's tool or a function's name. Pass one as a
        keyword where the model knows it by another name.
        """
        __tracebackhide__ = True
        self._require_active()
        for name, tool in [*((None, tool) for tool in tools), *named.items()]:
            self._watched.add(self._spy.watch(tool, name))

    def stub(
        self,
        tool: Any,
        *,
        returns: Any = UNSET,
        raises: BaseException | type[BaseException] | None = None,
    ) -> None:
        """Watch a tool, and have it return or raise this instead of running."""
        __tracebackhide__ = True
        self._require_active()
        if (returns is UNSET) == (raises is None):
            raise UsageError("drill.stub() takes either `returns` or `raises`")
        self._spy.stubs[self._spy.watch(tool)] = Stub(returns, raises)

    def allow(self, *checks: str) -> None:
        """Let these check ids or families pass in this drill."""
        __tracebackhide__ = True
        settings.check_allow(checks, "drill.allow()")
        self._allow += checks

    def __enter__(self) -> Self:
        server, stack = shared_server(), self._stack
        stack.callback(setattr, server, "session", server.session)
        server.session, self._thread = None, threading.get_ident()
        stack.enter_context(guard.forbid(environment.earlier_urls(), self._strayed))
        stack.enter_context(environment.applied(environment.variables(self.base_url, self._key)))
        self._stragglers = Stragglers(self.name, self._key)
        self._notes: list[Note] = []
        stack.callback(self._stragglers.close)
        stack.callback(self._spy.restore)
        stack.callback(_active.remove, self)
        _active.append(self)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> bool:
        __tracebackhide__ = True
        try:
            failure = self._finish(error)
        finally:
            self._close()
        if failure is not None and failure is not error:
            raise failure from None
        return isinstance(error, Stopped)  # with only a warning

    def _require_active(self) -> None:
        if self not in _active:
            raise UsageError("use the drill as `with tooldrill.Drill() as drill:`")

    def _locate(self, path: _PathLike) -> Path:
        """From the current folder, else from the test's."""
        beside = self._options.folder and self._options.folder / path
        return beside if beside and beside.exists() and not Path(path).exists() else Path(path)

    def _scenario(self, given: Any, keys: dict[str, Any]) -> Scenario:
        if isinstance(given, str | os.PathLike):
            given = scenario.load(self._locate(given))
        if not isinstance(given, Scenario):
            whole = dict(given) if isinstance(given, Mapping) else {"steps": list(given)}
            return scenario.build({**whole, **keys}, "drill.play()")
        if not keys:
            return given
        other = scenario.build({"steps": [{"say": ""}], **keys}, "drill.play()")
        return replace(given, **{key: getattr(other, key) for key in keys if hasattr(other, key)})

    def _exchanges(self) -> list[Exchange]:
        earlier = [exchange for run in self.runs for exchange in run.exchanges]
        return earlier + (list(self._trial.session.exchanges) if self._trial else [])

    def _strayed(self, message: str) -> None:
        self._notes.append(Note("wrong_url", message))

    def _begin(self, trial: Trial) -> None:
        self._require_active()
        if self._trial:
            self._judge(self._outcome(None))

        def see(incoming: Incoming, exchange: Exchange) -> Note | None:
            self._stragglers.see(incoming, exchange)
            try:
                self._spy.resolve()
            except UsageError as error:
                return Note("cannot_watch", f"{error}.")
            return trial.see(incoming, exchange)

        if trial.recorder:
            real = environment.variables(self.base_url, self._key, recording=True)
            self._stack.enter_context(environment.applied(real))
        trial.session.on_request, trial.session.notes = see, self._notes
        self._trial, shared_server().session = trial, trial.session
        self._watchdog = Watchdog(trial.session, trial.settings.timeout)

    def _saw(self, error: BaseException) -> None:
        """The test caught this itself."""
        if self._trial and threading.get_ident() == self._thread:
            self._caught = error, self._trial.session.count

    def _outcome(self, error: BaseException | None) -> Outcome:
        if self._watchdog:
            self._watchdog.close()
            if self._watchdog.outcome:
                return self._watchdog.outcome
        if error is None and self._caught and self._trial:
            error = self._caught[0] if self._caught[1] == self._trial.session.count else None
        if error is None:
            return Outcome("returned")
        return (
            Outcome("unknown") if isinstance(error, AssertionError) else outcome.of_exception(error)
        )

    def _judge(self, ending: Outcome) -> None:
        trial = self._trial
        assert trial is not None
        trial.allow += self._allow
        if self._caught:
            trial.allow.append("terminate.crashed")  # the test expected that exception
        self._stragglers.settle()
        offered = {name for e in trial.session.exchanges if e.request for name in e.request.tools}
        for name in sorted(self._watched - offered) if offered else ():
            self._notes.append(Note("not_a_tool", f"{name} is watched, but no tool has that name."))
        self.runs.append(trial.verdict(ending, self._spy.names, self._spy.runs))
        shared_server().session = self._trial = self._caught = None
        self._spy.runs, self._notes = [], []

    def _finish(self, error: BaseException | None, *, absorb: bool = False) -> BaseException | None:
        """Judge the app. Gives what the test must raise, if anything."""
        ending = self._outcome(error)
        ours = isinstance(error, UsageError)
        if ours or not (error is None or isinstance(error, Exception | SystemExit | Stopped)):
            return error  # a skip, Ctrl-C, or pytest.fail()
        if self._trial is None:
            return error or UsageError(
                "the drill played nothing: call drill.play() or drill.cassette()"
            )
        self._judge(ending)
        errors = {f.check for run in self.runs for f in run.findings if f.severity == "error"}
        failure = _failure(self.runs)
        if error is not None and not isinstance(error, Stopped):
            if isinstance(error, AssertionError) and failure:
                error.add_note(f"\ntooldrill also found {failure}")
            if isinstance(error, AssertionError) or not (absorb or errors - {"terminate.crashed"}):
                return error
        self._ended_well = error is None
        return failure

    def _close(self) -> None:
        if self._watchdog:
            self._watchdog.close()
        with self._stack:
            while self._recordings:
                if journal := self._recordings.pop().close(ended_well=self._ended_well):
                    print(
                        f"tooldrill: the cassette is unchanged. What was recorded is in {journal}"
                    )
