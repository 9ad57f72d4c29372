"""What pytest says and writes about drills at the end of a run."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from tooldrill.harness import reports
from tooldrill.harness.reports.lines import visible
from tooldrill.mockserver.support.errors import UsageError

from .fixture import cassette_folder
from .options import REPORTS
from .outcomes import runs_of
from .phases import default_redactor

_SELECTORS = ("keyword", "deselect", "lf", "stepwise")


class Results:
    def __init__(
        self,
        session: pytest.Session,
        tests: Sequence[pytest.TestReport],
        uncollected: Sequence[pytest.CollectReport],
    ) -> None:
        self._config, self._tests = session.config, tests
        self._data = [test.tooldrill for test in tests if hasattr(test, "tooldrill")]
        self._runs = runs_of(tests, uncollected, default_redactor(session.config))
        self._whole = session.exitstatus in (0, 1) and not (
            session.shouldfail or session.shouldstop
        )
        self._idle = self._audits_that_tested_nothing()
        if self._idle and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = 2  # as on the command line
        paths = {kind: self._config.getoption(f"drill_{kind}") for kind in REPORTS}
        self._written = "\n".join(f"Wrote {path}" for path in paths.values() if path)
        here = self._config.invocation_params.dir
        try:
            reports.write(
                self._runs, **{kind: path and here / path for kind, path in paths.items()}
            )
        except UsageError as error:
            self._written = str(error)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def show(self, terminal: pytest.TerminalReporter) -> None:
        audit = [run for run in self._runs if run["family"]]
        parts = [reports.scorecard_text(audit)] if audit else []
        parts.append(reports.warnings_text([run for run in self._runs if not run["family"]]))
        notes = (note for test in self._tests for note in getattr(test, "tooldrill_notes", ()))
        parts.append("\n".join(map(visible, notes)))
        parts += [f"No drill of {visible(name)} ran, so it tested nothing." for name in self._idle]
        if unused := [f"  {visible(os.path.relpath(path))}" for path in self._unused()]:
            parts.append("\n".join(["Cassettes that no test used:", *unused]))
        verbose = self._config.getoption("verbose") > 0
        eventful = any(run["test"]["outcome"] != "passed" for run in self._runs)
        if any(parts) or self._written or eventful or verbose:
            parts.insert(0, reports.tests_text(self._runs, everything=verbose))
            terminal.section("tooldrill")
            terminal.write_line("\n\n".join(filter(None, [*parts, self._written])))

    def _is_narrowed(self) -> bool:
        """Whether the command left some of a module's tests out."""
        by_option = any(self._config.getoption(name, None) for name in _SELECTORS)
        return not self._whole or by_option or any("[" in each for each in self._config.args)

    def _audits_that_tested_nothing(self) -> list[str]:
        ran: dict[str, bool] = {}
        played = (run for data in self._data for run in data["runs"])  # not those that marks skip
        for run in played if not self._is_narrowed() else ():
            if run["family"]:
                test = run["name"].partition("[")[0]
                ran[test] = ran.get(test, False) or run["status"] != "skipped"
        return [test for test, any_ran in ran.items() if not any_ran]

    def _unused(self) -> Iterator[Path]:
        """Only where all of a module's tests ran and passed: otherwise nobody can tell."""
        config = self._config
        if (
            self._is_narrowed()
            or config.getoption("markexpr", None)
            or any("::" in argument for argument in config.args)
        ):
            return
        used = {path for data in self._data for path in data["cassettes"]}
        modules = {test.fspath for test in self._tests}
        for module in sorted(modules - {test.fspath for test in self._tests if not test.passed}):
            for path in sorted(cassette_folder(config.rootpath / module).glob("*.yaml")):
                if os.path.realpath(path) not in used and _is_ours(path):
                    yield path


def _is_ours(path: Path) -> bool:
    """pytest-recording keeps its cassettes in the same folders."""
    with suppress(OSError), path.open("rb") as file:
        return b"  tooldrill:" in file.read(200)
    return False
