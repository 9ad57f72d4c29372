"""Did the test pass by its own standards? pytest says so, and not the judge."""

from __future__ import annotations

from tooldrill.harness.judge.findings import Check, Proof

FAILED = Check(
    "test.failed",
    "error",
    "A test that used a drill failed for a reason of its own.",
    "No other check failed it. pytest's output has the whole traceback.",
    proof=Proof("expectation", "pytest reports the test as failed."),
)
