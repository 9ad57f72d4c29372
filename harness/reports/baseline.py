"""A baseline: the causes that a project knows of, which do not fail its runs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path, PurePosixPath

from tooldrill.harness.judge.checks.test import FAILED
from tooldrill.harness.judge.findings import Finding
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.targets.tracebacks.raised import line_of, source_of
from tooldrill.mockserver.support import outfile
from tooldrill.mockserver.support.errors import FileError, UsageError

from . import baseline_file, causes, places
from .baseline_file import Cause, Contents, Drill, cause_of, entry_of
from .data import Data, Known, to_data

_CODE_CHARS = 200  # a bundle's one line is the whole program
_IN_A_NEW_DRILL = (
    "The baseline has this cause, but this drill passed when the baseline was written."
)


class Baseline:
    def __init__(
        self, path: Path, *, updating: bool = False, flag: str = "--update-baseline"
    ) -> None:
        """Read the file. While it is `updating`, every cause of the app's counts as known."""
        self.path, self.updating = path, updating
        if not updating and not os.path.exists(path):
            raise FileError(str(path), f"there is no such baseline. {flag} writes one")
        is_new = updating and not outfile.has_content(path)
        self._old = Contents() if is_new else baseline_file.read(path)

    def excuse(self, run: Run, name: str | None = None) -> None:
        """Move a run's known findings to those that are allowed. `name` is its name in reports."""
        if not run.findings:
            return
        data = to_data(replace(run, name=name or run.name), raw=False)
        counting = []
        for finding, described in zip(run.findings, data["findings"], strict=True):
            cause = _cause_of(described, data, run) if finding.blame == "app" else None
            known = cause if self.updating else cause and self._known(cause, described, data)
            if not known:
                counting.append(finding)
            elif not self.updating and run.family and _drill_of(data) in self._old.passed:
                counting.append(replace(finding, hint=f"{finding.hint} {_IN_A_NEW_DRILL}".strip()))
            else:
                own = {each.name: getattr(finding, each.name) for each in fields(Finding)}
                run.allowed = [*run.allowed, Known(**own, entry=entry_of(known))]
        run.findings = counting

    def _known(self, cause: Cause, finding: Data, run: Data) -> Cause | None:
        # What one scenario or cassette expects says nothing of another.
        is_its_own = not run["family"] and not cause.file and _is_expectation(finding)
        # A drill that the baseline never saw may fail on a known line with another exception.
        is_added = run["family"] and not any(
            _name_of(run) in seen_in for seen_in in self._old.causes.values()
        )
        covering = [
            old
            for old, seen_in in self._old.causes.items()
            if (_covers(old, cause) or (is_added and _covers_its_line(old, cause)))
            and (not is_its_own or _name_of(run) in seen_in)
        ]
        return min(covering, key=lambda old: (old.check != cause.check, old), default=None)

    def settle(self, runs: Sequence[Data], *, complete: bool) -> Data:
        """Say which entries are fixed, and write the file if it is being updated.

        Raises UsageError if it cannot be updated from these runs.
        """
        if self.updating and (obstacle := _obstacle(runs) if complete else "the run is incomplete"):
            raise UsageError(f"{self.path} is left as it was, since {obstacle}.")
        fixed = self._fixed(runs)
        written = self._update(runs) if self.updating else None
        return {"file": _portable(str(self.path)), "fixed": fixed, "written": written}

    def _fixed(self, runs: Sequence[Data]) -> list[Data]:
        """Find the fixed entries: each run that showed one was made again, and is clean."""
        shown = {cause for _, cause in _known_in(runs)}
        # A new error may have ended a run before it came to the known one.
        clean = {_name_of(run): run for run in runs if _was_tested(run) and run["ok"]}
        return [
            entry_of(cause, seen_in)
            for cause, seen_in in sorted(self._old.causes.items())
            if not any(_covers(cause, each) and each.check == cause.check for each in shown)
            and seen_in <= clean.keys()
            and not any(_hides(clean[name], cause) for name in seen_in)
        ]

    def _update(self, runs: Sequence[Data]) -> int:
        """Write these runs' causes in place of their old ones, and give how many the file has."""
        tested = [run for run in runs if _was_tested(run)]
        names = set(map(_name_of, tested))
        new = Contents(passed=self._old.passed - {_drill_of(run) for run in tested})
        for cause, seen_in in self._old.causes.items():
            if seen_in - names:
                new.causes[cause] = seen_in - names
        # A cause that shows in fewer circumstances also explains those with more.
        for run, cause in sorted(_known_in(runs), key=lambda each: (len(each[1].when), each[1])):
            same = (c for c in sorted(new.causes) if c.check == cause.check and _covers(c, cause))
            new.causes.setdefault(next(same, cause), set()).add(_name_of(run))
        new.passed |= {
            _drill_of(run)
            for run in tested
            if run["family"] and not run["findings"] and not run["allowed"]
        }
        baseline_file.write(self.path, new)
        return len(new.causes)


def _obstacle(runs: Sequence[Data]) -> str | None:
    """Name an error that a baseline cannot hold. A test's own failed assertion does no harm."""
    for run in runs:
        for finding in run["findings"]:
            is_the_tests = finding["check"] == FAILED.id and finding["blame"] == "app"
            if finding["severity"] == "error" and not is_the_tests:
                return f"{finding['check']} in {run['name']} must be put right first"
    return None if any(map(_was_tested, runs)) else "nothing was tested"


def _covers(known: Cause, found: Cause) -> bool:
    """Say whether an entry covers a cause. A crash counts as the same one under any check."""
    if known.severity == "warning" and found.severity == "error":
        return False
    if known.file or found.file:
        return _crash(known) == _crash(found) and _is_same_code(known.code, found.code)
    return (known.check, known.topic) == (found.check, found.topic) and set(known.when) <= set(
        found.when
    )


def _covers_its_line(known: Cause, found: Cause) -> bool:
    return known.check == found.check and _covers(known, replace(found, exception=known.exception))


def _crash(cause: Cause) -> tuple[str, ...]:
    """Identify a crash. The file's folder is left out, since it depends on where we are run."""
    return PurePosixPath(cause.file).name, cause.function, cause.exception


def _is_same_code(one: str, other: str) -> bool:
    """Compare two lines. A formatter may have broken one of them after an opening bracket."""
    shorter, longer = sorted(map(_gist, (one, other)), key=len)
    is_unfinished = sum(map(shorter.count, "([{")) > sum(map(shorter.count, ")]}"))
    return longer.startswith(shorter) if is_unfinished else shorter == longer


def _gist(code: str) -> str:
    """Return a line without what a formatter may change: its comment, spaces and kind of quotes."""
    return re.sub(r"""\s(#|//).*|[\s"'`;]""", "", code)


def _hides(run: Data, cause: Cause) -> bool:
    """Say whether the cause may still be there, behind an `allow` entry or as a mere warning."""
    others = [*run["findings"], *(each for each in run["allowed"] if not each["baseline"])]
    return any(finding["check"] == cause.check for finding in others)


def _is_expectation(finding: Data) -> bool:
    return bool(finding["check"].startswith("replay.") or finding["proof"] == "expectation")


def _known_in(runs: Sequence[Data]) -> Iterator[tuple[Data, Cause]]:
    for run in runs:
        yield from ((run, cause_of(f["baseline"])) for f in run["allowed"] if f["baseline"])


def _was_tested(run: Data) -> bool:
    cut_short = any(finding["check"] == FAILED.id for finding in run["findings"])
    is_known = any(finding["baseline"] for finding in run["allowed"])
    return is_known or (run["skipped"] is None and not cut_short)


def _cause_of(finding: Data, data: Data, run: Run) -> Cause:
    cause = Cause(finding["check"], finding["severity"])
    if not (site := causes.site_of(finding, data)):
        return replace(
            cause,
            topic=" ".join(finding["topic"].split()),
            when=tuple(sorted(finding["circumstances"])),
        )
    place, trace = places.of_site(site), data["outcome"]["trace"]
    function, code = _frame_at(place, trace)
    code = code or run.redactor.text(line_of(source_of(place.file), place.line or 0))
    return replace(
        cause,
        file=_portable(place.file),
        function=function,
        code=" ".join(code.split())[:_CODE_CHARS].rstrip(),
        exception=data["outcome"]["exception"],
    )


def _frame_at(place: places.Place, trace: str) -> tuple[str, str]:
    """Give the function at a place in a trace, and the code there if the trace quotes it."""
    python = re.findall(rf'", line {place.line}, in (.*)(?:\n +(.*))?', trace)
    node = re.findall(rf"at (?:async )?([^(\n]*?) \(.*:{place.line}:\d+\)", trace)
    return python[-1] if python else (node[-1] if node else "", "")


def _name_of(run: Data) -> str:
    name: str = run["name"]
    return name if run["family"] or "::" in name else _portable(name)


def _drill_of(run: Data) -> Drill:
    test, bracket, parameters = run["name"].partition("[")
    if bracket and "::" in test:
        return Drill(test, "".join(parameters.rsplit("]", 1)))
    return Drill("audit", run["name"])


def _portable(file: str) -> str:
    """Write a path as it is in any checkout: from the current folder, or else as its name alone."""
    path = Path(os.path.abspath(file))
    here = Path.cwd()
    is_the_apps = path.is_relative_to(here) and not places.LIBRARY_FOLDERS & set(path.parts)
    return path.relative_to(here).as_posix() if is_the_apps else path.name
