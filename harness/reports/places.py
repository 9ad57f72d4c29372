"""Where in the project's files a run or a cause is, for the tools that link to a line."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from . import causes
from .data import Data
from .timeline import errors_first

LIBRARY_FOLDERS = {"site-packages", "node_modules"}


class Place(NamedTuple):
    file: str
    line: int | None = None


def of_site(site: str) -> Place:
    """Read `file:line`. Node.js writes the file of a module as a URL."""
    file, _, line = site.rpartition(":")
    is_url = file.startswith("file://")
    return Place(unquote(file.removeprefix("file://")) if is_url else file, int(line))


def of_test(run: Data) -> Place | None:
    test = run["test"]
    return Place(test["file"], test["line"]) if test else None


def of_crash(run: Data) -> Place | None:
    sites = (causes.site_of(finding, run) for finding in errors_first(run["findings"]))
    return next((of_site(site) for site in sites if site), None)


def in_project(place: Place | None, bases: Sequence[Path], root: Path) -> Place | None:
    """Give the place with its path from `root`, if it is a file there and not a library's.

    A relative path may start from any of the `bases`.
    """
    for base in bases if place else ():
        assert place is not None
        path, top = Path(os.path.realpath(base / place.file)), Path(os.path.realpath(root))
        if os.path.isfile(path) and path.is_relative_to(top):
            inside = path.relative_to(top)
            if not LIBRARY_FOLDERS & set(inside.parts):
                return Place(inside.as_posix(), place.line)
    return None
