"""What models really get wrong, on any wire. A dialect adds the faults of its own."""

from __future__ import annotations

from . import calls, fragments, odd_replies, syntax, transport, wrong_values
from .fault import CannotApply, Fault, strike
from .syntax import flaw_of

__all__ = ["NEUTRAL", "CannotApply", "Fault", "flaw_of", "strike"]

NEUTRAL = [
    fault
    for module in (syntax, wrong_values, calls, odd_replies, fragments, transport)
    for fault in module.TABLE
]
