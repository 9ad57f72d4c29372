"""Lets runs go on side by side, or one alone."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Slot:
    overlapped: bool = False  # whether another run went on during any part of it


class RunLock:
    def __init__(self) -> None:
        self._entry, self._changed = threading.Lock(), threading.Condition()
        self._inside: set[Slot] = set()

    @contextmanager
    def shared(self) -> Iterator[Slot]:
        with self._entry, self._changed:
            self._inside.add(slot := Slot())
            for each in self._inside:
                each.overlapped |= len(self._inside) > 1
        try:
            yield slot
        finally:
            with self._changed:
                self._inside.remove(slot)
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[Slot]:
        with self._entry:
            with self._changed:
                self._changed.wait_for(lambda: not self._inside)
            yield Slot()
