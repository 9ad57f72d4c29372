"""Say under what circumstances a call went unanswered, since one check covers several bugs."""

from __future__ import annotations

from dataclasses import replace

from tooldrill.mockserver import facts

from .evidence import Evidence, is_interrupt
from .findings import Finding

SEVERAL = "a reply has several calls"
FAILED = "a call fails"
INTERRUPTED = "a tool is interrupted"
HANDOFF = "another agent takes over"
NEXT_TURN = "the user goes on"
RESUMED = "the app is killed and its chat is resumed"
_HINTS = {
    RESUMED: "When a stored chat is loaded, answer its open calls with an error, or take them out.",
    FAILED: "A call that fails needs a result too: send the error as that.",
    HANDOFF: "Answer the calls that came beside a hand-off too.",
    NEXT_TURN: "When a turn ends early, answer its open calls, or take them out of the history.",
}


def with_circumstances(finding: Finding, evidence: Evidence) -> Finding:
    exchange = next((e for e in evidence.exchanges if e.number == finding.request), None)
    if exchange is None or finding.severity != "error" or (asked := exchange.link.follows) is None:
        return finding
    # The API refuses a call with only words after it, such as the user's next ones.
    results = [r for r in exchange.link.results if r.via != "prose" or not exchange.refused]
    if len(results) >= len(asked.calls) or not (exchange.request and asked.request):
        return finding
    ended = [r for r in evidence.tool_runs if r.error and asked.number <= r.after < exchange.number]
    holds = {
        SEVERAL: len(asked.calls) > 1,
        FAILED: not all(map(is_interrupt, ended)) or any(call.flaw for call in asked.calls),
        INTERRUPTED: any(map(is_interrupt, ended)),
        HANDOFF: bool(exchange.request.tools.keys() - asked.request.tools.keys()),
        NEXT_TURN: exchange.has(facts.NextTurn),
    }
    if asked.number <= evidence.killed_at < exchange.number:
        holds = {RESUMED: True}
    found = tuple(words for words, is_so in holds.items() if is_so)
    hint = _HINTS.get(found[-1], "") if exchange.refused and found else ""
    return replace(finding, circumstances=found, hint=f"{hint} {finding.hint}".strip())
