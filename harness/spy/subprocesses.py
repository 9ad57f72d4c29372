"""Counts the processes that the app starts, since a stub does not reach into those."""

from __future__ import annotations

import sys
from functools import cache

_EVENTS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn"}
# These start their workers with no audit event, and may keep them for later calls.
_POOLS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")
_count = 0


def count() -> int:
    """Return a number that grows whenever the app may have used another process."""
    global _count
    _begin()
    _count += any(name in sys.modules for name in _POOLS)
    return _count


@cache
def _begin() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: object) -> None:
    global _count
    _count += event in _EVENTS
