"""What GitHub Actions shows: an annotation for each cause, and the job's summary.

The app's text is escaped in an annotation, and stands only inside code fences in the summary.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tooldrill.mockserver.support import values

from . import causes, places, scorecard, text, upkeep
from .data import Data
from .invocation import pytest_totals
from .lines import inert, plain, plural, visible

_CAUSES = 50  # GitHub shows no more annotations for a job, and drops a summary over 1 MiB
_PART_CHARS = 2000


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish(report: Data, bases: Sequence[Path]) -> list[str]:
    """Append to the job's summary, and give the lines that the caller must print.

    The report's relative paths start from one of the `bases`.
    """
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or bases[0])
    lines = list(_annotations(report, bases, workspace))
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "ab") as file:
                file.write(values.encode(_job_summary(report)))
        except OSError as error:  # the verdict stands without it
            lines.append(_command("warning", f"Cannot write the job's summary: {error.strerror}"))
    return lines


def _annotations(report: Data, bases: Sequence[Path], workspace: Path) -> Iterator[str]:
    if report["problem"] and not (report["complete"] and report["pytest"] is not None):
        yield _command("error", report["problem"], title="tooldrill")
    for cause in report["causes"][:_CAUSES]:
        run, _ = causes.example_of(cause, report["runs"])
        candidates = (cause["site"] and places.of_site(cause["site"]), places.of_test(run))
        place = next(
            filter(None, (places.in_project(p, bases, workspace) for p in candidates)), None
        )
        yield _command(
            cause["severity"],
            _described(cause, report["runs"]),
            file=place and place.file,
            line=place and place.line,
            title=f"tooldrill: {cause['check']}",
        )


def _job_summary(report: Data) -> str:
    runs, found = report["runs"], report["causes"]
    verdict = "passed" if report["ok"] else "failed" if report["complete"] else "incomplete"
    about = [
        report["app"],
        None if report["pytest"] is None else f"pytest: {pytest_totals(report['pytest'])}",
        report["problem"],
    ]
    parts = [f"## tooldrill: {verdict}", plain([scorecard.totals(runs)])]
    parts += [_fenced("\n".join(filter(None, about)))] if any(about) else []
    for number, cause in enumerate(found[:_CAUSES], 1):
        parts.append(f"### {number}. {cause['severity']} `{cause['check']}`")
        parts.append(_fenced(_described(cause, runs)))
    if len(found) > _CAUSES:
        parts.append(f"The log has {plural(len(found) - _CAUSES, 'more cause')}.")
    if notes := plain(upkeep.notes(report["baseline"], report["unused_allow"])):
        parts.append(_fenced(notes))
    return "\n" + "\n\n".join(parts) + "\n"


def _described(cause: Data, runs: Sequence[Data]) -> str:
    run, finding = causes.example_of(cause, runs)
    lines = [
        finding["message"],
        (where := scorecard.where(cause).strip()) and f"It happens {where}.",
        finding["hint"] and f"Fix: {finding['hint']}",
        f"Seen in: {scorecard.names([runs[index] for index in cause['runs']], 5)}",
        run["command"] and f"Repeat: {text.repeat_command(run)}",
    ]
    return "\n".join(map(_shortened, filter(None, lines)))


def _shortened(words: str) -> str:
    """Keep the start of a text that is redacted already."""
    return words if len(words) <= _PART_CHARS else f"{words[:_PART_CHARS]}..."


def _command(name: str, message: str, **properties: str | int | None) -> str:
    """Write a workflow command on one line, whatever its texts hold."""
    pairs = (
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    return f"::{' '.join(filter(None, [name, ','.join(pairs)]))}::{_escaped(message)}"


def _escaped(words: str) -> str:
    return "%0A".join(inert(visible(each)).replace("%", "%25") for each in words.split("\n"))


def _fenced(words: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", words))])
    return "\n".join([f"{fence}text", *map(visible, words.split("\n")), fence])
