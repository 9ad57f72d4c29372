"""How an app ended, from its exception or from its exit."""

from __future__ import annotations

import os
import re
import sys
import traceback
from collections.abc import Collection

from tooldrill.harness.judge import heuristics
from tooldrill.harness.judge.evidence import Outcome
from tooldrill.harness.judge.heuristics import is_apps
from tooldrill.mockserver.support import values

_FRAMES = 2
_PYTHON = re.compile(
    r"^[ +|]*(?:Exception Group )?Traceback \(most recent call last\):\n"
    r"(?P<frames>(?:(?: +\|)?  [^\n]*\n)+?)"
    r"(?: +\| )?(?P<name>[A-Za-z_][\w.<>]*)(?P<said>:[^\n]*)?$",
    re.MULTILINE,
)
_MEMBER = re.compile(
    r"^(?P<frames>(?: +\|   [^\n]*\n)*) +\| (?P<name>[A-Za-z_][\w.<>]*)(?P<said>:[^\n]*)?$",
    re.MULTILINE,
)
_PYTHON_FRAME = re.compile(r'^[ |]*(File "(.*)", line .*)(?:\n[ |]*(?!File ")([^ |^~].*))?', re.M)
_NODE = re.compile(
    r"^(?P<name>[A-Za-z_$][\w$]*)(?: \[[\w$]+\])?(?P<said>: [^\n]*)?\n(?:[^\n]*\n){0,20}?"
    r"(?P<frames>(?: +at [^\n]*\n?)+)",
    re.MULTILINE,
)


def _summary(name: str, said: str) -> str:
    return values.clip(f"{name}{said}", 300)


def _trace(frames: list[tuple[str, str, str]], summary: str) -> str:
    """The app's last frames, each as its place, its file and its code."""
    own = [frame for frame in frames if is_apps(frame[1])][-_FRAMES:] or frames[-1:]
    here = '"' + os.path.join(os.getcwd(), "")
    lines = [(place.replace(here, '"') + f"\n  {code}").rstrip() for place, _, code in own]
    return "\n".join([*lines, summary])


def of_exception(error: BaseException) -> Outcome:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, SystemExit):
        failed = error.code not in (0, None)
        return Outcome("crashed", f"sys.exit({error.code!r})") if failed else Outcome("returned")
    cls = type(error)
    name = cls.__qualname__
    name = name if cls.__module__ in ("builtins", "__main__") else f"{cls.__module__}.{name}"
    summary = _summary(name, f": {error}" if str(error) else "")
    frames = [
        (f'File "{f.filename}", line {f.lineno}, in {f.name}', f.filename, f.line or "")
        for f in traceback.extract_tb(error.__traceback__)
    ]
    reads_input = isinstance(error, OSError) and "reading from stdin" in str(error)  # pytest's
    return Outcome(
        "input_ended" if reads_input else heuristics.ending_by_class(name),
        summary,
        name,
        _trace(frames, summary),
    )


def of_exit(code: int, stdout: str, stderr: str, gives_up_with: Collection[int] = ()) -> Outcome:
    tail = "\n".join(stderr.splitlines()[-8:])
    if code == 0:
        return Outcome("returned", output=stdout)
    ended = f"exit code {code}" if code > 0 or sys.platform == "win32" else f"signal {-code}"
    if code in gives_up_with:
        return Outcome("gave_up", ended, trace=tail, output=stdout)
    stderr = stderr.replace("\r\n", "\n")
    if python := list(_PYTHON.finditer(stderr)):
        found = python[-1]
        if "Exception Group Traceback" in stderr and found[0].startswith(" "):  # its first member
            group = stderr.rindex("+ Exception Group Traceback")
            leaves = (m for m in _MEMBER.finditer(stderr, group) if "sub-exception" not in m[0])
            found = next(leaves, found)
        frames = _PYTHON_FRAME.findall(found["frames"])
    elif node := _NODE.search(stderr):
        found = node
        frames = [(f"  {at.strip()}", at, "") for at in found["frames"].splitlines()[::-1]]
    else:
        return Outcome("crashed", ended, trace=tail, output=stdout)
    summary = _summary(found["name"], found["said"] or "")
    return Outcome(
        heuristics.ending_by_class(found["name"]),
        summary,
        found["name"],
        _trace(frames, summary),
        stdout,
    )
