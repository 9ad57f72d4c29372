"""Reporting a command's runs, however the command ends."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tooldrill.harness import reports
from tooldrill.harness.report_options import REPORTS
from tooldrill.harness.reports import github, summary
from tooldrill.harness.reports.baseline import Baseline
from tooldrill.harness.reports.data import Data
from tooldrill.harness.reports.invocation import INTERRUPTED, Invocation
from tooldrill.harness.reports.terminal import Terminal
from tooldrill.harness.run import redactor_for
from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import shell
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.support.redact import Redactor

from . import inputs
from .stderr import complain

INTERRUPTED_STATUS = 130
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".go", ".sh")


class Reporter:
    """Collects a command's runs, and writes its reports.

    A command adds each run to `runs` as it is judged, and calls `finish` once it has them all.
    """

    def __init__(self, options: Namespace) -> None:
        self.runs: list[Data] = []
        self.planned: int | None = None  # how many runs there will be, once that is known
        self.baseline: Baseline | None = None
        self._options = options
        self._is_finished = False
        # These two leave standard output to the app, or to the server's URL.
        self._stream = sys.stderr if options.name in ("record", "serve") else sys.stdout
        self._redacted = _redactor(options).text
        app, script = _app_of(options, self._redacted)
        self._invocation = Invocation(app=app, app_file=script, complete=False)
        chosen = {name: getattr(options, name) for name in REPORTS}
        self._paths = {name: Path(path) for name, path in chosen.items() if path}

    def finish(self, runs: Sequence[Data], *, left_out: str | None = None) -> int:
        """Take the final list of runs, and give the exit status that they call for.

        `left_out` says why some that were asked for are missing.
        """
        self.runs, self._is_finished = list(runs), True
        self._invocation = replace(self._invocation, complete=not left_out, problem=left_out)
        return 2 if left_out else 0 if all(run["ok"] for run in runs) else 1

    def stop_early(self, run: Data, problem: str) -> int:
        """Take the one run that shows why no other could be made."""
        self.finish([run], left_out=problem)
        return 1

    def around(self, command: Callable[[], int]) -> int:
        """Run the command, and then write the reports with the status that it ends with."""
        others = (getattr(self._options, name, None) for name in ("cassette", "save", "baseline"))
        reports.begin(self._invocation, self._paths, [Path(path) for path in others if path])
        try:
            self.baseline = self._open_baseline()
            status = command()
            self._review_exemptions()
        except BaseException as error:
            self._cut_short(error)
            raise
        self._write(status)
        return status

    def _open_baseline(self) -> Baseline | None:
        options = self._options
        path = Path(options.baseline) if options.baseline else inputs.settings_of(options).baseline
        if options.update_baseline and not path:
            raise UsageError("--update-baseline needs --baseline FILE, or the setting `baseline`")
        return Baseline(path, updating=options.update_baseline) if path else None

    def _review_exemptions(self) -> None:
        """Say what the baseline and `allow` no longer need, and update the baseline if asked."""
        complete, options = self._invocation.complete, self._options
        unused = []
        if complete and options.name == "audit" and not options.drill:
            unused = inputs.settings_of(options).unused_allow(summary.allowed_in(self.runs))
        baseline = self.baseline.settle(self.runs, complete=complete) if self.baseline else None
        unused = list(map(self._redacted, unused))
        self._invocation = replace(self._invocation, baseline=baseline, unused_allow=unused)
        Terminal(self._stream).upkeep(baseline, unused)

    def _cut_short(self, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt):
            status, problem = INTERRUPTED_STATUS, INTERRUPTED
        elif isinstance(error, UsageError):
            status, problem = 2, self._redacted(str(error))
        else:
            status, problem = 1, self._redacted(f"tooldrill was stopped by {error!r}.")
        was_shown = self._is_finished or isinstance(error, BrokenPipeError)
        if not self._is_finished and self.planned:
            problem += f" Only {len(self.runs)} of {self.planned} runs were finished."
        if isinstance(error, UsageError) and not self.runs:  # so a typing error makes no new file
            self._paths = {name: path for name, path in self._paths.items() if path.is_file()}
        self._invocation = replace(self._invocation, problem=problem)
        try:
            self._write(status)
        except UsageError as unwritten:
            complain(str(unwritten))
        if self.runs and not was_shown:
            with suppress(OSError):  # after a hang-up there is no terminal
                self._show_finished_runs()

    def _show_finished_runs(self) -> None:
        terminal = Terminal()
        if any(run["family"] for run in self.runs):
            terminal.scorecard(self.runs)
        else:  # each was shown as it came
            terminal.summary(self.runs)
        terminal.incomplete(len(self.runs), self.planned)

    def _write(self, status: int) -> None:
        invocation = replace(self._invocation, exit_status=status)
        try:
            reports.write(self.runs, invocation, **self._paths)
        except UsageError as error:
            invocation = replace(invocation, exit_status=2, problem=str(error))
            raise
        finally:
            if github.is_running():
                self._tell_github(reports.document(self.runs, invocation))

    def _tell_github(self, report: Data) -> None:
        with suppress(OSError):
            for line in github.publish(report, [Path.cwd()]):
                print(line, file=self._stream, flush=True)


def report_bad_command_line(paths: dict[str, Path]) -> None:
    """Leave no earlier report green. The line is not quoted, since it may hold a secret."""
    with suppress(UsageError):  # the parser's own error comes first
        reports.begin(Invocation(problem="The command line is wrong.", exit_status=2), paths)


def _redactor(options: Namespace) -> Redactor:
    try:
        settings = inputs.settings_of(options)
    except UsageError:  # the command itself reports the bad setting
        settings = Settings()
    return redactor_for(settings, _words_of(options))


def _words_of(options: Namespace) -> list[str]:
    return [*(options.service or "").split(), *options.command]


def _app_of(options: Namespace, clean: Callable[[str], str]) -> tuple[str, str | None]:
    """Name what is tested, and the script in its command if that has one."""
    if not options.command:
        return shell.printable(["tooldrill", options.name, *map(clean, options.files)]), None
    scripts = (word for word in _words_of(options) if os.path.isfile(word))
    script = next((word for word in scripts if Path(word).suffix in _SCRIPT_SUFFIXES), None)
    app = clean(options.service or "") or shell.printable(list(map(clean, options.command)))
    return app, script and clean(script)
