"""Time the app's waits after a failure, so that an audit sits through a long one only once."""

from __future__ import annotations

from collections.abc import Iterable

from tooldrill import _clock
from tooldrill.mockserver.dialects import FAULTS
from tooldrill.mockserver.faults import Fault
from tooldrill.mockserver.scenario import Step

_LONG_WAIT = 5  # seconds, in one run


def _kind(fault: Fault) -> tuple[str, bool]:
    """Group the failures that an app is likely to treat alike."""
    return fault.group, fault.retryable


class Stopwatch:
    """Times the waits between a failure and the app's next request, in one run."""

    def __init__(self) -> None:
        self.waits: dict[tuple[str, bool], list[float]] = {}
        self._failed: tuple[Fault, float] | None = None

    def answered(self, fault: Fault | None) -> None:
        is_failure = fault is not None and fault.effect == "failure" and fault.name != "stall"
        self._failed = (fault, _clock.now()) if fault and is_failure else None

    def stop(self) -> None:
        """End the wait, since the app has asked again or its time is up."""
        if self._failed:
            (fault, since), self._failed = self._failed, None
            self.waits.setdefault(_kind(fault), []).append(_clock.now() - since)


class BackOff:
    """The longest series of waits that the audit has seen, for each kind of failure."""

    def __init__(self) -> None:
        self._waits: dict[tuple[str, bool], list[float]] = {}

    def learn(self, stopwatch: Stopwatch) -> None:
        for kind, waits in stopwatch.waits.items():
            self._waits[kind] = max(waits, self._waits.get(kind, []), key=sum)

    def too_long_for(self, steps: Iterable[Step]) -> bool:
        """Whether the app would keep a drill with these steps waiting for long."""
        for spec in (step.fault for step in steps if step.fault):
            fault = FAULTS[spec.name]
            waits = self._waits.get(_kind(fault), []) if fault.effect == "failure" else []
            if sum(waits[: spec.times]) > _LONG_WAIT:
                return True
        return False
