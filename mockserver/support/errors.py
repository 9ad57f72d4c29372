"""The errors that are the user's to fix."""

from __future__ import annotations

import difflib
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from . import values


class UsageError(Exception):
    """tooldrill was given something that it cannot use. The message says what and why."""


class FileError(UsageError):
    """A scenario, cassette or settings file cannot be used."""

    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.path, self.cause, self.line = path, cause, line

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.cause}"


@contextmanager
def refusals_explained() -> Iterator[None]:
    """Turn an OSError, such as a file that we may not read, into a UsageError."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(_described(error)) from None


def _described(error: OSError) -> str:
    try:
        os.getcwd()
    except FileNotFoundError:
        return "the current folder no longer exists"
    return ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)


def nearest(word: str, known: Collection[str], otherwise: str = "") -> str:
    """Advise on an unknown name: suggest the closest, else say `otherwise`, else list them all."""
    folded = {values.folded(name).casefold(): name for name in known}
    if close := difflib.get_close_matches(values.folded(word[:100]).casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    return otherwise or f"Expected one of: {', '.join(known)}."
