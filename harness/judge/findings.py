"""Findings, their proofs, and the checks that make them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from tooldrill.mockserver import dialects
from tooldrill.mockserver.transcript import Exchange

Severity = Literal["error", "warning"]
Blame = Literal["app", "scenario", "setup", "tooldrill"]
ProofKind = Literal["refusal", "witness", "contrast", "accident", "expectation"]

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


class Proof(NamedTuple):
    """A proof says why a finding is certain. docs/verdicts.md explains the five kinds."""

    kind: ProofKind
    sentence: str  # that the user can check against the timeline


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong, or may be. An error of the app's cannot exist without a proof."""

    check: str  # a permanent id, `family.name`
    severity: Severity
    message: str  # further lines, where it has any, are a diff, a traceback or the app's output
    request: int | None  # the number of the request that shows it
    hint: str
    blame: Blame = "app"
    count: int = 1  # how often it was seen; `request` is the first
    circumstances: tuple[str, ...] = ()  # what was special about the call that it left unanswered
    proof: ProofKind | None = None
    proof_text: str = ""
    topic: str = ""  # tells different things under one check apart; the same in every run

    def __post_init__(self) -> None:
        if self.severity == "error" and self.blame == "app" and not self.proof:
            raise ValueError(f"{self.check} blames the app, and has no proof")

    def proved(self, proof: Proof) -> Finding:
        """Return this finding as an error with the given proof."""
        return replace(self, severity="error", proof=proof.kind, proof_text=proof.sentence)


@dataclass(frozen=True, slots=True)
class Check:
    """A check is one kind of finding, with its permanent id and its usual advice."""

    id: str
    severity: (
        Severity  # "error" if it can have a proof. A finding against the app warns without one
    )
    summary: str
    hint: str
    blame: Blame = "app"
    proof: Proof | None = None  # where every finding of this check has the same one

    def found(
        self,
        message: str,
        at: Exchange | None = None,
        proof: Proof | None = None,
        *,
        hint: str = "",
        settle: str = "",
        topic: str = "",
    ) -> Finding:
        """Make a finding. One against the app is an error with a proof, and else a warning.

        `hint` replaces the usual advice. `settle` tells the reader of a warning how to decide it.
        """
        in_its_terms = dialects.of(at.request).hints if at and at.request else {}
        hint, proof = hint or in_its_terms.get(self.id, self.hint), proof or self.proof
        finding = Finding(
            self.id,
            "warning" if self.blame == "app" else self.severity,
            message,
            at.number if at else None,
            hint if proof else f"{hint} {settle}".strip(),
            self.blame,
            topic=topic,
        )
        return finding.proved(proof) if proof else finding
