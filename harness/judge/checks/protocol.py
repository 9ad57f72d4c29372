"""Would the real API have taken this request, and did it reach the right drill?"""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Check, Finding
from tooldrill.mockserver import facts
from tooldrill.mockserver.dialects.rules import Rule
from tooldrill.mockserver.facts import Fact

NOT_JSON = Check(
    "protocol.not_json",
    "error",
    "The body of a request is not a JSON object in UTF-8.",
    "Serialise the body with a JSON library, or use an SDK.",
)
TOO_LARGE = Check(
    "protocol.too_large",
    "error",
    "A request is past tooldrill's limits on size or nesting.",
    "Look for a tool result or a history that grows without bound.",
)
UNSERVED = Check(
    "protocol.unserved_endpoint",
    "error",
    "The app asked for an endpoint that tooldrill does not answer.",
    "Give it a reply in a scenario's `routes`, stub this call in the test, or record a cassette, "
    "which holds any endpoint but a WebSocket.",
    "setup",
)
LATE = Check(
    "protocol.late_request",
    "warning",
    "A request came from an earlier test or run.",
    "Make that test wait for its threads, tasks and processes before it ends.",
    "setup",
)
WRONG_URL = Check(
    "protocol.wrong_base_url",
    "error",
    "A client tried to reach a real API, or another base URL than tooldrill's.",
    "Let the client read its URL from the environment while the drill is on. One that is built at "
    "import needs `tooldrill_env = session` in pytest's configuration, and a fixed URL needs "
    "`intercept`.",
    "setup",
)
FORGOTTEN = Check(
    "protocol.server_limit",
    "error",
    "`serve` had dropped a conversation to stay inside its limits, and refused its next request.",
    "This is no fault of the app's. Keep fewer conversations under way at once, or spread them "
    "over several servers.",
    "tooldrill",
)
INTERNAL = Check(
    "protocol.internal_error",
    "error",
    "tooldrill failed while answering a request, or while judging.",
    "This is a bug in tooldrill, not in the app. Please report it with the request.",
    "tooldrill",
)

_BY_FACT: dict[type[Fact], Check] = {
    facts.NotJson: NOT_JSON,
    facts.TooLarge: TOO_LARGE,
    facts.Unserved: UNSERVED,
    facts.Late: LATE,
    facts.MaybeLate: LATE,
    facts.WrongUrl: WRONG_URL,
    facts.Forgotten: FORGOTTEN,
    facts.Internal: INTERNAL,
}


def check_of(rule: Rule) -> Check:
    return Check(
        f"protocol.{rule.name}", "error" if rule.refuses else "warning", rule.summary, rule.hint
    )


def broken_rules(evidence: Evidence) -> Iterator[Finding]:
    for exchange in evidence.exchanges:
        refused = exchange.refused or (
            evidence.source != "script"
            and exchange.error is not None
            and exchange.error.status in (400, 404, *(v.error.status for v in exchange.violations))
            and not exchange.error.is_ours
        )
        for violation in exchange.violations:
            error, rule = violation.error, violation.rule
            if not rule.refuses:
                message = error.message
            elif refused:
                message = f"The real API refuses this request ({error.status}): {error.message}"
            else:
                message = (
                    f"The upstream let this pass, but the real API refuses it: {error.message}"
                )
            yield check_of(rule).found(message, exchange, sure=refused)
            if rule.refuses:
                break  # the real API stops at the first, and the rest often follow from it


def judge(evidence: Evidence) -> Iterator[Finding]:
    return evidence.findings_for(_BY_FACT)
