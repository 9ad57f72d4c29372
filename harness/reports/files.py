"""Writing reports to disk."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tooldrill.mockserver.support import limits, outfile, values, yamlfile
from tooldrill.mockserver.support.errors import FileError, UsageError

from .data import Data
from .invocation import UNFINISHED, Invocation
from .summary import document

_JSON_START = re.compile(rb'\{\s*"version": 1,\s*"ok": \w+,\s*"(?:complete|counts)"')
_JUNIT_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:<\?xml[^>]*>)?\s*<testsuites?[\s>]")
_PAGE_START = re.compile(rb"<!doctype html>.{0,600}<title>tooldrill report</title>", re.DOTALL)


def _is_json_report(path: Path, head: bytes) -> bool:
    if _JSON_START.match(head):
        return True
    if not head.lstrip().startswith(b"{"):
        return False
    reformatted = values.loaded(yamlfile.read_bytes(str(path), limits.CASSETTE_BYTES))
    return {"version", "ok", "counts", "runs"} <= set(values.as_dict(reformatted))


_KINDS = {
    "json": outfile.Kind("a JSON report of tooldrill's", _is_json_report),
    "junit": outfile.Kind("a JUnit report", lambda _, head: bool(_JUNIT_START.match(head))),
    "html": outfile.Kind(
        "an HTML report of tooldrill's", lambda _, head: bool(_PAGE_START.match(head))
    ),
}


def begin(
    invocation: Invocation, paths: Mapping[str, Path], other_outputs: Sequence[Path] = ()
) -> None:
    """Mark the earlier reports at these paths as unfinished, so that a kill leaves none green.

    Raises UsageError if a report would replace another kind of file, or another output of this run.
    """
    problems = []
    taken = {os.path.realpath(path) for path in other_outputs}
    why = invocation.problem or UNFINISHED
    unfinished = document([], replace(invocation, complete=False, problem=why))
    for name, path in paths.items():
        if os.path.realpath(path) in taken and not outfile.is_stream(path):
            problems.append(f"{path} is named for two outputs. Give each a file of its own")
            continue
        taken.add(os.path.realpath(path))
        try:
            outfile.check(path, _KINDS[name])
        except FileError as error:
            problems.append(str(error))
            continue
        if outfile.has_content(path) and os.access(path, os.W_OK):
            try:
                outfile.write(path, _render(name, unfinished), _KINDS[name])
            except FileError:  # as on a full disk. The last write will say so, if it fails too
                with suppress(OSError):
                    os.truncate(path, 0)
    if problems:
        raise UsageError("; ".join(problems))


def write(
    runs: Sequence[Data], invocation: Invocation | None = None, **paths: str | Path | None
) -> None:
    """Write a report in each format that has a path. One failure does not stop the rest."""
    wanted = {name: Path(path) for name, path in paths.items() if path}
    report = document(runs, invocation) if wanted else {}
    problems = []
    for name, path in wanted.items():
        try:
            outfile.write(path, _render(name, report), _KINDS[name])
        except FileError as error:
            cause = error.cause.removeprefix("cannot be written: ")
            problems.append(f"cannot write the report {path}: {cause}")
    if problems:
        raise UsageError("; ".join(problems))


def _render(name: str, report: Data) -> bytes:
    if name == "json":
        text = json.dumps(report, ensure_ascii=False, indent=2) + "\n"
    elif name == "junit":
        from . import junit

        text = junit.render(report)
    else:
        from . import page

        text = page.render(report)
    return text.encode("utf-8", "backslashreplace")
