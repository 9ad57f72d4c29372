"""Verdicts as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tooldrill.mockserver.transcript import Exchange

    from .evidence import Outcome

Severity = Literal["error", "warning"]
Blame = Literal["app", "scenario", "setup", "tooldrill"]

FAMILIES = {
    "protocol": "Would the real API have refused this request?",
    "dispatch": "Was each call answered once, under its own id, with its own result?",
    "chain": "Were the tools still offered, the history kept and all steps reached?",
    "terminate": "Did the app stop at the answer, and by itself when the model never stops?",
    "arguments": "Did it survive malformed calls, without running the tool on them?",
    "recover": "Did it survive HTTP errors, broken streams and odd replies?",
    "replay": "Does it still send what the cassette recorded?",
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


@dataclass(frozen=True, slots=True)
class Check:
    """A kind of finding."""

    id: str
    severity: Severity
    summary: str
    hint: str
    blame: Blame = "app"

    def found(self, message: str, at: Exchange | None = None, *, sure: bool = True) -> Finding:
        """Make a finding. What is not surely broken is only a warning."""
        severity = self.severity if sure else "warning"
        number = at.number if at else None
        return Finding(self.id, severity, message, number, self.hint, self.blame)


@dataclass(slots=True)
class Run:
    """One judged run of the app."""

    name: str
    findings: list[Finding] = field(default_factory=list)
    exchanges: Sequence[Exchange] = ()
    outcome: Outcome | None = None
    allowed: list[Finding] = field(default_factory=list)  # found, but they do not count
    skipped: str | None = None  # why it could not apply; a skipped run has not passed
    family: str | None = None  # what an audit's drill is about
    command: Sequence[str] = ()  # the arguments of the command that repeats it
    seconds: float = 0
    secrets: Sequence[str] = ()  # credentials that were seen, for reports to remove
    redact: Sequence[str] = ()  # the user's own patterns, likewise

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)
