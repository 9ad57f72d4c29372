"""Letting runs go on side by side, or one alone."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Turn:
    crowded: bool = False  # whether another run went on during any part of it


class Turns:
    def __init__(self) -> None:
        self._door, self._changed = threading.Lock(), threading.Condition()
        self._inside: set[Turn] = set()

    @contextmanager
    def shared(self) -> Iterator[Turn]:
        with self._door, self._changed:
            self._inside.add(turn := Turn())
            for each in self._inside:
                each.crowded |= len(self._inside) > 1
        try:
            yield turn
        finally:
            with self._changed:
                self._inside.remove(turn)
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[Turn]:
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._inside)
            yield Turn()
