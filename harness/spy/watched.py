"""What `drill.watch` gives the test."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .hooks import ToolRun, Watch


@dataclass(frozen=True)
class WatchedCall:
    """One run of a watched tool."""

    name: str
    arguments: dict[str, Any]  # by parameter name, as they were when it started
    result: Any
    error: BaseException | None  # what it raised


class Watched:
    """The tools of one `drill.watch` or `drill.stub`."""

    def __init__(self, watches: Sequence[Watch], sent: Callable[[ToolRun], Iterable[str]]) -> None:
        self._watches = watches
        self._sent = sent  # the names of the arguments that the model gave

    @property
    def calls(self) -> list[WatchedCall]:
        """Each run so far, in the order in which they started."""
        runs = sorted((run for w in self._watches for run in w.runs), key=lambda run: run.number)
        return [
            WatchedCall(run.tool, run.arguments_with(self._sent(run)), run.result, run.error)
            for run in runs
        ]
