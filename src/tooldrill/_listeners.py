"""How pytest learns that a test uses a `Drill`, without having to import it."""

from collections.abc import Callable
from typing import Any

LISTENERS: list[Callable[[Any], None]] = []


def tell(drill: object) -> None:
    """Only the last hears: a pytest run inside a test has its drills to itself."""
    for listener in LISTENERS[-1:]:
        listener(drill)
