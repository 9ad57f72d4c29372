"""Does the app still send what the cassette recorded, and did the recording go well?"""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Check, Finding, Proof
from tooldrill.mockserver import facts

MISS = Check(
    "replay.miss",
    "error",
    "The app sent a request that the cassette does not have.",
    "If the change is meant, record again. If a value differs from run to run, such as a date, "
    "give its pattern to `ignore`.",
    proof=Proof("expectation", "The cassette has what the app sent when it was recorded."),
)
UNPLAYED = Check(
    "replay.unplayed",
    "error",
    "The app ended without sending a request that the cassette has.",
    "If the app is meant to ask less than it did, record again.",
    proof=Proof("expectation", "The cassette has that request."),
)
LOOSE = Check(
    "replay.loose",
    "warning",
    "A request differs from the recorded one, in a part that `loose` lets differ.",
    "The replies are to the old wording. Record again to see what the model makes of the new.",
)
UPSTREAM = Check(
    "replay.upstream_failed",
    "error",
    "The server that was being recorded was down, timed out, refused or broke off.",
    "Check the upstream's URL and the key, and record again. Any earlier cassette is untouched.",
    "setup",
)


def requests_match_the_cassette(evidence: Evidence) -> Iterator[Finding]:
    return evidence.findings_for(
        {facts.Miss: MISS, facts.Unplayed: UNPLAYED, facts.Loose: LOOSE, facts.Upstream: UPSTREAM}
    )
