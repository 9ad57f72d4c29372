"""Helpers on steps, which both the sources and the judge use."""

from __future__ import annotations

from tooldrill.mockserver.dialects import FAULTS
from tooldrill.mockserver.support import values

from .script import Step


def describe(step: Step) -> str:
    """Describe a step in a few words, for a message."""
    if step.user is not None:
        what = f"user: {values.clip(step.user, 40)}"
    elif step.function:
        what = f"{getattr(step.function, '__name__', 'function')}()"
    elif step.calls:
        what = "call: " + ", ".join(call.name for call in step.calls)
    elif step.say is not None:
        what = f"say: {values.clip(str(step.say), 40)}"
    else:
        what = f"fault: {step.fault.name if step.fault else ''}"
    return f"`{what}`" + (f" (line {step.line})" if step.line else "")


def is_endless(step: Step) -> bool:
    return step.repeat is None or any(
        FAULTS[spec.name].holds_step(spec.times) for spec in step.faults
    )
