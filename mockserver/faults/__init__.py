"""What models really get wrong, on any wire. A dialect adds the faults of its own."""

from __future__ import annotations

from . import calls, fragments, odd_replies, syntax, transport, wrong_values
from .fault import FOR_ANOTHER_API, CannotApply, Fault, apply_fault
from .syntax import flaw_of

__all__ = ["FOR_ANOTHER_API", "NEUTRAL", "CannotApply", "Fault", "apply_fault", "flaw_of"]

NEUTRAL = [
    fault
    for module in (syntax, wrong_values, calls, odd_replies, fragments, transport)
    for fault in module.TABLE
]
