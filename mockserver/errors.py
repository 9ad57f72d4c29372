"""The errors that are the user's to fix."""

from __future__ import annotations


class UsageError(Exception):
    """tooldrill was given something that it cannot use. The message says what and why."""


class FileError(UsageError):
    """A scenario, cassette or settings file cannot be used."""

    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.path, self.cause, self.line = path, cause, line

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.cause}"
