"""Findings, and the checks that make them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from tooldrill.mockserver import dialects
from tooldrill.mockserver.transcript import Exchange

Severity = Literal["error", "warning"]
Blame = Literal["app", "scenario", "setup", "tooldrill"]

FEED_BACK = "send the error back as the call's result, so that the model can try again."
FAMILIES = {
    "protocol": "Would the real API have refused this request?",
    "dispatch": "Was each call answered once, under its own id, with its own result?",
    "chain": "Were the tools still offered, the history kept and all steps reached?",
    "terminate": "Did the app stop at the answer, and by itself when the model never stops?",
    "arguments": "Did it survive malformed calls, without running the tool on them?",
    "recover": "Did it survive HTTP errors, broken streams and odd replies?",
    "replay": "Does it still send what the cassette recorded?",
    "test": "Did the test pass its own assertions, set-up and teardown?",
}


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong, or may be."""

    check: str  # a permanent id, `family.name`
    severity: Severity
    message: str  # further lines, where it has any, are a diff or a traceback
    request: int | None  # the number of the request that shows it
    hint: str
    blame: Blame = "app"
    count: int = 1  # how often it was seen; `request` is the first
    circumstances: tuple[str, ...] = ()  # what was special about the call that it left unanswered


@dataclass(frozen=True, slots=True)
class Check:
    """A kind of finding."""

    id: str
    severity: Severity
    summary: str
    hint: str
    blame: Blame = "app"

    def found(
        self, message: str, at: Exchange | None = None, *, sure: bool = True, settle: str = ""
    ) -> Finding:
        """What is not surely broken is only a warning. `settle` says what would make it sure."""
        severity = self.severity if sure else "warning"
        in_its_terms = dialects.of(at.request).hints if at and at.request else {}
        hint = in_its_terms.get(self.id, self.hint)
        hint = hint if sure else f"{hint} {settle}".strip()
        return Finding(self.id, severity, message, at.number if at else None, hint, self.blame)
