"""Saying once what made many cassettes stale, with one command that records them again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from tooldrill.harness.judge.checks.replay import MISS
from tooldrill.harness.targets.shell import printable
from tooldrill.mockserver.sources.replay import RECORD_AGAIN
from tooldrill.mockserver.support import diffs

from .data import Data
from .lines import Line, brief, line

_Difference = tuple[str, ...]
_ROWS = 6  # of the difference, which the first run has shown whole
_NAMES = 40


class StaleRuns:
    """The runs that failed only on a miss, by what had changed."""

    def __init__(self) -> None:
        self._groups: dict[_Difference, list[Data]] = {}
        self._played: set[str] = set()

    def add(self, run: Data) -> Data | None:
        """Add a run. If an earlier one had the same difference, return that one."""
        self._played.add(run["name"])
        errors = [finding for finding in run["findings"] if finding["severity"] == "error"]
        if not errors or any(finding["check"] != MISS.id for finding in errors):
            return None
        parts = (part for each in errors for part in diffs.changed_parts(_rows(each)))
        if not (difference := tuple(dict.fromkeys(parts))):
            return None
        group = self._groups.setdefault(difference, [])
        group.append(run)
        return group[0] if len(group) > 1 else None

    def lines(self) -> Iterator[Line]:
        """Describe each difference that several runs share, and how to record them again."""
        shared = [group for group in self._groups.values() if len(group) > 1]
        for group in shared:
            yield line((f"{len(group)} cassettes are stale, with the same difference:", "bold"))
            rows = _rows(_miss(group[0]))
            for row in rows[:_ROWS]:
                yield line(
                    (brief(row, 200), "red" if row[0] == "-" else "green"), indent=2, fit="keep"
                )
            if len(rows) > _ROWS:
                yield line((f"... and more, as shown for {group[0]['name']}", "dim"), indent=2)
            yield line(("Seen in: ", "bold"), _names(group), indent=2)
            yield line()
        stale = [run for group in self._groups.values() for run in group] if shared else []
        for command in _commands(stale, self._played):
            yield line(("To record what changed: ", "bold"), printable(command), fit="keep")


def _miss(run: Data) -> Data:
    findings: list[Data] = run["findings"]
    return next(finding for finding in findings if finding["check"] == MISS.id)


def _rows(finding: Data) -> list[str]:
    return [row for row in finding["message"].split("\n") if row.startswith(("- ", "+ "))]


def _names(runs: Sequence[Data]) -> str:
    """List the runs, with a test's file or a cassette's folder only where that changes."""
    names, last = [], ""
    for run in runs[:_NAMES]:
        name = run["name"]
        place, own = name.split("::", 1) if "::" in name else os.path.split(name)
        names.append(own if place == last else name)
        last = place
    return ", ".join(names) + (f" and {len(runs) - _NAMES} more" if len(runs) > _NAMES else "")


def _commands(runs: Sequence[Data], played: Set[str]) -> Iterator[list[str]]:
    """Join the commands that differ only in their test or cassette."""
    targets: dict[tuple[str, ...], list[str]] = {}
    for run in runs:
        said = _miss(run)["message"].partition(f"\n{RECORD_AGAIN}")[2].partition("\n")[0]
        try:
            command = shlex.split(said)
        except ValueError:  # a prompt with a line break in it, so the run's own advice must do
            continue
        if command[:1] == ["pytest"]:
            flags = [
                word.replace("--drill-record=all", "--drill-record=changed") for word in command
            ]
            targets.setdefault(("pytest", *flags[2:]), []).append(command[1].partition("::")[0])
        elif command:
            # A folder's cassettes each have their own prompt.
            rest = command[4:] if command[3].startswith("--prompt=") else command[3:]
            targets.setdefault(("tooldrill", *rest), []).append(command[2])
    for (program, *rest), files in targets.items():
        if program == "pytest":
            yield [program, *dict.fromkeys(files), *rest]
        else:
            yield from (
                [program, "record", "--changed", at, *rest] for at in _places(files, played)
            )


def _places(files: Sequence[str], played: Set[str]) -> Sequence[str]:
    """Return the files' folder, unless it holds a cassette that may be another app's."""
    folder = os.path.commonpath(list(map(os.path.abspath, files)))
    ours = set(map(os.path.abspath, played))
    if len(files) > 1 and all(str(path) in ours for path in Path(folder).rglob("*.y*ml")):
        return [os.path.relpath(folder)]
    return files
