"""A malformed call is answered, retried or reported, and its tool does not run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import jiter

from tooldrill.harness.judge import heuristics, intent, output
from tooldrill.harness.judge.calls import FollowedCall
from tooldrill.harness.judge.checks import arguments
from tooldrill.harness.judge.evidence import Evidence, ToolRun
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.judge.stops import Stop, stops
from tooldrill.harness.judge.tool_values import breaks_schema, carries, changes, written
from tooldrill.harness.mcp.runs import McpRun
from tooldrill.mockserver.model import Tool
from tooldrill.mockserver.scenario.steps import describe
from tooldrill.mockserver.schema import samples, validation
from tooldrill.mockserver.support import values

from .tool_runs import is_second_run

_FLAWS = {
    "syntax": "arguments that are not a JSON object",
    "schema": "arguments that do not fit the tool",
    "unknown_tool": "a call to a tool that the app does not have",
}
_SAY_WHO_CHECKS = (
    "This only warns, since the tool may check its own arguments. In a scenario, `runs: 1` on the "
    "call says that it does, and `runs: 0` makes this an error."
)
STRICT = "The tool is strict, so the real API rules such a call out."


def describe_flaw(bad: FollowedCall) -> str:
    if bad.call.flaw == "syntax" and not bad.call.arguments:
        return f"an empty string as the arguments of {bad.call.name}"
    return f"{_FLAWS[bad.call.flaw or '']}, {bad}"


def is_ruled_out(each: FollowedCall) -> bool:
    """Whether the real API would never send this call."""
    return bool(each.call.flaw == "schema" and each.tool and each.tool.strict)


def are_not_dropped(evidence: Evidence) -> Iterator[Finding]:
    for stop in stops(evidence) if evidence.source == "script" else ():
        bad = stop.bad_call
        if bad is None or stop.crashed or stop.unseen or not _is_owed(stop, bad):
            continue
        if stop.silent or stop.outcome.kind == "unknown":
            message = (
                f"The model sent {describe_flaw(bad)}. The app ended as if all was "
                "well, with no result, retry or message."
            )
            check, proof = arguments.DROPPED_BAD_CALL, _proof_of_dropping(stop, bad)
            finding = evidence.finding(check, message, stop.last, proof)
            yield replace(
                finding, hint=f"{finding.hint} {intent.if_returned(stop.outcome)}".strip()
            )
        elif stop.told_user and not stop.cut_off:  # to ask again would meet the same token limit
            yield arguments.GAVE_UP.found(f"The app gave up on {bad}.{stop.ending}", stop.last)


def _is_owed(stop: Stop, bad: FollowedCall) -> bool:
    evidence = stop.evidence
    if stop.conversation.finished or stop.under_endless_model:
        return False
    if not evidence.generated:
        return True
    # It may allow only so many bad calls, or have retried in a new conversation.
    earlier = (each for each in evidence.calls if each.asked.number < stop.last.number)
    if any(each.call.flaw for each in earlier) or stop.asked_again:
        return False
    if evidence.control is None:
        return True
    tools = stop.last.request.tools if stop.last.request else {}
    names = [bad.call.name] if bad.call.name in tools else tools
    return any(evidence.habits(name).answered for name in names)


def _proof_of_dropping(stop: Stop, bad: FollowedCall) -> Proof | None:
    # We cannot see what a function returns, and it may well pass on why a reply ended.
    unseen = stop.outcome.kind == "unknown" or (stop.cut_off and stop.outcome.output is None)
    if unseen or is_ruled_out(bad) or stop.step is None:
        return None
    if stop.evidence.control:
        sentence = "With a well-formed call, the app went on. With this one, it stopped in silence."
        return Proof("contrast", sentence)
    return Proof("expectation", f"The scenario goes on with {describe(stop.step)}.")


def do_not_run(evidence: Evidence) -> Iterator[Finding]:
    spare = list(evidence.spare_runs)
    for bad in evidence.calls if spare else ():
        tool = bad.tool
        if bad.is_good or bad.must_run is not None or not tool or tool.name not in evidence.trusted:
            continue
        beside = [each for each in evidence.calls_of(bad.asked) if each.is_good and each.arguments]
        own = (run for run in spare if run.tool == tool.name and bad.spans(run))
        run = next((r for r in own if not any(is_second_run(each, r) for each in beside)), None)
        spare = [other for other in spare if other is not run]
        if run is None or bad.was_handed_to(run) or not _got_bad_input(bad, run):
            continue
        if any(carries(run, new) for new in _asked_for_anew(bad, run.after, evidence)):
            continue
        took_it = _took_bad_input(bad, run, evidence)
        if took_it is False:
            continue  # the tool checks its own arguments
        given = values.clip(", ".join(f"{key}={written(v)}" for key, v in run.arguments.items()))
        cause = "The model sent" if bad.call.flaw else "The stream broke off in"
        message = f"{cause} {bad}, and the app ran {run.tool}({given})."
        proof = Proof("witness", f"tooldrill watched {run.tool}, and saw it run and return.")
        yield evidence.finding(
            arguments.RAN_ON_BAD_INPUT,
            message,
            bad.asked,
            proof if took_it and not (run.error or is_ruled_out(bad)) else None,
            settle=STRICT if is_ruled_out(bad) else _SAY_WHO_CHECKS,
        )


def _asked_for_anew(bad: FollowedCall, until: int, evidence: Evidence) -> list[dict[str, Any]]:
    """List the valid arguments that the model gave after a bad call, up to this request.

    An app may have the model repair a call in a request of its own. Those values are the model's.
    """
    replies = (e.reply for e in evidence.after(bad.asked) if e.number <= until and e.delivered)
    answers = (values.read(reply.text) for reply in replies if reply and reply.text)
    return [a for a in answers if isinstance(a, dict) and not validation.problems(bad.schema, a)]


def _took_bad_input(bad: FollowedCall, run: ToolRun, evidence: Evidence) -> bool | None:
    """Say whether the tool went ahead, or turned its arguments down. None if nothing shows it."""
    if not evidence.generated:
        return True  # a scenario says `runs: 1` where the tool checks for itself
    if not breaks_schema(run, bad.arguments, bad.schema):
        return True  # it got values that look valid, so it cannot have noticed
    if run.stubbed or run.error:
        return None if run.stubbed else False
    good = [c for c in evidence.calls if c.is_good and c.call.name == run.tool]
    sent = " ".join(each.call.arguments for each in (bad, *good))
    usual = [r.result for each in good for r in each.runs if not r.error]
    words = _own_words(written(run.result), sent)
    usual_words = [_own_words(written(result), sent) for result in usual]
    if words in usual_words:
        return True
    new_words = " ".join(words.difference(*usual_words))
    return False if heuristics.sounds_like_failure(new_words) else None


def _own_words(result: str, arguments: str) -> set[str]:
    """Return a result's words, less plain values and the arguments that it quotes."""
    return output.words_in(result) - output.words_in(f"{arguments} None null undefined true false")


def _got_bad_input(bad: FollowedCall, run: ToolRun) -> bool:
    call, schema = bad.call, bad.schema
    if call.flaw == "schema":  # in MCP it is the server's job to check, and not the host's
        return not isinstance(run, McpRun) and breaks_schema(run, bad.arguments, schema)
    # Where a stream broke off, the app has only the start of the text.
    texts = {key: value.strip() for key, value in run.arguments.items() if type(value) is str}
    unparsed = [
        key
        for key, text in texts.items()
        if text in (call.arguments.strip(), bad.arguments)
        or (text and not bad.asked.delivered and call.arguments.startswith(text))
    ]
    if unparsed:
        # A tool whose parameter is none of the schema's takes the text, and parses it itself.
        return any(key in values.as_dict(schema.get("properties")) for key in unparsed)
    if call.flaw and call.meant is None:
        return True
    meant = values.read(call.meant or call.arguments)
    if isinstance(bad.arguments, list) and bad.arguments:
        return True  # it names no parameter, so any use of it is a guess
    return not carries(run, meant) or any(change.proven for change in changes(run, meant))


def repairs(text: str, tool: Tool) -> list[dict[str, Any]]:
    """List the valid arguments that an app may make of malformed ones: completed, or empty."""
    made: list[Any] = []
    with suppress(ValueError):
        made.append(jiter.from_json(values.encode(text), partial_mode="trailing-strings"))
    made += [{}] * ({} not in made)
    schema = tool.parameters or {}
    return [v for v in made if isinstance(v, dict) and not validation.problems(schema, v)]


def _alike(bad: FollowedCall, evidence: Evidence) -> tuple[list[FollowedCall], list[FollowedCall]]:
    """Split the good calls to the same tool into those with the same result, and the rest."""
    good = [c for c in evidence.calls if c.is_good and c.by_id and c.call.name == bad.call.name]
    same = [c for c in good if c.result and bad.result and c.result.text == bad.result.text]
    return same, [each for each in good if each not in same]


def _call_as_repaired(bad: FollowedCall, among: list[FollowedCall]) -> FollowedCall | None:
    tool = bad.tool
    repaired = repairs(bad.call.arguments, tool) if tool and bad.call.flaw == "syntax" else []
    meant = values.read(bad.call.meant or "")
    return next((c for c in among if c.arguments in repaired and c.arguments != meant), None)


def _unwatched(evidence: Evidence) -> Iterator[FollowedCall]:
    bad = (each for each in evidence.calls if each.call.flaw in ("syntax", "schema"))
    seen = {name for name in evidence.trusted if not evidence.habits(name).handed_the_call}
    for each in bad:
        if each.answered and each.call.name not in seen:
            if not _asked_for_anew(each, each.answered.number - 1, evidence):
                yield each


def do_not_run_unwatched(evidence: Evidence) -> Iterator[Finding]:
    for bad in _unwatched(evidence) if evidence.is_drill else ():
        same, different = _alike(bad, evidence)
        if different and bad.result and (repaired := _call_as_repaired(bad, same)):
            message = f"The model sent {bad}, and the app ran the tool as {repaired}."
            sentence = (
                f"Both calls got the result {values.clip(bad.result.text, 60)!r}, "
                "and a call with other arguments got another."
            )
            proof = Proof("witness", sentence)
            yield evidence.finding(arguments.RAN_ON_BAD_INPUT, message, bad.asked, proof)
        elif bad.result and (like := _success_like(bad, different)):
            message = (
                f"The model sent {bad}. Its result, {values.clip(bad.result.text)!r}, reads like "
                f"that of the valid call {like}, so the tool seems to have run."
            )
            yield arguments.RAN_ON_BAD_INPUT.found(message, bad.asked)


def _success_like(bad: FollowedCall, good: list[FollowedCall]) -> FollowedCall | None:
    """Find a good call whose result reads the same, though the bad call lacks a required value."""
    required = values.as_list(bad.schema.get("required"))
    if not isinstance(bad.arguments, dict) or set(required) <= bad.arguments.keys():
        return None
    for each in good if bad.result and not is_ruled_out(bad) else ():
        assert each.result and bad.result
        text, sent = bad.result.text, f"{each.call.arguments} {bad.call.arguments}"
        quotes_its_call = each.markers & samples.markers(each.result.text)
        reads_alike = _own_words(each.result.text, sent) == _own_words(text, sent)
        if quotes_its_call and reads_alike and not heuristics.sounds_like_failure(text):
            return each
    return None


def undecided(evidence: Evidence) -> set[str]:
    """Return the tools for which nothing shows whether they ran on malformed arguments."""
    found = set()
    for bad in _unwatched(evidence):
        same, different = _alike(bad, evidence)
        always_the_same = len({each.result.text for each in different if each.result}) == 1
        rejected = not same and (
            _call_as_repaired(bad, different) or (different[1:] and always_the_same)
        )
        if not (rejected or (different and _call_as_repaired(bad, same))):
            found.add(bad.call.name)
    return found
