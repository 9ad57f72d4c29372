"""What the watched tools really did, held against the calls and the results on the wire."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tooldrill.mockserver import facts
from tooldrill.mockserver.model import Call
from tooldrill.mockserver.schema import samples, validation
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange

from . import heuristics
from .checks.arguments import RAN_ON_BAD_INPUT
from .checks.dispatch import NOT_RUN, RAN_TWICE, RESULT_NOT_SENT, SWAPPED_RESULT, WRONG_ARGUMENTS
from .evidence import Evidence, ToolRun
from .findings import Finding
from .quoting import show, written


@dataclass(slots=True)
class _Case:
    """One call, from the reply that made it to the request that followed."""

    call: Call
    asked: Exchange
    sequel: Exchange | None
    sent: str | None  # its result on the wire
    run: ToolRun | None = None

    def spans(self, run: ToolRun) -> bool:
        return self.asked.number <= run.after and (
            self.sequel is None or run.after < self.sequel.number
        )

    @property
    def arguments(self) -> Any:
        return values.read(self.call.arguments or "{}")


def judge(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.watched:
        return
    cases = _cases(evidence)
    spare: dict[str, list[ToolRun]] = defaultdict(list)
    for run in (run for run in evidence.tool_runs if run.inside is None):
        spare[run.tool].append(run)
    good = [c for c in cases if not c.call.flaw and c.asked.delivered]
    # In concurrent conversations, the call that was answered soonest has first claim on a run.
    urgent = sorted(good, key=lambda case: case.sequel.number if case.sequel else math.inf)
    for timely, exact in ((True, True), (False, True), (True, False)):
        for case in (c for c in urgent if c.run is None and (timely or c.sent is not None)):
            runs = spare[case.call.name]
            for index, run in enumerate(runs):
                if (not timely or case.spans(run)) and (not exact or _carries(run, case.arguments)):
                    case.run = runs.pop(index)
                    break
    for case in cases:
        if case.call.flaw or not case.asked.delivered:
            yield from _bad_call(case, spare[case.call.name])
        elif case.run is not None:
            yield from _arguments(case, case.run)
            yield from _result(case, case.run, good)
        elif case.sent is not None and case.call.name in evidence.watched:
            yield from _not_run(case, good, spare)
    for run in (run for runs in spare.values() for run in runs):
        for case in good:
            first = case.run
            if first and first.tool == run.tool and first.error is None and first.finished:
                if run.after >= case.asked.number and _same_run(first, run):
                    yield RAN_TWICE.found(f"{show(case.call)} ran twice.", case.asked)
                    break


def _cases(evidence: Evidence) -> list[_Case]:
    cases = []
    for conversation in evidence.conversations:
        exchanges = conversation.exchanges
        for asked, sequel in zip(exchanges, [*exchanges[1:], None], strict=True):
            results = sequel.link.results if sequel and not sequel.refused else []
            sent = {id(result.call): result.text for result in results}
            cases += [_Case(call, asked, sequel, sent.get(id(call))) for call in asked.calls]
    return cases


def _leaves(value: Any, depth: int = 0, *, objects: bool = True) -> Iterator[str]:
    """The values inside, as text, so that coercion and wrapping make no difference."""
    if depth > 20 or value is None:
        return
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _leaves(item, depth + 1, objects=objects)
    elif isinstance(value, float) and value.is_integer():
        yield str(int(value))
    elif type(value) is int:
        yield str(Decimal(value))  # `str` alone refuses a huge one
    elif objects or isinstance(value, values.SCALAR):
        yield written(value, str).strip().casefold()


def _carries(run: ToolRun, arguments: Any) -> bool:
    got = set(_leaves(run.arguments))
    return all(
        leaf in got or any(leaf in g for g in got if len(leaf) > 3) for leaf in _leaves(arguments)
    )


def _same_run(one: ToolRun, other: ToolRun) -> bool:
    return list(_leaves(one.arguments)) == list(_leaves(other.arguments))


def _arguments(case: _Case, run: ToolRun) -> Iterator[Finding]:
    sent = case.arguments
    for key, value in sent.items() if isinstance(sent, dict) else ():
        got = run.arguments.get(key, value)
        if type(got) not in (str, int, float, bool) or type(value) not in (str, int, float, bool):
            continue
        (wanted,), (given,) = _leaves(value), _leaves(got)
        if wanted != given and not (isinstance(value, str) and wanted in given):
            message = (
                f"{run.tool} got a different value for `{key}`.\n- {value!r}\n+ {written(got)}"
            )
            yield WRONG_ARGUMENTS.found(message, case.asked)
            return


def _shown(result: Any, sent: str) -> list[bool]:
    """Whether each line of the result is in what was sent, escaped or not."""
    text = "\n".join([sent.casefold(), *_leaves(values.read(sent))])
    plain = _leaves(result, objects=False)  # an app may write its own objects in any way
    return [line in text for leaf in plain for line in leaf.splitlines() if line]


def _is_only(theirs: Any, ours: Any, sent: str) -> bool:
    return written(theirs) != written(ours) and values.says(theirs, sent)


def _result(case: _Case, run: ToolRun, cases: list[_Case]) -> Iterator[Finding]:
    sent, result = case.sent, run.result
    if sent is None or not run.finished or run.error:
        return
    returned = values.clip(written(result))
    message = f"{run.tool} returned {returned}, but the model got {values.clip(sent)!r}."
    if not sent.strip().strip('"') and result is not None and written(result, str).strip():
        yield RESULT_NOT_SENT.found(message, case.sequel)
        return
    if not isinstance(result, dict | list | str | int | float) or values.says(result, sent):
        return
    if all(shown := _shown(result, sent)):
        return
    for other in cases:
        theirs = other.run.result if other.run and other is not case else None
        if isinstance(theirs, dict | list | str) and theirs and _is_only(theirs, result, sent):
            text = f"{show(case.call)} was answered with the result of {show(other.call)}."
            yield SWAPPED_RESULT.found(text, case.sequel)
            return
    # Apps may shorten or reword a result, so only its total absence is worth a word.
    if not any(shown):
        begun = isinstance(result, dict) and str(next(iter(result), "")) in sent
        sure = run.stubbed and bool(samples.markers(result)) and not begun
        yield RESULT_NOT_SENT.found(message, case.sequel, sure=sure)


def _not_run(case: _Case, cases: list[_Case], spare: dict[str, list[ToolRun]]) -> Iterator[Finding]:
    call, fault = case.call, case.asked.fault
    if case.asked.has(facts.Misfit) or (fault and fault.effect == "odd_call"):
        return
    if any(c.run and c.call.name == call.name and c.arguments == case.arguments for c in cases):
        return  # answered from a cache
    message = f"{show(call)} was answered with {values.clip(case.sent or '')!r}, but "
    stand_in = next((r for runs in spare.values() for r in runs if case.spans(r)), None)
    if stand_in and _carries(stand_in, case.arguments):
        yield NOT_RUN.found(f"{message}{stand_in.tool} ran in its place.", case.sequel)
    else:
        # An app may decline a call, for its user or by its own rules, and say so.
        works = any(other.run and other.call.name == call.name for other in cases)
        declined = works or heuristics.sounds_declined(case.sent or "")
        sure = not declined or bool(fault and fault.group == "syntax")
        yield NOT_RUN.found(f"{message}{call.name} never ran.", case.sequel, sure=sure)


def _bad_call(case: _Case, runs: list[ToolRun]) -> Iterator[Finding]:
    call, request = case.call, case.asked.request
    run = next((run for run in runs if case.spans(run)), None)
    tool = request.tools.get(call.name) if request else None
    if run is None or tool is None:
        return
    runs.remove(run)
    if call.flaw == "schema":
        if not _breaks_schema(run, tool.parameters or {}):
            return
    elif (call.meant or not call.flaw) and _carries(run, values.read(call.meant or call.arguments)):
        return  # it got what the model meant
    objected = run.error is not None or heuristics.sounds_declined(written(run.result, str))
    possible = not (call.flaw == "schema" and tool.strict)
    given = values.clip(", ".join(f"{key}={written(v)}" for key, v in run.arguments.items()))
    cause = "The stream broke off in" if not call.flaw else "The model sent"
    message = f"{cause} {show(call)}, and the app ran {run.tool}({given})."
    yield RAN_ON_BAD_INPUT.found(message, case.asked, sure=possible and not objected)


def _breaks_schema(run: ToolRun, schema: dict[str, Any]) -> bool:
    """Whether the function got values that its schema forbids. Coerced ones are fine."""
    declared = schema.get("properties")
    if not isinstance(declared, dict):
        return False
    given = run.arguments
    if not given.keys() & declared.keys():
        bundles = [value for value in given.values() if isinstance(value, dict)]
        if given and not bundles:
            return False  # its parameters have other names, so we cannot tell
        given = bundles[0] if bundles else {}
    required = schema.get("required") or []
    plain = {
        key: value
        for key, value in given.items()
        if key in declared and (value is not None or key in required)
    }
    try:
        return bool(validation.problems(schema, values.read(values.dumps(plain))))
    except (TypeError, ValueError):
        return False  # the app made objects of them, so it has validated them
