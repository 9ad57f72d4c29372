"""Telling a Python command from any other, and what it runs."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tooldrill.harness.targets.shell import PLACEHOLDER

_PYTHON = re.compile(r"(python|pypy)[\d.]*[a-z]?")
_OPTION = re.compile(r"-(?P<flags>[A-Za-z]*?)(?:(?P<taking>[cmWX])(?P<value>.*))?", re.DOTALL)
_SHUTS_US_OUT = "IES"  # with these Python does not read PYTHONPATH, or no `sitecustomize`
_HEAD_BYTES = 4096


class NotForUs(Exception):
    """We cannot get inside this command. The message says why."""


@dataclass(frozen=True, slots=True)
class PythonCommand:
    own: frozenset[str]  # the packages that are the app itself, even if they are installed
    same_each_time: bool  # the prompt is only in the app's own arguments


def read(arguments: Sequence[str]) -> PythonCommand:
    """Raises NotForUs."""
    if not hasattr(os, "fork"):
        raise NotForUs("this system cannot fork")
    program, *rest = _past_launchers(list(arguments))
    if _PYTHON.fullmatch(Path(program).name):
        return _of_options(rest)
    head = _head(shutil.which(program) or program)
    # Where the interpreter's path is long, pip's launchers name it on their second line.
    starts_python = re.match(r"#!(.*\bpython[\d.]*(?P<options> .*)?|/bin/sh\n'''exec' .*)\n", head)
    if not (starts_python or program.endswith(".py")):
        raise NotForUs("the command is not Python")
    if starts_python:
        _of_options([*(starts_python["options"] or "").split(), program])
    is_launcher = "sys.exit(" in head and not program.endswith(".py") and head.count("\n") < 20
    own = re.findall(r"^from (\w+)", head, re.MULTILINE) if is_launcher else ()
    return PythonCommand(frozenset(own), PLACEHOLDER not in program)


def _past_launchers(words: list[str]) -> list[str]:
    """`env` and `uv run` only set the scene, so once is enough."""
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
            return PythonCommand(frozenset(), PLACEHOLDER not in word)
        if barring := [flag for flag in option["flags"] if flag in _SHUTS_US_OUT]:
            raise NotForUs(f"Python is started with -{barring[0]}")
        value = option["taking"] and (option["value"] or next(remaining, ""))
        if option["taking"] in ("c", "m"):
            own = [value.partition(".")[0]] if option["taking"] == "m" else []
            return PythonCommand(frozenset(own), PLACEHOLDER not in value)
    raise NotForUs("Python is given no script")
