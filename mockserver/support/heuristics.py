"""The register of heuristics: guesses, which are mostly right and prove nothing.

Those about requests are in `conversations/heuristics.py`, and those about the app in the judge's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

HEURISTICS: dict[str, str] = {}  # what each assumes, by name


def heuristic(assumes: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        HEURISTICS[function.__name__] = assumes
        return function

    return register
