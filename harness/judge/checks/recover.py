"""Did the app survive HTTP errors, broken streams and odd replies?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Check, Finding
from tooldrill.harness.judge.quoting import show
from tooldrill.mockserver import facts
from tooldrill.mockserver.transcript import Conversation, Exchange

from . import dispatch

POINTLESS = Check(
    "recover.pointless_retries",
    "warning",
    "The app kept retrying what no retry can cure.",
    "Do not retry a 400, a 401, a spent quota, a refusal or a filtered answer: report it.",
)
RESTARTED = Check(
    "recover.restarted",
    "error",
    "After a failure in mid-chain the app began again, and ran its tools a second time.",
    "Retry the one request that failed, with the history as it stood, not the whole loop.",
)
CRASHED_ON_REPLY = Check(
    "recover.crashed",
    "error",
    "The app crashed on an HTTP error, a stream or an odd reply.",
    "Allow for null content, chunks with no choices and streams that break off. Retry, or raise "
    "an error that says what went wrong.",
)
NO_RETRY = Check(
    "recover.no_retry",
    "warning",
    "The app did not outlast a passing error.",
    "Retry a rate limit or a 5xx a few times. The SDK does so unless max_retries is 0. It does "
    "not retry a 400, so on Groq catch the code `tool_use_failed` and ask again.",
)
BROKEN_REPLY = Check(
    "recover.broken_reply_ignored",
    "warning",
    "The app ended quietly on a reply that broke off.",
    "A stream is whole only when it has a finish reason. Otherwise retry, or report it.",
)
ENDLESS_RETRIES = Check(
    "recover.endless_retries",
    "error",
    "The app retries without end.",
    "Bound the retries, and do not retry a 400 at all.",
)
NO_TIMEOUT = Check(
    "recover.no_timeout",
    "warning",
    "The app went on waiting for a reply that had stalled.",
    "Give each request a time-out, which also bounds the wait for a stream's next chunk. If the "
    "app has one, let the stall and tooldrill's own timeout last longer than it.",
)
FRAGMENTS_KEPT = Check(
    "recover.fragments_kept",
    "error",
    "The beginning of a stream that broke off was joined to the retry's reply.",
    "Begin each attempt with empty buffers for the text and the calls.",
)

_SDK_ATTEMPTS = 4  # the most that a client library makes by itself


def judge(evidence: Evidence) -> Iterator[Finding]:
    yield from evidence.findings_for({facts.Outwaited: NO_TIMEOUT})
    yield from _fragments_kept(evidence)
    for asked, exchange in evidence.sequels() if evidence.generated else ():
        if begins_again(asked, exchange) and _is_same_task(asked, exchange, evidence):
            lost = show(asked.link.results[0].call)
            message = (
                f"After the reply to request {asked.number} the app began again, without {lost}."
            )
            yield _restarted(message, asked, exchange, sure=True)
    broken: dict[int, Conversation] = {}
    for conversation in evidence.conversations if evidence.source == "script" else ():
        first, last = conversation.exchanges[0], conversation.exchanges[-1]
        futile = Counter(
            e.fault.name
            for e in conversation.exchanges
            if e.fault and (not e.fault.retryable or e.fault.name in ("refusal", "content_filter"))
        )
        for name, attempts in futile.items():
            if attempts > _SDK_ATTEMPTS and not last.has(facts.Runaway):
                yield POINTLESS.found(f"The app made {attempts} attempts against {name}.", last)
        earlier = broken.get(first.link.fingerprint)
        redone = next((r.call for e in conversation.exchanges for r in e.link.results), None)
        if earlier and redone and earlier.exchanges[-1].number < first.number:
            failed = earlier.exchanges[-1]
            message = f"After request {failed.number} failed, "
            message += f"the app began again and ran {show(redone)}."
            # A test may well run the app twice; a drill of ours runs it once.
            if not evidence.generated or _is_same_task(failed, first, evidence):
                yield _restarted(message, failed, first, sure=evidence.generated)
        if last.fault and last.spoiled and last.link.results:
            broken[first.link.fingerprint] = conversation


def _restarted(message: str, failed: Exchange, again: Exchange, *, sure: bool) -> Finding:
    before, now = failed.request, again.request
    if before and now and before.model != now.model:
        hint = (
            "That is a fall-back, and harmless if the tools only read. Otherwise give the next "
            "model the history as it stood."
        )
        return replace(RESTARTED.found(message, again, sure=False), hint=hint)
    return RESTARTED.found(message, again, sure=sure)


def _is_same_task(failed: Exchange, again: Exchange, evidence: Evidence) -> bool:
    """An audit's own words repeat: its summaries, and what it hands an agent in the next turn."""
    if any(e.has(facts.NextTurn) for e in (*evidence.between(failed, again), again)):
        return False
    tools = again.request.tools.keys() if again.request else None
    first = next(e for e in evidence.exchanges if e.request and e.request.tools.keys() == tools)
    return first.link.fingerprint == again.link.fingerprint


def still_stalled(evidence: Evidence) -> Exchange | None:
    """The request that an app which hung was waiting on, if that is why it hung."""
    last = evidence.exchanges[-1] if evidence.exchanges else None
    stalled = last and last.fault and last.fault.name == "stall" and not last.has(facts.Outwaited)
    return last if stalled else None


def only_elsewhere(findings: list[Finding], evidence: Evidence) -> list[Finding]:
    """We chose that fault, and the app's own provider may never do it."""
    struck = next((e for e in evidence.exchanges if e.fault and e.fault.elsewhere), None)
    if not (evidence.generated and struck and struck.fault):
        return findings
    settle = (
        f"Only some providers do this. If yours does, play a scenario with {struck.fault.name}."
    )
    return [
        replace(f, severity="warning", hint=f"{f.hint} {settle}")
        if f.severity == "error" and f.blame == "app" and (f.request or 0) >= struck.number
        else f
        for f in findings
    ]


def begins_again(asked: Exchange, exchange: Exchange) -> bool:
    """Whether a bad reply in mid-chain is followed by the conversation's opening request."""
    if not (asked.spoiled and asked.link.results and exchange.conversation):
        return False
    return exchange.link.fingerprint == exchange.conversation.exchanges[0].link.fingerprint


def has_fragment(kept: str, sent: str, asked: Exchange) -> bool:
    """Whether the app kept what a retry sent, after its beginning from the attempt that broke."""
    earlier, extra = asked.link.repeats, kept.removesuffix(sent)
    retried = earlier is not None and not earlier.delivered
    return retried and extra not in ("", kept) and sent.startswith(extra)


def _fragments_kept(evidence: Evidence) -> Iterator[Finding]:
    for asked, exchange in evidence.sequels():
        said = asked.reply and asked.reply.text
        for message in exchange.link.added:
            if said and message.role == "assistant" and has_fragment(message.text, said, asked):
                text = f"The model said {said!r}, and the history has {message.text!r}."
                yield FRAGMENTS_KEPT.found(text, exchange)
    retried = (e.link.repeats for e in evidence.exchanges if e.delivered)
    broken = {c.id: e for e in retried if e and not e.delivered for c in e.calls if c.id}
    for exchange in evidence.exchanges if broken else ():
        for call in (call for message in exchange.link.added for call in message.calls):
            if earlier := broken.pop(call.id, None):
                text = f"The reply to request {earlier.number} broke off and was asked for again, "
                text += f"but the history has its call: {show(call)}."
                # Outside an audit, what looks like the retry may be another user's request.
                yield FRAGMENTS_KEPT.found(text, exchange, sure=evidence.generated)


def without_effects(findings: list[Finding]) -> list[Finding]:
    """A call that is mixed with a broken attempt's cannot be run or answered as it was sent."""
    if not any(f.check == FRAGMENTS_KEPT.id and f.severity == "error" for f in findings):
        return findings
    effects = dispatch.UNANSWERED.id, dispatch.NOT_RUN.id
    return [finding for finding in findings if finding.check not in effects]
