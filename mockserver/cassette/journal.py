"""Writing a cassette: exchange by exchange into a journal, which then takes its place."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Literal

from tooldrill.mockserver.support import outfile
from tooldrill.mockserver.support.errors import FileError

from . import writing
from .interactions import JOURNAL, Interaction

# What became of a recording. It is superseded if another one replaced the cassette first.
Ending = Literal["saved", "empty", "left", "superseded"]
_HEAD_BYTES = 4096


class Journal:
    def __init__(self, cassette: Path, run: str | None = None, **about: Any) -> None:
        """`run` names a test run. Its recordings to one file never replace each other."""
        self.cassette, self.entries = cassette, 0
        self.path = Path(f"{cassette}{JOURNAL}")
        self.failure: OSError | None = None
        self.line_end = b"\n"  # that of the text which it takes over from another file
        self._run, self._about = run, about
        self._before = _state(cassette)
        self._file: BinaryIO | None = None

    def open(self) -> None:
        """Create the journal's file. Raise FileError if that fails."""
        try:
            if self.cassette.is_dir():
                raise IsADirectoryError(0, "it is a folder")
            self.cassette.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._create()
            self._write(writing.head(run=self._run, **self._about).replace(b"\n", self.line_end))
        except OSError as error:
            self.failure = error
        if self.failure:
            self.close(keep=False)

    def _create(self) -> BinaryIO:
        """Open a new file. An earlier journal stays, as it may be all that is left of a run."""
        stem = self.cassette
        if outfile.is_stream(stem):  # nothing of ours belongs beside /dev/stdout
            stem = Path(tempfile.gettempdir(), f"tooldrill-{os.urandom(6).hex()}.yaml")
        for number in count(1):
            self.path = Path(f"{stem}{f'.{number}' if number > 1 else ''}{JOURNAL}")
            try:
                return outfile.create(self.path, like=self.cassette)
            except FileExistsError:
                continue
        raise AssertionError

    def add(self, each: Interaction | bytes) -> None:
        """Append an exchange, or its text from another file. A failure is raised by `close`."""
        if isinstance(each, Interaction):
            each = writing.entry(each).replace(b"\n", self.line_end)
        self._write(each)
        self.entries += self.failure is None

    def _write(self, data: bytes) -> None:
        if self._file and not self.failure:  # nothing may follow an entry that is torn
            try:
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                self.failure = error

    def close(self, *, keep: bool) -> Ending:
        """Close the journal, and with `keep` make it the cassette. Raise FileError on a failure."""
        file, self._file = self._file, None
        ending: Ending = "left" if self.entries else "empty"
        try:
            if file:
                with file:
                    os.fsync(file.fileno())
            if keep and self.entries and not self.failure:
                ending = self._replace()
        except OSError as error:
            self.failure = self.failure or error
        if file and ending == "empty":
            with contextlib.suppress(OSError):
                self.path.unlink()
        if self.failure:
            cause = f"cannot be written: {self.failure.strerror}."
            left = f"What was recorded is in {self.path}"
            place = left if self.entries else f"Its journal, {self.path}, could hold nothing"
            raise FileError(str(self.cassette), f"{cause} {place}")
        return ending

    def _replace(self) -> Ending:
        with _locked(self.cassette.parent):
            now = _state(self.cassette)
            if now and (now != self._before or self._is_of_this_run()):
                return "superseded"
            outfile.move(self.path, self.cassette)
        return "saved"

    def _is_of_this_run(self) -> bool:
        if not self._run:
            return False
        with self.cassette.open("rb") as file:
            return f"    run: {self._run}".encode() in file.read(_HEAD_BYTES)


def _state(path: Path) -> tuple[int, int, int] | None:
    if outfile.is_stream(path):
        return None
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other recorders from replacing a cassette between our check and our move."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):  # some network file systems have no locks
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
