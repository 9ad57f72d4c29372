"""Threads of the system, also in a process where gevent has made greenlets of Python's."""

from __future__ import annotations

import _thread
import sys
from typing import Any


def real(name: str) -> Any:
    """A function of `_thread`, as it was before any patching."""
    monkey = sys.modules.get("gevent.monkey")
    return monkey.get_original("_thread", name) if monkey else getattr(_thread, name)
