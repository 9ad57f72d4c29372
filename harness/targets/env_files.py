"""Reads what an app's `.env` files would set, so that we can withhold and redact those keys."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_NAMES = (".env", ".env.local", ".env.development", ".env.test")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*"""
    r"""(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(?!#)(\S.*?)(?:[ \t]+#.*|[ \t]*)$)""",
    re.MULTILINE,
)
_TEMPLATES = (".example", ".sample", ".template", ".dist")
_NOT_OWN = ("node_modules", "site-packages", "__pycache__")
_MOST_FOLDERS = 2000  # the current folder may be a home directory


class Entry(NamedTuple):
    file: str
    name: str
    value: str


def entries(arguments: Iterable[str] = ()) -> Iterator[Entry]:
    """Yield the entries of the files that loaders find by themselves.

    They look in and above the current folder, or that of a file among the `arguments`.
    """
    starts = [".", *(os.path.dirname(word) for word in arguments if os.path.isfile(word))]
    folders = (Path(os.path.abspath(start)) for start in starts)
    for folder in dict.fromkeys(str(each) for f in folders for each in (f, *f.parents)):
        for file in (os.path.join(folder, name) for name in _NAMES):
            yield from _read(file)


def other_entries(arguments: Iterable[str] = ()) -> Iterator[Entry]:
    """Yield the entries of files that an app loads only when told to, such as `.env.production`."""
    here = os.listdir() if os.access(".", os.R_OK) else []
    named = [word.rpartition("=")[2] for word in arguments]  # as in `--env-file=prod.env`
    for file in dict.fromkeys([*here, *named]):
        if _is_env(file) and file not in _NAMES:
            yield from _read(file)


def entries_below() -> Iterator[Entry]:
    """Yield the entries of the files in the project's subfolders. The app may load any of them."""
    for file in _files_below(os.getcwd()):
        yield from _read(file)


@lru_cache(maxsize=8)  # each run asks
def _files_below(top: str) -> list[str]:
    """Search the nearest folders first, and leave out hidden ones and installed packages."""
    found, folders = [], [top]
    for folder in folders:
        _, inner, files = next(os.walk(folder), ("", [], []))
        if folder != top:
            found += [os.path.join(folder, name) for name in files if _is_env(name)]
        if len(folders) < _MOST_FOLDERS and "pyvenv.cfg" not in files:
            own = (name for name in sorted(inner) if name[0] != "." and name not in _NOT_OWN)
            folders += [os.path.join(folder, name) for name in own][:_MOST_FOLDERS]
    return found


def _is_env(file: str) -> bool:
    is_named_so = os.path.basename(file).startswith(".env") or file.endswith(".env")
    return is_named_so and not file.endswith(_TEMPLATES)


def _read(file: str) -> Iterator[Entry]:
    if os.access(file, os.R_OK) and os.path.isfile(file):
        text = Path(file).read_text(encoding="utf-8-sig", errors="replace")
        for name, escaped, literal, bare in _ASSIGNMENT.findall(text):
            quoted = re.sub(r'\\(["\\n])', lambda m: "\n" if m[1] == "n" else m[1], escaped)
            if value := quoted or literal or bare:
                yield Entry(file, name, value)
