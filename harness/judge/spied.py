"""What the watched tools really did, held against the calls and the results on the wire."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tooldrill.mockserver import facts
from tooldrill.mockserver.scenario import UNSET
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values

from .checks import dispatch
from .checks.arguments import RAN_ON_BAD_INPUT
from .checks.chain import is_altered
from .evidence import Evidence, ToolRun
from .findings import Finding
from .quoting import show, written
from .spied_calls import Case, Spare, cases_of
from .spied_values import breaks_schema, carries, changes, leaves

_BEGINNING = 12  # characters that show a line to be there, though it was cut
_SAY_RUNS = (
    "If the app meant not to run it (declined, queued or cached), say `runs: 0` on the call in a "
    "scenario. `runs: 1` makes this an error."
)
_SAY_RETURNS = "If the app means to do so, give the call in a scenario the `returns` that is right."
_SAY_WHO_CHECKS = (
    "If the tool checks its own arguments, say `runs: 1` on the call in a scenario. `runs: 0` "
    "makes this an error."
)
_READ_EMPTY = "Read empty arguments as {}: some servers send that for a tool that needs nothing."
_STRICT = "Strict mode rules such a call out. `runs: 0` on the call makes this an error."


def judge(evidence: Evidence) -> Iterator[Finding]:
    places = (exchange.place for exchange in evidence.exchanges if exchange.place)
    if not (evidence.watched or any(s.runs is not None for p in places for s in p.sent)):
        return
    cases, spare = cases_of(evidence)
    sound = [case for case in cases if case.sound]
    for case in cases:
        if case.call.name not in evidence.watched:
            if case.must_run is not None:
                message = f"A call to {case.call.name} has `runs`, but that tool is not watched."
                yield dispatch.RUNS_UNWATCHED.found(message, case.asked)
        elif case.must_run is not None and len(case.runs) != case.must_run:
            yield from _miscounted(case, sound, evidence)
        elif not case.sound:
            yield from _bad_call(case, spare[case.call.name], sound)
        elif case.runs:
            yield from _arguments(case, case.runs[0])
            yield from _result(case, case.runs[-1], sound)
        # A replay has matched the result with the recorded one, which says as much as `returns`.
        elif case.result is not None and evidence.source != "replay":
            yield from _not_run(case, sound, spare)
    for run in (run for runs in spare.values() for run in runs):
        if again := next((case for case in sound if _ran_again(case, run)), None):
            yield dispatch.RAN_TWICE.found(f"{show(again.call)} ran twice.", again.asked)


def _as_scripted(case: Case) -> bool:
    """Whether the result is the one that the step's `returns` asks for."""
    if case.result is None or case.returns is UNSET:
        return False
    return dispatch.gives(case.returns, case.result)


def _ran_again(case: Case, run: ToolRun) -> bool:
    if not case.runs or not case.precedes(run):
        return False
    first = case.runs[0]
    if first.tool != run.tool or first.error is not None or not first.finished:
        return False
    return list(leaves(first.arguments)) == list(leaves(run.arguments))


def _miscounted(case: Case, sound: list[Case], evidence: Evidence) -> Iterator[Finding]:
    assert case.must_run is not None
    count = len(case.runs)
    ran = {0: "never ran", 1: "ran once"}.get(count, f"ran {count} times")
    message = f"{show(case.call)} {ran}, but the scenario says `runs: {case.must_run}`."
    if count > case.must_run:
        check = dispatch.RAN_TWICE if case.must_run else dispatch.RAN_ANYWAY
        yield check.found(message, case.asked)
    elif not count and (stale := _stale(case, sound)):
        yield dispatch.STALE_RESULT.found(stale, case.sequel)
    elif case.result is not None or not _was_abandoned(case, evidence):
        yield dispatch.NOT_RUN.found(message, case.sequel or case.asked)


def _was_abandoned(case: Case, evidence: Evidence) -> bool:
    """Whether a call has no result for a reason that is judged elsewhere."""
    broke_down = evidence.outcome.kind in ("crashed", "hung", "stopped")
    return broke_down or case.asked.spoiled or case.sequel is not None


def _arguments(case: Case, run: ToolRun) -> Iterator[Finding]:
    for change in changes(run, case.arguments)[:1]:
        # A scenario's value of the wrong type may well be coerced.
        if case.asked.has(facts.Misfit) or (_as_scripted(case) and not change.proven):
            return
        message = f"{run.tool} got {change.what} for `{change.path}`."
        message += f"\n- {values.clip(repr(change.sent), 200)}"
        message += f"\n+ {values.clip(written(change.got), 200)}"
        yield dispatch.WRONG_ARGUMENTS.found(
            message, case.asked, sure=change.proven, settle=_SAY_RETURNS
        )


def _shown(result: Any, sent: str, length: int | None = None) -> list[bool]:
    """Whether each line of the result, or so much of it, is in what was sent, escaped or not."""
    text = "\n".join([sent.casefold(), *leaves(values.read(sent))])
    plain = leaves(result, objects=False)  # an app may write its own objects in any way
    return [line[:length] in text for leaf in plain for line in leaf.splitlines() if line]


def _is_only(theirs: Any, ours: Any, sent: str) -> bool:
    return written(theirs) != written(ours) and values.says(theirs, sent)


def _result(case: Case, run: ToolRun, sound: list[Case]) -> Iterator[Finding]:
    if case.result is None or not run.finished or run.error or _as_scripted(case):
        return
    sent, result = case.result.text, run.result
    returned = values.clip(written(result))
    message = f"{run.tool} returned {returned}, but the model got {values.clip(sent)!r}."
    if not sent.strip().strip('"') and result is not None and written(result, str).strip():
        yield dispatch.RESULT_NOT_SENT.found(message, case.sequel)
        return
    if not isinstance(result, dict | list | str | int | float) or values.says(result, sent):
        return
    if all(_shown(result, sent)):
        return
    for other in sound:
        theirs = other.runs[-1].result if other.runs and other is not case else None
        if isinstance(theirs, dict | list | str) and theirs and _is_only(theirs, result, sent):
            text = f"{show(case.call)} was answered with the result of {show(other.call)}."
            if (
                case.result.via != "prose"
            ):  # there we paired the lines with the calls by their order
                yield dispatch.SWAPPED_RESULT.found(text, case.sequel)
            return
    # Apps may shorten or reword a result, so only its total absence is worth a word.
    if not any(_shown(result, sent, _BEGINNING)):
        begun = isinstance(result, dict) and str(next(iter(result), "")) in sent
        sure = run.stubbed and bool(samples.markers(result)) and not begun
        yield dispatch.RESULT_NOT_SENT.found(message, case.sequel, sure=sure, settle=_SAY_RETURNS)


def _not_run(case: Case, sound: list[Case], spare: Spare) -> Iterator[Finding]:
    assert case.result is not None
    call, fault = case.call, case.asked.fault
    garbled = case.asked.request and case.asked.request.stream and is_altered(case.result)
    if _as_scripted(case) or garbled:  # that has a finding of its own
        return
    message = f"{show(call)} was answered with {values.clip(case.result.text)!r}, but "
    stale = _stale(case, sound)
    if case.returns is not UNSET:
        if case.must_run is None:  # with `runs: 0`, only the result is wrong
            wanted = values.clip(values.dumps(case.returns), 200)
            message = f"{stale or f'{message}{call.name} never ran.'} `returns` expects {wanted}."
            yield (dispatch.STALE_RESULT if stale else dispatch.NOT_RUN).found(message, case.sequel)
        return
    if case.must_run == 0 or case.asked.has(facts.Misfit) or (fault and fault.effect == "odd_call"):
        return
    if case.asked.reply and case.asked.reply.finish == "length":
        return  # to run none of the calls of a reply that was cut off is fine
    others = (run for runs in spare.values() for run in runs if case.spans(run))
    if stand_in := next((run for run in others if carries(run, case.arguments)), None):
        yield dispatch.NOT_RUN.found(f"{message}{stand_in.tool} ran in its place.", case.sequel)
    elif stale:
        # Only the user knows whether the other tool can change what this one returns.
        yield dispatch.STALE_RESULT.found(stale, case.sequel, sure=False, settle=_SAY_RUNS)
    else:
        # The app ran the same call when it was spelt in the usual way, so it did not decline it.
        later = (other for other in sound if other.asked.number > case.asked.number)
        sure = not call.arguments and any(
            other.runs and other.call.arguments and other.repeats(case) for other in later
        )
        message += f"{call.name} never ran."
        finding = dispatch.NOT_RUN.found(message, case.sequel, sure=sure, settle=_SAY_RUNS)
        yield replace(finding, hint=_READ_EMPTY) if sure else finding


def _stale(case: Case, sound: list[Case]) -> str | None:
    """Describes an old result that came back, though another tool has been used since."""
    write = None
    for earlier in reversed(sound[: sound.index(case)] if case in sound else []):
        if earlier.asked.conversation is not case.asked.conversation or not earlier.result:
            continue
        if earlier.call.name != case.call.name:
            write = write or (earlier if earlier.asked is not case.asked else None)
        elif earlier.runs and earlier.repeats(case):
            if write is None or case.result is None or case.result.text != earlier.result.text:
                return None
            return (
                f"{show(case.call)} did not run again after {show(write.call)}: it was answered "
                f"with its old result, {values.clip(earlier.result.text)!r}."
            )
    return None


def _bad_call(case: Case, runs: list[ToolRun], sound: list[Case]) -> Iterator[Finding]:
    call, request = case.call, case.asked.request
    beside = [other for other in sound if other.asked is case.asked and other.arguments]
    own = [case.spans(run) and not any(_ran_again(other, run) for other in beside) for run in runs]
    at = own.index(True) if True in own else None
    tool = request.tools.get(call.name) if request else None
    if at is None or tool is None:
        return
    run = runs.pop(at)
    if not _got_bad_input(case, run, tool.parameters or {}):
        return
    possible = not (call.flaw == "schema" and tool.strict)
    given = values.clip(", ".join(f"{key}={written(v)}" for key, v in run.arguments.items()))
    cause = "The stream broke off in" if not call.flaw else "The model sent"
    message = f"{cause} {show(call)}, and the app ran {run.tool}({given})."
    sure = possible and run.error is None
    settle = _SAY_WHO_CHECKS if possible else _STRICT
    yield RAN_ON_BAD_INPUT.found(message, case.asked, sure=sure, settle=settle)


def _got_bad_input(case: Case, run: ToolRun, schema: dict[str, Any]) -> bool:
    call = case.call
    if call.flaw == "schema":
        return breaks_schema(run, case.arguments, schema)
    # Where a stream broke off, the app has only the start of the text.
    texts = {key: value.strip() for key, value in run.arguments.items() if type(value) is str}
    unparsed = [
        key
        for key, text in texts.items()
        if text in (call.arguments.strip(), case.arguments)
        or (text and not case.asked.delivered and call.arguments.startswith(text))
    ]
    if unparsed:
        # A tool whose parameter is none of the schema's takes the text, and parses it itself.
        return any(key in values.as_dict(schema.get("properties")) for key in unparsed)
    if call.flaw and call.meant is None:
        return True
    meant = values.read(call.meant or call.arguments)
    if isinstance(case.arguments, list) and case.arguments:
        return True  # it names no parameter, so any use of it is a guess
    return not carries(run, meant) or any(change.proven for change in changes(run, meant))
