"""What the app did about errors that it could not get past."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tooldrill.mockserver.transcript import Conversation

from ..evidence import Evidence
from ..findings import Check, Finding
from .words import show

POINTLESS = Check(
    "recover.pointless_retries",
    "warning",
    "The app kept retrying what no retry can cure.",
    "Do not retry a 400, a 401, a spent quota, a refusal or a filtered answer: report it.",
)
RESTARTED = Check(
    "recover.restarted",
    "error",
    "After an error in mid-chain the app began again, and ran its tools a second time.",
    "Retry the one request that failed, with the history as it stood, not the whole loop.",
)

_SDK_ATTEMPTS = 4  # the most that a client library makes by itself


def judge(evidence: Evidence) -> Iterator[Finding]:
    broken: dict[int, Conversation] = {}
    for conversation in evidence.conversations if evidence.source == "script" else ():
        first, last = conversation.exchanges[0], conversation.exchanges[-1]
        futile = Counter(
            e.fault.name
            for e in conversation.exchanges
            if e.fault and (not e.fault.retryable or e.fault.name in ("refusal", "content_filter"))
        )
        for name, attempts in futile.items():
            if attempts > _SDK_ATTEMPTS and not last.noted("runaway"):
                yield POINTLESS.found(f"The app made {attempts} attempts against {name}.", last)
        earlier = broken.get(first.fingerprint)
        redone = next((r.call for e in conversation.exchanges for r in e.results), None)
        if earlier and redone and earlier.exchanges[-1].number < first.number:
            failed = earlier.exchanges[-1].number
            message = f"After request {failed} failed, the app began again and ran {show(redone)}."
            # A test may well run the app twice; a drill of ours runs it once.
            yield RESTARTED.found(message, first, sure=evidence.generated)
        if last.fault and last.fault.effect == "failure" and last.results:
            broken[first.fingerprint] = conversation
