"""Tells a Python command from any other, and reads what it runs."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tooldrill.harness.targets.shell import PLACEHOLDER, SESSION

_PYTHON = re.compile(r"(python|pypy)[\d.]*[a-z]?")
_OPTION = re.compile(r"-(?P<flags>[A-Za-z]*?)(?:(?P<taking>[cmWX])(?P<value>.*))?", re.DOTALL)
_SHUTS_US_OUT = "IES"  # with these Python does not read PYTHONPATH, or no `sitecustomize`
_APPLICATION = re.compile(r"([A-Za-z_]\w*)[\w.]*:[A-Za-z_].*")  # as in `uvicorn shop.main:app`
_SERVERS = {"daphne", "fastapi", "flask", "granian", "gunicorn", "hypercorn", "uvicorn", "waitress"}
_HEAD_BYTES = 4096


class NotForUs(Exception):
    """We cannot get inside this command. The message says why."""


@dataclass(frozen=True, slots=True)
class PythonCommand:
    own: frozenset[str]  # the packages that are the app itself, even if they are installed
    form: str  # "-c", "-m", or "" for a script
    main: str  # the code, the module or the script
    launcher: tuple[str, ...] = ()  # the words before Python, such as `env A=b`

    @property
    def same_each_time(self) -> bool:
        """Whether the prompt and the chat's id are only in the app's own arguments."""
        return not any(PLACEHOLDER in w or SESSION in w for w in (*self.launcher, self.main))


def read(arguments: Sequence[str]) -> PythonCommand:
    """Read a command line. Raises NotForUs if the spy cannot get inside it."""
    if not hasattr(os, "fork"):
        raise NotForUs("this system cannot fork")
    words = _past_launchers(list(arguments))
    return replace(_of_program(*words), launcher=tuple(arguments[: -len(words)]))


def _of_program(program: str, *rest: str) -> PythonCommand:
    if _PYTHON.fullmatch(Path(program).name):
        return _of_options(list(rest))
    head = _head(shutil.which(program) or program)
    # Where the interpreter's path is long, pip's launchers name it on their second line.
    starts_python = re.match(r"#!(.*\bpython[\d.]*(?P<options> .*)?|/bin/sh\n'''exec' .*)\n", head)
    if not (starts_python or program.endswith(".py")):
        raise NotForUs("the command is not Python")
    if starts_python:
        _of_options([*(starts_python["options"] or "").split(), program])
    is_launcher = "sys.exit(" in head and not program.endswith(".py") and head.count("\n") < 20
    own = re.findall(r"^from (\w+)", head, re.MULTILINE) if is_launcher else ()
    return PythonCommand(frozenset(own), "", program)


def packages_in(words: Sequence[str]) -> frozenset[str]:
    """Return the installed packages that may be a service's own, judging by its command."""
    named = {match[1] for word in words if (match := _APPLICATION.fullmatch(word))}
    with contextlib.suppress(NotForUs):
        named |= read(words).own
    return frozenset(named - _SERVERS)


def _past_launchers(words: list[str]) -> list[str]:
    """Skip `env` and `uv run`. They only prepare the environment, so forks need not repeat them."""
    if Path(words[0]).name == "env" or (Path(words[0]).name, *words[1:2]) == ("uv", "run"):
        for index, word in enumerate(words):
            if PLACEHOLDER in word or word.startswith("PYTHONPATH="):
                break
            if _PYTHON.fullmatch(Path(word).name) or word.endswith(".py"):
                return words[index:]
    return words


def _head(file: str) -> str:
    try:
        with open(file, "rb") as opened:
            return opened.read(_HEAD_BYTES).decode("utf-8", "replace")
    except (OSError, ValueError):
        return ""


def _of_options(words: list[str]) -> PythonCommand:
    remaining = iter(words)
    for word in remaining:
        option = _OPTION.fullmatch(word)
        if word.startswith("--"):
            continue
        if option is None or word == "-":
            return PythonCommand(frozenset(), "", word)
        if barring := [flag for flag in option["flags"] if flag in _SHUTS_US_OUT]:
            raise NotForUs(f"Python is started with -{barring[0]}")
        value = option["taking"] and (option["value"] or next(remaining, ""))
        if option["taking"] in ("c", "m"):
            own = [value.partition(".")[0]] if option["taking"] == "m" else []
            return PythonCommand(frozenset(own), f"-{option['taking']}", value)
    raise NotForUs("Python is given no script")
