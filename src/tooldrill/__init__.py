"""A strict mock OpenAI server that finds the bugs in function-calling loops.

Each name is loaded on first use, so that pytest starts as fast as it does without us.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _clock  # noqa: F401  # before any test can freeze it

if TYPE_CHECKING:
    from tooldrill import strategies
    from tooldrill.harness.drill import Drill, DrillFailed, ToolCall
    from tooldrill.harness.judge.findings import Finding
    from tooldrill.harness.plugin.marker import audit
    from tooldrill.mockserver.support.errors import UsageError

__all__ = ["Drill", "DrillFailed", "Finding", "ToolCall", "UsageError", "audit", "strategies"]

_HOMES = {
    "Drill": "harness.drill",
    "DrillFailed": "harness.drill",
    "Finding": "harness.judge.findings",
    "ToolCall": "harness.drill",
    "UsageError": "mockserver.support.errors",
    "audit": "harness.plugin.marker",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "strategies":
            return import_module("tooldrill.strategies")
        if name not in _HOMES:
            raise AttributeError(f"module 'tooldrill' has no attribute {name!r}")
        return getattr(import_module(f"tooldrill.{_HOMES[name]}"), name)
