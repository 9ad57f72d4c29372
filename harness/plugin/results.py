"""What pytest says and writes about drills at the end of a run."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from tooldrill.harness import reports
from tooldrill.harness.report_options import REPORTS
from tooldrill.harness.reports import github, summary, tool_use, upkeep
from tooldrill.harness.reports.invocation import Invocation, pytest_totals
from tooldrill.harness.reports.lines import plain, visible
from tooldrill.mockserver.support import outfile
from tooldrill.mockserver.support.errors import UsageError

from .baselines import baseline_of
from .fixture import cassette_folder
from .options import report_paths
from .outcomes import runs_of
from .phases import default_redactor
from .project import settings_of

_SELECTORS = ("keyword", "deselect", "lf", "stepwise")


class Results:
    def __init__(
        self,
        session: pytest.Session,
        tests: Sequence[pytest.TestReport],
        uncollected: Sequence[pytest.CollectReport],
        invocation: Invocation,
    ) -> None:
        self._config, self._tests = session.config, tests
        self._data = [test.tooldrill for test in tests if hasattr(test, "tooldrill")]
        self._runs = runs_of(tests, uncollected, default_redactor(session.config))
        self._invocation = invocation
        self._whole = invocation.complete and not (session.shouldfail or session.shouldstop)
        self._empty_audits = self._audits_that_tested_nothing()
        if self._empty_audits and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = 2  # as on the command line
        self._refusal = ""  # why the baseline was not updated
        self._review_exemptions(session)
        given = (self._config.getoption(f"drill_{kind}") for kind in REPORTS)
        self._written = "\n".join(f"Wrote {path}" for path in given if path)
        self._write(session, report_paths(self._config))

    def _review_exemptions(self, session: pytest.Session) -> None:
        """Find what the baseline and `allow` no longer need, and update the baseline if asked."""
        config, whole = self._config, self._invocation
        try:
            chosen, baseline = settings_of(config), baseline_of(config)
            settled = baseline.settle(self._runs, complete=whole.complete) if baseline else None
        except UsageError as error:
            if config.getoption("drill_update_baseline"):  # else each test has failed with it
                self._refusal, session.exitstatus = str(error), 2
            return
        unused = []
        if any(run["family"] for run in self._runs) and self._is_everything():
            unused = chosen.unused_allow(summary.allowed_in(self._runs))
        self._invocation = replace(whole, baseline=settled, unused_allow=unused)

    def close(self, session: pytest.Session) -> None:
        """Report the final exit status, which another plugin may have changed since."""
        if session.exitstatus != self._invocation.exit_status:
            paths = report_paths(self._config)
            self._write(
                session, {k: path for k, path in paths.items() if outfile.has_content(path)}
            )
        if github.is_running():
            report = reports.document(self._runs, self._invocation)
            folders = [self._config.invocation_params.dir, self._config.rootpath]
            for line in github.publish(report, folders):
                print(line)

    def _write(self, session: pytest.Session, paths: dict[str, Path]) -> None:
        status, whole = int(session.exitstatus), self._invocation
        if status and whole.complete and all(run["ok"] for run in self._runs):
            totals = pytest_totals(whole.pytest or {})
            problem = f"No drill failed, but pytest exited with {status}: {totals}."
            whole = replace(
                whole, problem=self._refusal or " ".join(self._notes_on_empty_audits()) or problem
            )
        try:
            reports.write(self._runs, replace(whole, exit_status=status), **paths)
        except UsageError as error:
            self._written = str(error)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        self._invocation = replace(whole, exit_status=int(session.exitstatus))

    def _notes_on_empty_audits(self) -> list[str]:
        return [
            f"No drill of {visible(name)} ran, so it tested nothing." for name in self._empty_audits
        ]

    def show(self, terminal: pytest.TerminalReporter) -> None:
        audit = [run for run in self._runs if run["family"]]
        parts = [reports.scorecard_text(audit)] if audit else []
        parts.append(reports.warnings_text([run for run in self._runs if not run["family"]]))
        notes = (note for test in self._tests for note in getattr(test, "tooldrill_notes", ()))
        parts.append("\n".join(map(visible, notes)))
        parts += [*self._notes_on_empty_audits(), visible(self._refusal)]
        parts.append(plain(upkeep.notes(self._invocation.baseline, self._invocation.unused_allow)))
        if not self._invocation.complete:
            parts.append(f"Incomplete. {self._invocation.problem}")
        if unused := [f"  {visible(os.path.relpath(path))}" for path in self._unused_cassettes()]:
            parts.append("\n".join(["Cassettes that no test used:", *unused]))
        uses = (getattr(test, "tooldrill_tool_use", None) for test in self._tests)
        parts.append(tool_use.text(filter(None, uses)))
        verbose = self._config.getoption("verbose") > 0
        eventful = any(run["test"]["outcome"] != "passed" for run in self._runs)
        if any(parts) or self._written or eventful or verbose:
            parts.insert(0, reports.tests_text(self._runs, everything=verbose))
            terminal.section("tooldrill")
            terminal.write_line("\n\n".join(filter(None, [*parts, self._written])))

    def _is_narrowed(self) -> bool:
        """Say whether the command left some of a module's tests out."""
        by_option = any(self._config.getoption(name, None) for name in _SELECTORS)
        return not self._whole or by_option or any("[" in each for each in self._config.args)

    def _is_everything(self) -> bool:
        """Say whether every test of the chosen modules was run."""
        config = self._config
        by_name = any("::" in argument for argument in config.args)
        return not (self._is_narrowed() or config.getoption("markexpr", None) or by_name)

    def _audits_that_tested_nothing(self) -> list[str]:
        ran: dict[str, bool] = {}
        played = (run for data in self._data for run in data["runs"])  # not those that marks skip
        for run in played if not self._is_narrowed() else ():
            if run["family"]:
                test = run["name"].partition("[")[0]
                ran[test] = ran.get(test, False) or run["status"] != "skipped"
        return [test for test, any_ran in ran.items() if not any_ran]

    def _unused_cassettes(self) -> Iterator[Path]:
        """Find the cassettes that no test used, in the modules whose tests all ran and passed."""
        config = self._config
        if not self._is_everything():
            return
        used = {path for data in self._data for path in data["cassettes"]}
        modules = {test.fspath for test in self._tests}
        for module in sorted(modules - {test.fspath for test in self._tests if not test.passed}):
            for path in sorted(cassette_folder(config.rootpath / module).glob("*.yaml")):
                if os.path.realpath(path) not in used and _is_ours(path):
                    yield path


def _is_ours(path: Path) -> bool:
    """Tell our cassettes from pytest-recording's, which lie in the same folders."""
    with suppress(OSError), path.open("rb") as file:
        return b"  tooldrill:" in file.read(200)
    return False
