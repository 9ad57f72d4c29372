"""Finds out whether a unittest case has failed, which `enterContext` does not tell a drill."""

from __future__ import annotations

import sys
import traceback
from typing import Any


def has_failed() -> bool:
    """Say whether we are called inside a `unittest.TestCase` that has failed, or was skipped."""
    if (unittest := sys.modules.get("unittest")) is None:
        return False
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is unittest.TestCase.run.__code__:
            return _has_failed(frame.f_locals["self"])
    return False


def _has_failed(case: Any) -> bool:
    outcome = case._outcome
    if not outcome.success or outcome.expectedFailure:
        return True
    # A clean-up begins with `success` set again, so only the runner's result can tell.
    lists = (getattr(outcome.result, name, ()) for name in ("failures", "errors", "skipped"))
    ended = (getattr(test, "test_case", test) for each in lists for test, _ in each)
    return any(test is case for test in ended) or bool(getattr(outcome.result, "_excinfo", None))
