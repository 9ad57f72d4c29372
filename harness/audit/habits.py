"""Read an app's habits from runs in which nothing went wrong."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge import output
from tooldrill.harness.judge.calls import FollowedCall
from tooldrill.harness.judge.control import Habits
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.tool_values import changes, lines_sent
from tooldrill.harness.mcp.runs import McpRun
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.transcript import Exchange

from .source import AuditSource


def by_tool(evidence: Evidence) -> Iterator[tuple[str, Habits]]:
    """Yield what the app did with each call that the audit scripted."""
    for each in evidence.calls:
        if AuditSource.is_drilled(each.asked) and each.is_good:
            yield each.call.name, _of(each, evidence)


def _of(each: FollowedCall, evidence: Evidence) -> Habits:
    run = each.runs[0] if each.runs and each.call.name in evidence.trusted else None
    quoted, result = evidence.is_quoted(each), each.result
    return Habits(
        answered=result is not None or quoted,
        by_id=each.by_id,
        quoted=quoted,
        echoed=bool(result and result.echo) and not each.echo_differs,
        ran=run is not None,
        raised=run is not None and run.error is not None,
        handed_the_call=run is not None and each.was_handed_to(run),
        over_mcp=any(isinstance(r, McpRun) and r.call is each.call for r in evidence.tool_runs),
        exact_arguments=run is not None and not changes(run, each.arguments),
        whole_result=bool(run and result and all(lines_sent(run.result, result.text))),
        returned=run and run.result,
    )


def usual_words(evidence: Evidence) -> set[str]:
    """Return the words that the app printed, if it played its whole script and ended well."""
    ended_well = evidence.outcome.kind in ("returned", "input_ended")
    finished = all(each.finished for each in evidence.conversations)
    if ended_well and finished and not any(e.error for e in evidence.exchanges):
        return output.words_in(output.printed(evidence.outcome))
    return set()


def prints_answers(evidence: Evidence) -> bool:
    answers = [_said(e) for e in evidence.exchanges if AuditSource.is_drilled(e) and e.conversation]
    return bool(samples.markers(answers) & samples.markers(evidence.outcome.output or ""))


def _said(exchange: Exchange) -> str:
    """Return the answer in a reply, also where a tool carries it."""
    if exchange.reply is None or (exchange.place and exchange.place.sent):
        return ""
    return " ".join([exchange.reply.text or "", *(call.arguments for call in exchange.calls)])


def openings(evidence: Evidence) -> int:
    """Count how often the app sent the first request of the script."""
    starts = [e.link.fingerprint for e in evidence.exchanges if AuditSource.is_drilled(e)][:1]
    return sum(e.link.fingerprint in starts for e in evidence.exchanges) or 1
