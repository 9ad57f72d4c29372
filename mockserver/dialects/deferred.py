"""Dialects whose code is imported when first needed, so that other apps pay nothing for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tooldrill.mockserver.faults.fault import Fault
from tooldrill.mockserver.model import Incoming

from .provider import Provider

_Entry = TypeVar("_Entry")


@dataclass(frozen=True, slots=True)
class Deferred:
    """What must be known of a dialect before its first request."""

    module: str  # its full name. It has the dialect as `DIALECT`
    provider: Provider
    wants: Callable[[Incoming], bool]  # true at least of all that the dialect claims or answers
    faults: Sequence[Fault] = ()  # those that only it has, declared with no hooks


class Table(Mapping[str, _Entry]):
    """By name. To list it, or to miss in it, loads the rest."""

    def __init__(self, load_rest: Callable[[], None]) -> None:
        self.loaded: dict[str, _Entry] = {}
        self._load_rest = load_rest

    def __getitem__(self, name: str) -> _Entry:
        if name not in self.loaded:
            self._load_rest()
        return self.loaded[name]

    def __iter__(self) -> Iterator[str]:
        self._load_rest()
        return iter(self.loaded)

    def __len__(self) -> int:
        self._load_rest()
        return len(self.loaded)

    def __bool__(self) -> bool:
        return bool(self.loaded) or len(self) > 0
