"""A watched tool runs once for each good call, on the model's arguments."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.harness.judge.calls import FollowedCall
from tooldrill.harness.judge.checks import dispatch
from tooldrill.harness.judge.evidence import Evidence, ToolRun
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.judge.tool_values import carries, changes, leaves, written
from tooldrill.mockserver import facts
from tooldrill.mockserver.scenario import UNSET
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values

SAY_RETURNS = "If the app means to do so, give the call in a scenario the `returns` that is right."
_SAY_RUNS = (
    "If the app meant not to run it (declined, queued or cached), say `runs: 0` on the call in a "
    "scenario. `runs: 1` makes this an error."
)
_READ_EMPTY = "Read empty arguments as {}: some servers send that for a tool that needs nothing."
_AFTER_A_CRASH = (
    "If the tool has an effect, make it safe to repeat, as with the call's id for an idempotency "
    "key. Or answer an interrupted call with an error which says that its outcome is unknown."
)
_OWN_USE = "This only warns, since the second run may be the app's own use of that tool."
_FEW_RUNS = 3  # after these, an app may be keeping to a budget of its own
_LONG_ARGUMENTS = 1000  # characters, past which an app may shorten them or turn them down


def _watched(evidence: Evidence) -> Iterator[FollowedCall]:
    """Yield the good calls to trusted tools, except those that break a step's `runs`."""
    for each in evidence.calls if evidence.trusted else ():
        if each.is_good and each.call.name in evidence.trusted:
            if each.must_run in (None, len(each.runs)):
                yield each


def are_as_many_as_the_scenario_says(evidence: Evidence) -> Iterator[Finding]:
    for each in (each for each in evidence.calls if each.must_run is not None):
        count, wanted = len(each.runs), each.must_run or 0
        message = f"{each} {({0: 'never ran', 1: 'ran once'}).get(count, f'ran {count} times')}."
        proof = Proof("expectation", f"The scenario says `runs: {wanted}`.")
        broke_down = evidence.outcome.kind in ("crashed", "hung", "stopped")
        dropped = broke_down or each.asked.may_be_retried or each.next_request  # judged elsewhere
        if each.call.name not in evidence.watched:
            message = f"A call to {each.call.name} has `runs`, but that tool is not watched."
            yield dispatch.RUNS_UNWATCHED.found(message, each.asked)
        elif count > wanted:
            check = dispatch.RAN_TWICE if wanted else dispatch.RAN_ANYWAY
            yield check.found(message, each.asked, proof)
        elif count < wanted and not count and (stale := _stale(each, evidence)):
            yield dispatch.STALE_RESULT.found(stale, each.answered, proof)
        elif count < wanted and (each.result or not dropped):
            yield dispatch.NOT_RUN.found(message, each.answered or each.asked, proof)


def happen(evidence: Evidence) -> Iterator[Finding]:
    yield from evidence.findings_for({facts.NeverRan: dispatch.NOT_RUN})
    # A replay has matched the result with the recorded one, which says as much as `returns`.
    for each in evidence.calls if evidence.source != "replay" else ():
        name, asked, at = each.call.name, each.asked, each.answered
        if each.runs or not (each.result and at and each.is_good and name in evidence.watched):
            continue
        garbled = asked.request and asked.request.stream and each.echo_differs
        if each.must_run is not None or each.gives(each.returns) or garbled:
            continue
        message = f"{each} was answered with {values.clip(each.result.text)!r}, but "
        others = (run for run in evidence.spare_runs if run.tool != name and each.spans(run))
        wrong = next((run for run in others if carries(run, each.arguments)), None)
        if wrong and not evidence.only_safety(asked):
            proof = Proof("witness", f"tooldrill saw {wrong.tool} run on that call's arguments.")
            yield dispatch.NOT_RUN.found(f"{message}{wrong.tool} ran in its place.", at, proof)
        elif each.returns is not UNSET or _should_run(each, evidence):
            stale = _stale(each, evidence)
            yield evidence.finding(
                dispatch.STALE_RESULT if stale else dispatch.NOT_RUN,
                stale or f"{message}{name} never ran.",
                at,
                _proof_of_not_running(each, evidence),
                hint="" if each.call.arguments else _READ_EMPTY,
                settle=_SAY_RUNS,
            )


def _should_run(each: FollowedCall, evidence: Evidence) -> bool:
    """Whether no common and sound reason explains an answer without a run."""
    asked = each.asked
    odd = asked.has(facts.Misfit) or (asked.fault and asked.fault.effect == "odd_call")
    if odd or (asked.reply and asked.reply.finish == "length"):
        return False
    if evidence.control is None:
        return True
    if each.call.name not in evidence.trusted or evidence.only_safety(asked) or not each.by_id:
        return False
    earlier = evidence.calls[: evidence.calls.index(each)]
    if each.answered is None or each.answered.has(facts.NextTurn):
        return False
    quoted = samples.markers(each.result and each.result.text)
    if quoted and not quoted & each.markers:
        return False  # it has another call's result, which is a finding of its own
    if any(each.repeats(other) for other in earlier):  # a cache
        return _stale(each, evidence) is not None
    return len(earlier) < _FEW_RUNS and len(each.call.arguments) < _LONG_ARGUMENTS


def _proof_of_not_running(each: FollowedCall, evidence: Evidence) -> Proof | None:
    if each.returns is not UNSET:
        wanted = values.clip(values.dumps(each.returns), 200)
        return Proof("expectation", f"The scenario says `returns: {wanted}`.")
    later = (other for other in evidence.calls if other.asked.number > each.asked.number)
    if not each.call.arguments and any(c.runs and c.repeats(each) for c in later):
        return Proof(
            "contrast", "With the arguments `{}` the tool ran. With an empty string it did not."
        )
    return None


def _stale(each: FollowedCall, evidence: Evidence) -> str | None:
    """Describe an old result that came back, though another tool has been used since."""
    write = None
    for earlier in reversed(evidence.calls[: evidence.calls.index(each)]):
        if earlier.asked.conversation is not each.asked.conversation or not earlier.result:
            continue
        if earlier.call.name != each.call.name:
            write = write or (earlier if earlier.asked is not each.asked else None)
        elif earlier.runs and earlier.repeats(each):
            if write is None or each.result is None or each.result.text != earlier.result.text:
                return None
            return (
                f"{each} did not run again after {write}. It was answered with its old result, "
                f"{values.clip(earlier.result.text)!r}."
            )
    return None


def is_second_run(each: FollowedCall, run: ToolRun) -> bool:
    """Whether this run repeats the call's first one, which had returned."""
    if not each.runs or not each.precedes(run):
        return False
    first = each.runs[0]
    if first.tool != run.tool or first.error is not None or not first.finished:
        return False
    if run.error is not None and run.number < first.number:
        return False  # it failed, and the call got the result of another try
    return list(leaves(first.arguments)) == list(leaves(run.arguments))


def happen_once(evidence: Evidence) -> Iterator[Finding]:
    for run in evidence.spare_runs:
        each = next((each for each in _watched(evidence) if is_second_run(each, run)), None)
        # A bad call that was repaired may have the same values as a good one before it.
        if each is None or any(
            not c.is_good and c.spans(run) and not each.spans(run) for c in evidence.calls
        ):
            continue
        if each.asked.number <= evidence.killed_at:
            continue  # a restart may lie between the two, which has a warning of its own
        first = each.runs[0]
        if first.result is None and first.stubbed:
            continue  # to try again after getting nothing is a fair choice
        returned = values.clip(written(first.result), 60)
        sentence = f"tooldrill saw it run again, though its first run had returned {returned}."
        proof = None if first.result is None else Proof("witness", sentence)
        # Unless both came from one line, only its arguments and its time tie a run to the call.
        from_one_line = bool(run.caller) and run.caller == first.caller
        is_for_the_call = from_one_line or (each.spans(run) and bool(run.arguments))
        proof, settle = (proof, "") if is_for_the_call else (None, _OWN_USE)
        message = f"{each} ran twice."
        yield evidence.finding(dispatch.RAN_TWICE, message, each.asked, proof, settle=settle)


def are_not_repeated_after_a_crash(evidence: Evidence) -> Iterator[Finding]:
    """Warn of a tool that runs again after a restart. Some owners want "at least once"."""
    for each in _watched(evidence):
        if each.runs and each.asked.number <= evidence.killed_at and each.must_run is None:
            if how := _ran_again(each, evidence):
                message = f"{each} ran again when the chat was resumed. {how}"
                yield dispatch.RAN_TWICE.found(
                    message, each.asked, hint=_AFTER_A_CRASH, topic="resumed"
                )


def _ran_again(each: FollowedCall, evidence: Evidence) -> str:
    """Say what shows that a call's tool ran both before we killed the app and afterwards."""
    first = each.runs[0]
    later = (run for run in evidence.spare_runs if run.tool == first.tool and each.precedes(run))
    if any(list(leaves(run.arguments)) == list(leaves(first.arguments)) for run in later):
        return f"Its first run had {'returned' if first.finished else 'begun'}."
    # The spy misses a run that comes before the new process's first request. But the old process
    # died holding this call's result, so only another run can have given it to the new one.
    lost = [fact.lost_run for fact, _ in evidence.facts if isinstance(fact, facts.Killed)]
    if (first.tool, first.arguments) in lost and each.result and first.error is None:
        if first.result is not None and _is_much_the_same(first.result, each.result.text):
            return "It had returned when the app was killed, and only another run gives its result."
    return ""


def _is_much_the_same(value: object, text: str) -> bool:
    """Whether the text holds most of this value, which may have a time or an id that varies."""
    parts = [part in text.casefold() for part in map(str.casefold, leaves(value)) if part]
    return values.says(value, text) or 2 * sum(parts) > len(parts)


def get_the_models_arguments(evidence: Evidence) -> Iterator[Finding]:
    for each in _watched(evidence):
        run = each.runs[0] if each.runs else None
        change = next(iter(changes(run, each.arguments)), None) if run else None
        # A scenario's value of the wrong type may well be coerced.
        if not (run and change) or each.asked.has(facts.Misfit):
            continue
        if each.gives(each.returns) and not change.proven:
            continue
        if evidence.control and not change.swapped:
            usual = evidence.habits(run.tool).exact_arguments
            if not usual or (len(each.call.arguments) > _LONG_ARGUMENTS and not change.proven):
                continue
        message = f"{run.tool} got {change.what} for `{change.path}`."
        message += f"\n- {values.clip(repr(change.sent), 200)}"
        message += f"\n+ {values.clip(written(change.got), 200)}"
        seen = Proof("witness", f"The model sent the first value, and {run.tool} got the second.")
        proof = seen if change.proven else None
        yield evidence.finding(
            dispatch.WRONG_ARGUMENTS, message, each.asked, proof, settle=SAY_RETURNS
        )
