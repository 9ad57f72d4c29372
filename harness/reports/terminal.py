"""Printing results as they come: in colour at a terminal, and plain anywhere else."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from . import causes, scorecard, text, upkeep
from .data import Data
from .lines import Line, line, plain, visible
from .stale import StaleRuns

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_FIRST_SECONDS = 2  # before a log gets a line of progress, so that quick work stays quiet
_QUIET_SECONDS = 10  # between those lines
_WIDEST = 120  # prose is hard to read in longer lines


class Terminal:
    """Writes to `stream`, by default standard output. Progress goes to standard error."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        self._console = _console(self._stream)
        self._bar: Progress | None = None
        self._named: set[tuple[str, str]] = set()
        self._stale = StaleRuns()

    def run(self, run: Data) -> None:
        if first := self._stale.add(run):
            note = f"(the same difference as in {first['name']})", "dim"
            self._show([line(("FAIL", "bold red"), f"  {run['name']}  ", note, fit="keep")])
        else:
            self._show(text.result(run))

    def summary(self, runs: Sequence[Data]) -> None:
        stale = list(self._stale.lines())
        self._show([*([line(), *stale, line()] if stale else []), scorecard.totals(runs)])

    def scorecard(self, runs: Sequence[Data]) -> None:
        self._show(scorecard.lines(runs))

    def upkeep(self, baseline: Data | None, unused_allow: Sequence[str]) -> None:
        if lines := list(upkeep.notes(baseline, unused_allow)):
            self._show(lines)

    def incomplete(self, finished: int, planned: int | None) -> None:
        done = f"only {finished} of {planned} runs were finished" if planned else "it was cut short"
        self._show([line((f"Incomplete: {done}.", "bold red"))])

    def early_causes(self, run: Data) -> None:
        """Name a run's new causes at once, on standard error. The scorecard has the details."""
        for finding in run["findings"]:
            site = causes.site_of(finding, run)
            cause = f"{finding['severity']} {finding['check']}{f' at {site}' if site else ''}"
            if (cause, finding["topic"]) not in self._named:
                self._named.add((cause, finding["topic"]))
                with self._bar_hidden():
                    _log(f"Found {cause}, in {run['name']}")

    @contextmanager
    def _bar_hidden(self) -> Iterator[None]:
        if self._bar:
            self._bar.stop()
        yield
        if self._bar:
            self._bar.start()

    @contextmanager
    def progress(self, total: int | None, label: str) -> Iterator[Callable[[str], None]]:
        """Show progress. Yield a function to call with the name of each finished piece of work."""
        console = _console(sys.stderr)
        if console is None:
            with _logged_progress(total, label) as advance:
                yield advance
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
        with self._bar_hidden():
            if self._console:
                self._paint(self._console, lines)
            else:
                print(_encodable(plain(lines), self._stream), file=self._stream, flush=True)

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


@contextmanager
def _logged_progress(total: int | None, label: str) -> Iterator[Callable[[str], None]]:
    """Write a line now and then, also while one long run is under way."""
    done: list[str] = []
    over = threading.Event()

    def report() -> None:
        quiet = _FIRST_SECONDS
        while not over.wait(quiet):
            _log(f"{label}: {len(done)} of {total} done" if total else f"{label}...")
            quiet = _QUIET_SECONDS

    writer = threading.Thread(target=report, daemon=True)
    writer.start()
    try:
        yield done.append
    finally:
        over.set()
        writer.join()


def _log(words: str) -> None:
    print(_encodable(plain([line(words)]), sys.stderr), file=sys.stderr, flush=True)


def _encodable(words: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    return words.encode(encoding, "backslashreplace").decode(encoding)
