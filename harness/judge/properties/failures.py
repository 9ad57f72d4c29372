"""A failed, broken or empty reply is retried or reported, and a retry does no harm."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tooldrill.harness.judge import intent
from tooldrill.harness.judge.calls import FollowedCall, show
from tooldrill.harness.judge.checks import recover
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.judge.stops import Stop, stops
from tooldrill.mockserver import facts
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.transcript import Exchange

_SDK_ATTEMPTS = 4  # the most that a client library makes by itself
_NOT_BY_THE_SDK = "No SDK retries a 400, so catch this error's code and ask again."
_FALL_BACK = (
    "That is a fall-back, and harmless if the tools only read. Otherwise give the next model the "
    "history as it stood."
)


def are_retried_or_reported(evidence: Evidence) -> Iterator[Finding]:
    yield from evidence.findings_for({facts.Outwaited: recover.NO_TIMEOUT})
    prints_answers = evidence.control is not None and evidence.control.prints_answers
    for stop in stops(evidence) if evidence.source == "script" else ():
        last, fault = stop.last, stop.last.fault
        if not fault or stop.crashed or stop.unseen or (stop.calls and last.delivered):
            continue
        if fault.name == "stall" or (evidence.generated and stop.asked_again):
            continue  # its own time-out ended the wait, or it began again
        broke_off = fault.effect == "failure" and not last.error
        half_an_answer = stop.cut_off and last.reply and last.reply.text
        did_not_wait = any(early is last for _, early in _early_retries(evidence))
        if did_not_retry(stop) and not (is_reported_choice(stop) or did_not_wait):
            message = f"The app gave up on `{fault.name}`, though a retry would have worked."
            hint = _NOT_BY_THE_SDK if last.error and last.error.status == 400 else ""
            yield recover.NO_RETRY.found(message, last, hint=hint)
        if not stop.silent:
            continue
        if broke_off:
            message = f"The reply broke off (`{fault.name}`), and the app ended as if all was well."
            yield recover.BROKEN_REPLY.found(message, last, settle=intent.if_returned(stop.outcome))
        elif prints_answers and half_an_answer:
            if not _ends_in_dots(half_an_answer, stop.outcome.output or ""):
                message = (
                    "The token limit cut the answer off, and the app showed it as a whole one."
                )
                yield recover.CUT_OFF_ANSWER.found(message, last)
        elif prints_answers and fault.effect in ("failure", "no_answer"):
            message = (
                f"The model gave no answer (`{fault.name}`). The app did not tell its user, and "
                "exited with 0."
            )
            yield recover.SILENT_FAILURE.found(message, last)


def _ends_in_dots(answer: str, output: str) -> bool:
    """Whether the app printed the answer with an ellipsis, which shows that it is cut off."""
    after = output.partition(answer.strip())[2]
    return after.lstrip(" [(").startswith(("…", "..."))


def did_not_retry(stop: Stop) -> bool:
    """Whether the app stopped at an error that the next attempt would not have got."""
    last = stop.last
    return bool(last.error and last.fault and last.fault.retryable) and not stop.under_endless_model


def is_reported_choice(stop: Stop) -> bool:
    """In an audit, an app may leave the retry to its user, if it catches the error and says so."""
    told_caller = any(e.link.results for e in stop.evidence.after(stop.last))  # as a sub-agent does
    return stop.evidence.is_drill and (stop.told_user or told_caller) and not stop.outcome.exception


def legal_replies_are_read(evidence: Evidence) -> Iterator[Finding]:
    """An answer in an unusual but legal form ends the turn, as a plain one does."""
    answers = (e for e in evidence.exchanges if e.delivered and not e.calls and e.conversation)
    first = next((e for e in answers if e.fault and e.fault.effect == "harmless"), None)
    outcome = evidence.outcome
    if not (first and first.fault and first.reply and evidence.control and evidence.is_drill):
        return
    printed = samples.markers(first.reply.text) & samples.markers(outcome.output or "")
    if any(e.link.repeats is first for e in evidence.after(first)):
        did = "asked for it again"
    elif outcome.kind == "gave_up":
        did = f"gave up with {outcome.summary}"
    elif outcome.kind == "crashed" or not evidence.control.prints_answers:
        return
    elif not printed or "\ufffd" in (outcome.output or ""):
        did = "printed it damaged" if printed else "did not print it"
    else:
        return
    if not evidence.control.reported & {("terminate.asked_again", ""), ("terminate.crashed", "")}:
        message = f"The answer was whole and legal, but the app {did}. {first.fault.summary}"
        proof = Proof("contrast", f"The app took a plain answer. With this one, it {did}.")
        yield evidence.finding(recover.MISREAD, message, first, proof)


def retries_can_help(evidence: Evidence) -> Iterator[Finding]:
    for conversation in evidence.conversations if evidence.source == "script" else ():
        last = conversation.exchanges[-1]
        futile = Counter(
            e.fault.name
            for e in conversation.exchanges
            if e.fault and (not e.fault.retryable or e.fault.name in ("refusal", "content_filter"))
        )
        for name, attempts in futile.items():
            if attempts > _SDK_ATTEMPTS and not last.has(facts.Runaway):
                message = f"The app made {attempts} attempts against `{name}`."
                yield recover.POINTLESS.found(message, last)


def retries_wait(evidence: Evidence) -> Iterator[Finding]:
    """A request that a 429 has refused is not sent again before the time that it named."""
    for limited, early in _early_retries(evidence):
        assert limited.error and limited.arrived is not None and early.arrived is not None
        message = (
            f"The 429 for request {limited.number} told the app to wait {limited.error.wait:g} s, "
            f"and it asked again after {early.arrived - limited.arrived:.1f} s."
        )
        yield recover.IGNORED_RETRY_AFTER.found(message, early)


def _early_retries(evidence: Evidence) -> Iterator[tuple[Exchange, Exchange]]:
    """Yield each 429 that names a wait, with the retry that came too soon after it."""
    for limited in evidence.exchanges:
        if limited.error and limited.error.wait:
            retry = next(
                (e for e in evidence.after(limited) if _retries(e, limited, evidence)), None
            )
            if retry and retry.arrived is not None and limited.names_wait_beyond(retry.arrived):
                yield limited, retry


def _retries(later: Exchange, failed: Exchange, evidence: Evidence) -> bool:
    """Say whether it tries the same model again. Another model has a limit of its own."""
    if not (later.request and failed.request and later.request.model == failed.request.model):
        return False
    if later.link.repeats is failed or failed.conversation is None:
        return later.link.repeats is failed
    # An audit has one user, so there the same opening request is the app's new start.
    opening = failed.conversation.exchanges[0].link.fingerprint
    begins_again = evidence.generated and later.link.fingerprint == opening
    return later.conversation is failed.conversation or begins_again


def retries_keep_the_work(evidence: Evidence) -> Iterator[Finding]:
    """After a failure in mid-chain, the app does not begin again and repeat its calls."""
    failed = (e for e in evidence.exchanges if e.fault and e.may_be_retried and e.link.results)
    failure = next(failed, None) if evidence.source == "script" else None
    if failure is None or failure.conversation is None:
        return
    opening = failure.conversation.exchanges[0].link.fingerprint
    turn_ends = next((e.number for e in evidence.after(failure) if e.has(facts.NextTurn)), None)
    starts = [
        e
        for e in evidence.exchanges
        if e.link.fingerprint == opening and e.delivered and e.number < (turn_ends or e.number + 1)
    ]
    usual = evidence.control.openings if evidence.control else 1
    again = next((e for e in starts if e.number > failure.number and e.calls), None)
    if again is None or len(starts) <= usual:
        return
    later = (each for each in evidence.calls if each.asked.number >= again.number)
    if redone := next((each for each in later if _was_carried_out(each, evidence)), None):
        message = f"After request {failure.number} failed, the app began again and ran {redone}."
        same_model = (
            failure.request and again.request and failure.request.model == again.request.model
        )
        yield recover.RESTARTED.found(message, again, hint="" if same_model else _FALL_BACK)


def _was_carried_out(each: FollowedCall, evidence: Evidence) -> bool:
    watched = each.call.name in evidence.trusted
    return each.is_good and bool(each.runs if watched else each.result)


def has_fragment(kept: str, sent: str, asked: Exchange) -> bool:
    """Whether the app kept what a retry sent, after its beginning from the attempt that broke."""
    earlier, extra = asked.link.repeats, kept.removesuffix(sent)
    retried = earlier is not None and not earlier.delivered
    return retried and extra not in ("", kept) and sent.startswith(extra)


def retries_forget_the_broken_reply(evidence: Evidence) -> Iterator[Finding]:
    for asked, request in evidence.follow_ups:
        if asked.link.repeats is None or asked.reply is None:
            continue
        pairs = [(m.text, asked.reply.text) for m in request.link.added if m.role == "assistant"]
        pairs += [(r.echo.arguments, r.call.arguments) for r in request.link.results if r.echo]
        for kept, sent in pairs:
            if sent and has_fragment(kept, sent, asked):
                message = f"The model sent {sent!r}, and the history has {kept!r}."
                number = asked.link.repeats.number
                sentence = f"Its first part came from the broken reply to request {number}."
                proof = Proof("witness", sentence)
                yield evidence.finding(recover.FRAGMENTS_KEPT, message, request, proof)
    retried = (e.link.repeats for e in evidence.exchanges if e.delivered)
    broken = {c.id: e for e in retried if e and not e.delivered for c in e.calls if c.id}
    for request in evidence.exchanges if broken else ():
        for call in (call for message in request.link.added for call in message.calls):
            if earlier := broken.pop(call.id, None):
                message = (
                    f"The reply to request {earlier.number} broke off and was asked for again, "
                    f"but the history has its call: {show(call)}."
                )
                proof = Proof("witness", f"Only the broken reply had the id {call.id}.")
                # Outside an audit, what looks like the retry may be another user's request.
                sure = proof if evidence.generated else None
                yield evidence.finding(recover.FRAGMENTS_KEPT, message, request, sure)
