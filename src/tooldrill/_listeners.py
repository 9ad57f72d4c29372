"""How pytest learns that a test uses a `Drill`, without having to import it."""

from collections.abc import Callable
from typing import Any

LISTENERS: list[Callable[[Any], None]] = []


def tell(drill: object) -> None:
    """Notify the innermost pytest run, since a run inside a test has drills of its own."""
    for listener in LISTENERS[-1:]:
        listener(drill)
