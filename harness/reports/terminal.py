"""Results as they come: in colour at a terminal, and plain anywhere else."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, TextIO

from . import text
from .data import Data
from .lines import Line, line, plain, visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_QUIET_SECONDS = 10  # between the lines that show a log that work goes on
_WIDEST = 120  # prose is hard to read in longer lines


class Terminal:
    """Writes to `stream`, by default standard output. Progress goes to standard error."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        self._console = _console(self._stream)
        self._bar: Progress | None = None

    def run(self, run: Data) -> None:
        self._show(text.result(run))

    def summary(self, runs: Sequence[Data]) -> None:
        self._show([text.totals(runs)])

    def scorecard(self, runs: Sequence[Data]) -> None:
        self._show(text.scorecard(runs))

    @contextmanager
    def progress(self, total: int, label: str) -> Iterator[Callable[[str], None]]:
        """Gives a function to call with the name of each piece of work that is done."""
        console = _console(sys.stderr)
        if console is None:
            yield _log_progress(total, label)
            return
        from rich import progress
        from rich.table import Column

        name_column = Column(no_wrap=True, overflow="crop", ratio=1)
        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=24),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn(
                "{task.fields[name]}", "dim", markup=False, table_column=name_column
            ),
            console=console,
            expand=True,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task = bar.add_task(_encodable(visible(label), sys.stderr), total=total, name="")
        self._bar = bar
        try:
            with bar:
                yield lambda name: bar.update(
                    task, advance=1, name=_encodable(visible(name), sys.stderr)
                )
        finally:
            self._bar = None

    def _show(self, lines: Iterable[Line]) -> None:
        if self._bar:
            self._bar.stop()
        if self._console:
            self._paint(self._console, lines)
        else:
            print(_encodable(plain(lines), self._stream), file=self._stream, flush=True)
        if self._bar:
            self._bar.start()

    def _paint(self, console: Console, lines: Iterable[Line]) -> None:
        from rich.text import Text

        for spans, indent, fit in lines:
            whole = Text.assemble(*((_encodable(s, self._stream), style) for s, style in spans))
            rows = [whole]
            if fit == "wrap":
                rows = list(whole.wrap(console, max(20, min(console.width, _WIDEST) - indent)))
            elif fit == "clip" and whole.cell_len > console.width - indent:
                whole.truncate(max(20, console.width - indent - 3), overflow="crop")
                whole.append("...", "dim")
            for row in rows:
                row.rstrip()
                console.print(Text(" " * indent) + row, soft_wrap=True)


def _console(stream: TextIO) -> Console | None:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not stream.isatty():
        return None
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)


def _log_progress(total: int, label: str) -> Callable[[str], None]:
    done, last = count(1), time.monotonic()

    def advance(name: str) -> None:
        nonlocal last
        number = next(done)
        if time.monotonic() - last >= _QUIET_SECONDS:
            last = time.monotonic()
            words = plain([line(f"{label} {number}/{total} {name}")])
            print(_encodable(words, sys.stderr), file=sys.stderr, flush=True)

    return advance


def _encodable(words: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    return words.encode(encoding, "backslashreplace").decode(encoding)
