"""`Drill`: the model's side of a test, and the verdict on the app's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from tooldrill import _listeners
from tooldrill.mockserver import scenario
from tooldrill.mockserver.conversations import pairing
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.sources.base import Source
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.sources.script.silence import Silence
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import UsageError, refusals_explained
from tooldrill.mockserver.transcript import Exchange

from . import reports, settings
from .files import recording, tool_results
from .judge.evidence import Outcome
from .judge.findings import Finding
from .judge.verdict import Run
from .reports.baseline import Baseline
from .run import LiveRun
from .spy import lookup
from .spy.hooks import REAL, Stub, ToolRun
from .spy.stubbing import MADE_UP, Stubbing, Wording
from .spy.watched import Watched
from .targets import environment
from .targets.base import turns_in
from .targets.in_process import unittests
from .targets.in_process.target import InProcess, shared_server
from .targets.in_process.watchdog import Stopped

_PathLike = str | os.PathLike[str]
_Ending = type[BaseException] | str | int  # an exception class, its name, or an exit code
Endings = _Ending | Iterable[_Ending]
_Step = Mapping[str, Any] | Callable[[dict[str, Any]], Mapping[str, Any]]
Stubs = Iterable[Any] | Mapping[Any, Any]  # functions or names; a mapping also gives their values
WORDING = Wording('stub=["{}"]', 'stub={{"{}": VALUE}}', 'tools=["{}"]')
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
    upstream: Sequence[str] = ()
    run: str | None = None  # the same for all the tests of one run
    notes: list[str] | None = None  # takes what became of each recording, which is else printed


def stubs_in(given: Stubs) -> tuple[dict[str, Any], dict[str, Any]]:
    """Read the argument `stub`. Return the tools' values and their functions, both by name."""
    if not isinstance(given, Mapping):
        is_one = isinstance(given, str) or callable(given) or not isinstance(given, Iterable)
        pairs = [(tool, MADE_UP) for tool in ([given] if is_one else given)]
    else:
        pairs = list(given.items())
    named = [(t if isinstance(t, str) else lookup.name_of(t), t, value) for t, value in pairs]
    functions = {name: tool for name, tool, _ in named if not isinstance(tool, str)}
    return {name: value for name, _, value in named}, functions


def locate(path: _PathLike, folder: Path | None) -> Path:
    """Find a file from the current folder, or else from the test's."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected the path of a file, got {values.clip(repr(path), 80)}")
    beside = folder and folder / path
    # Path.exists() raises where the system refuses. Whoever opens the file says that better.
    return beside if beside and os.path.exists(beside) and not os.path.exists(path) else Path(path)


def _is_step(part: object) -> bool:
    return callable(part) or (isinstance(part, Mapping) and "steps" not in part)


@lru_cache(maxsize=8)
def _settings(folder: str) -> settings.Settings:
    return settings.load(Path(folder))


class Drill:
    """Plays the model to the app under test, and judges the app at the end.

    It is pytest's `drill` fixture. Anywhere else, use it as `with Drill() as drill:`, which raises
    `DrillFailed` on leaving if the app has an error.
    """

    def __init__(
        self,
        name: str = "drill",
        *,
        gives_up_with: Endings = (),
        provider: str | None = None,
        _options: Options | None = None,
    ) -> None:
        self.name = name
        self.runs: list[Run] = []
        self._options = _options or Options(_settings(os.getcwd()))
        self._declare(gives_up_with, provider)
        self._target = InProcess(name, self._options.settings)
        self._live: LiveRun | None = None
        self._allow: list[str] = []
        self._require: list[str] = []
        self._recordings: list[recording.Recording] = []
        self._ended_well = self._subtest_failed = False
        self._on_verdict: Callable[[Run], object] = lambda run: None
        self._excuse: Callable[[Run], None] = self._excuse_by_settings  # pytest has its own
        self._cassettes: list[Path] = []

    @property
    def base_url(self) -> str:
        """The server's URL, ending in `/v1`. It is the same for the whole process."""
        return shared_server().base_url

    @property
    def env(self) -> dict[str, str]:
        """A whole environment for a subprocess, with the variables that point it here."""
        return environment.whole(self._target.variables())

    @property
    def requests(self) -> list[dict[str, Any]]:
        """The JSON body of each request so far."""
        return [values.loaded(exchange.raw) for exchange in self._exchanges()]

    @property
    def calls(self) -> list[ToolCall]:
        """Each call that the model has made so far."""
        exchanges = self._exchanges()
        sent = {id(r.call): pairing.value_of(r) for e in exchanges for r in e.link.results}
        return [
            ToolCall(c.name, values.read(c.arguments), c.id, id(c) in sent, sent.get(id(c)))
            for exchange in exchanges
            for c in exchange.calls
        ]

    @refusals_explained()
    def play(
        self,
        *script: _PathLike | Scenario | _Step | Sequence[_Step],
        gives_up_with: Endings = (),
        provider: str | None = None,
        stub_tools: bool = False,
        stub: Stubs = (),
        tools: Iterable[str] = (),
        **keys: Any,
    ) -> None:
        """Play a scenario: a file, a list of steps, the steps one by one, or a whole mapping.

        Keywords are a scenario's own keys, such as `otherwise`, `context_limit` and `rules_off`.
        `vars` fills `${name}`. A step may be a function from the request's body to a step.
        With several files, each conversation gets the one whose `prompt` it carries.
        `gives_up_with` names the exception classes and exit codes that are on purpose.
        `provider` names the OpenAI-compatible server to be from here on, such as "deepseek".
        With `stub_tools`, no tool really runs but those named in `tools`. `stub` is for single
        tools: functions or names, or a mapping from those to the values that they return.
        """
        __tracebackhide__ = True
        self._declare(gives_up_with, provider)
        if script and all(map(_is_step, script)):
            script = (script,)  # type: ignore[assignment]
        found = [self._scenario(part, keys) for part in script or [{}]]
        real = [*tools, *(each.answer_tool for each in found if each.answer_tool)]
        stubbing = self._stubbing(stub, real, everything=stub_tools)
        stubbing.recorded = tool_results.scripted(*found) if stubbing else {}
        stubbing.offer(name for each in found for name in tool_results.called(each))
        self._play(Player(found), self.name, turns=turns_in(found[0]), stubbing=stubbing)

    def expect_no_requests(self) -> None:
        """From here on the model must not be asked, as when a cache has the answer."""
        __tracebackhide__ = True
        self._play(Silence(), self.name)

    @refusals_explained()
    def cassette(
        self,
        path: _PathLike | None = None,
        *,
        ignore: Iterable[str] = (),
        redact: Iterable[str] = (),
        record: str | None = None,
        loose: Iterable[str] = (),
        gives_up_with: Endings = (),
        provider: str | None = None,
        replay_tools: bool = False,
        tools: Iterable[str] = (),
    ) -> None:
        """Replay a cassette, by default the one named after the test.

        `ignore` and `redact` are regular expressions: for what may differ on replay, and for what
        must never be written. `loose` names parts that may differ too: "system", "descriptions" or
        "extra_tools". `record` is "missing", "changed" or "all", as for `--drill-record`.
        With `replay_tools`, each call gets its recorded result, and no tool really runs but those
        named in `tools`. While a cassette is being recorded, they all do.
        """
        __tracebackhide__ = True
        self._declare(gives_up_with, provider)
        options = self._options
        file = self._locate(path) if path else options.cassette
        mode = record or options.record
        if file is None or mode not in (None, "missing", "changed", "all"):
            modes = '"missing", "changed" or "all"'
            raise UsageError(f"give drill.cassette() a path, and {modes} to `record`")
        if path is None and file in self._cassettes:
            file = file.with_suffix(f".{len(self._cassettes) + 1}.yaml")
        self._cassettes.append(file)
        chosen = options.settings.adding(ignore=ignore, redact=redact, loose=loose)
        if mode in ("all", "changed") or (mode and not file.exists()):
            flag, only_changed = "--drill-upstream", mode == "changed"
            plan = recording.Plan(file, options.upstream, flag, only_changed, run=options.run)
            self._recordings.append(recording.Recording(self.name, plan, chosen, options.command))
            self._begin(self._recordings[-1])
        else:
            matching = tool_results.lenient(chosen) if replay_tools else chosen
            source = recording.replayer_of_test(file, matching, options.command)
            stubbing = self._stubbing((), tools, everything=replay_tools)
            if replay_tools:
                stubbing.recorded = tool_results.recorded(source.cassettes[0])
            self._begin(LiveRun(self.name, source, chosen, options.command), stubbing=stubbing)

    def watch(self, *tools: Any, **named: Any) -> Watched:
        """Prove that these tools really run: once for each call, with the model's arguments.

        Each is a function, a method, a framework's tool or a function's name. Pass one as a
        keyword where the model knows it by another name. What it returns lists their `calls`.
        """
        __tracebackhide__ = True
        self._require_active()
        given = [*((None, tool) for tool in tools), *named.items()]
        watches = list(dict.fromkeys(self._target.watch(tool, name) for name, tool in given))
        self._target.watched += watches
        return Watched(watches, self._keys_sent)

    def stub(
        self,
        tool: Any,
        *,
        returns: Any = REAL,
        raises: BaseException | type[BaseException] | None = None,
    ) -> Watched:
        """Watch a tool, and have it return or raise this instead of running."""
        __tracebackhide__ = True
        self._require_active()
        if (returns is REAL) == (raises is None):
            raise UsageError("drill.stub() takes either `returns` or `raises`")
        watch = self._target.watch(tool)
        self._target.spy.stub(watch.given, Stub(returns, raises))
        self._target.stubbed.append(watch)
        return Watched([watch], self._keys_sent)

    def converse(self, new_user: Callable[[], Callable[[str], Any]]) -> Any:
        """Be the app's users: say each turn of the drill, or of the scenario that is playing.

        `new_user` is called once for each user. What it returns takes that user's turns, sync or
        async. In an async test of an async app, await the result.
        """
        __tracebackhide__ = True
        return self._target.converse(new_user)

    def allow(self, *checks: str) -> None:
        """Let these check ids or families pass in this drill."""
        __tracebackhide__ = True
        settings.check_allow(checks, "drill.allow()")
        self._allow += checks

    def require(self, *checks: str) -> None:
        """Make the warnings of these check ids or families errors in this drill."""
        __tracebackhide__ = True
        settings.check_allow(checks, "drill.require()")
        self._require += checks

    def gave_up(self) -> None:
        """Say that the app has just reported a failure as a value, such as a status or an event."""
        __tracebackhide__ = True
        self._target.declare(Outcome("gave_up", "a failure that it reported", declared=True))

    def paused(self) -> None:
        """Say that the app has just stopped to wait for an approval of the model's calls."""
        __tracebackhide__ = True
        self._target.declare(Outcome("paused", declared=True))

    @refusals_explained()
    def __enter__(self) -> Self:
        self._target.open()
        _active.append(self)
        _listeners.tell(self)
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
            if self._recordings and unittests.has_failed():
                self._ended_well = False
        finally:
            self._close()
        if failure is not None and failure is not error:
            raise failure from None
        return isinstance(error, Stopped)  # with only a warning

    def _declare(self, endings: Endings, provider: str | None) -> None:
        if endings != () or provider:
            chosen = self._options.settings.adding(gives_up_with=endings).with_provider(provider)
            self._options = replace(self._options, settings=chosen)

    def _stubbing(self, stub: Stubs, real: Iterable[str], *, everything: bool) -> Stubbing:
        named, functions = stubs_in(stub)
        for name, function in functions.items():
            self._require_active()
            self._target.watch(function, name)
        return Stubbing(everything, named, list(real), wording=WORDING)

    def _require_active(self) -> None:
        if self not in _active:
            raise UsageError("use the drill as `with tooldrill.Drill() as drill:`")

    def _locate(self, path: _PathLike) -> Path:
        return locate(path, self._options.folder)

    def _scenario(self, given: Any, keys: dict[str, Any]) -> Scenario:
        if isinstance(given, str | os.PathLike):
            return scenario.load(self._locate(given), **keys)
        if isinstance(given, Mapping):
            return scenario.build(dict(given), "drill.play()", None, keys)
        if isinstance(given, bytes) or not isinstance(given, Scenario | Iterable):
            got = values.clip(repr(given), 80)
            raise UsageError(f"drill.play() takes a file, steps or a whole scenario, not {got}")
        if not isinstance(given, Scenario):
            steps = [dict(step) if isinstance(step, Mapping) else step for step in given]
            return scenario.build({"steps": steps}, "drill.play()", None, keys)
        if "vars" in keys:
            raise UsageError("`vars` fills a file or steps, not a scenario that is already built")
        if not keys:
            return given
        other = scenario.build({"steps": [{"say": ""}], **keys}, "drill.play()")
        return replace(given, **{key: getattr(other, key) for key in keys if hasattr(other, key)})

    def _exchanges(self) -> list[Exchange]:
        earlier = [exchange for run in self.runs for exchange in run.exchanges]
        return earlier + (list(self._live.session.exchanges) if self._live else [])

    def _runs_to_report(self) -> list[Run]:
        """Return the runs. After the drill, add one that a skip or a timeout left unjudged."""
        if self._live is None or self in _active:
            return self.runs
        live, session = self._live, self._live.session
        unjudged = Run(live.name, [], list(session.exchanges), redactor=session.redactor)
        return [*self.runs, unjudged]

    def _keys_sent(self, run: ToolRun) -> list[str]:
        """Return the names of the model's arguments in the call behind a run."""
        replies = (e.calls for e in reversed(self._exchanges()) if e.number <= run.after)
        calls = (call for reply in replies for call in reply if call.name == run.tool)
        sent = (values.as_dict(values.read(call.arguments)) for call in calls)
        return next((list(s) for s in sent if values.fits(s, run.arguments_with(s))), [])

    def _play(self, source: Source, name: str, **launch: Any) -> None:
        self._begin(LiveRun(name, source, self._options.settings, self._options.command), **launch)

    def _begin(self, live: LiveRun, **launch: Any) -> None:
        self._require_active()
        if self._live:
            self._judge()
        self._live = live
        _listeners.tell(self)
        self._target.provide(live.settings.provider)
        live.start(self._target, **launch)

    def _judge(self) -> None:
        live, self._live = self._live, None
        assert live is not None
        live.allow += self._allow
        live.require += self._require
        if self._target.caught:
            live.allow.append("terminate.crashed")  # the test expected that exception
        self.runs.append(live.verdict(self._target.finish()))
        self._on_verdict(self.runs[-1])
        self._excuse(self.runs[-1])

    def _excuse_by_settings(self, run: Run) -> None:
        if path := self._options.settings.baseline:
            Baseline(path).excuse(run)

    def _finish(self, error: BaseException | None, *, absorb: bool = False) -> BaseException | None:
        """Judge the app. Gives what the test must raise, if anything."""
        self._target.raised(error)
        ours = isinstance(error, UsageError)
        if ours or not (error is None or isinstance(error, Exception | SystemExit | Stopped)):
            return error  # a skip, Ctrl-C, or pytest.fail()
        if self._live is None:
            return error or UsageError(
                "the drill played nothing: call drill.play() or drill.cassette(). If the model "
                "must not be asked, call drill.expect_no_requests()."
            )
        try:
            self._judge()
        except UsageError as problem:  # with a stub, which is also the cause of any other error
            return problem
        errors = {f.check for run in self.runs for f in run.findings if f.severity == "error"}
        failure = _failure(self.runs)
        if error is not None and not isinstance(error, Stopped):
            if isinstance(error, AssertionError) and failure:
                error.add_note(f"\ntooldrill also found {failure}")
            outcome = self.runs[-1].outcome
            tests_own = isinstance(error, AssertionError) and outcome and outcome.kind == "unknown"
            if tests_own or not (absorb or errors - {"terminate.crashed"}):
                return error
        self._ended_well = error is None and not self._subtest_failed
        return failure

    def _close(self) -> None:
        _active.remove(self)
        _listeners.tell(self)
        with closing(self._target), ExitStack() as stack:  # one that fails must not stop the rest
            self._target.disarm()
            while self._recordings:
                stack.callback(self._save, self._recordings.pop())

    def _save(self, finished: recording.Recording) -> None:
        fate, notes = finished.close(ended_well=self._ended_well), self._options.notes
        if notes is not None and (finished.saved or finished.lost):
            notes.append(fate)
        elif finished.saved or finished.lost:
            print(f"tooldrill: {fate}")
