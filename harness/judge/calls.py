"""Follow each call to its echo, its result and its tool's runs, wherever they turn up."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver.conversations import pairing
from tooldrill.mockserver.model import Call, Tool
from tooldrill.mockserver.scenario import UNSET, results
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange, Result

from .tool_values import carries, is_handed_the_call, is_json, leaves, markers_in


@dataclass(eq=False)
class FollowedCall:
    """One call that the model made, and what became of it."""

    call: Call
    asked: Exchange  # the exchange whose reply had the call
    answered: Exchange | None = None  # the exchange whose request has its result
    result: Result | None = None
    next_request: int | None = None  # the first that went on from the reply, or asked again
    must_run: int | None = None  # the step's `runs`
    returns: Any = UNSET  # the step's `returns`
    runs: list[ToolRun] = field(default_factory=list)  # none if the tool is not watched

    def __str__(self) -> str:
        return show(self.call)

    @cached_property
    def arguments(self) -> Any:
        return values.read(self.call.arguments or "{}")

    @cached_property
    def markers(self) -> set[str]:
        return samples.markers(self.call.arguments)

    @property
    def is_good(self) -> bool:
        """Whether the app got the call whole and valid."""
        return not self.call.flaw and self.asked.delivered

    @property
    def tool(self) -> Tool | None:
        return self.asked.request.tools.get(self.call.name) if self.asked.request else None

    @property
    def schema(self) -> dict[str, Any]:
        return self.tool and self.tool.parameters or {}

    def was_handed_to(self, run: ToolRun) -> bool:
        """Whether the run got this call whole, and had yet to read its arguments."""
        return is_handed_the_call(run, values.as_dict(self.schema.get("properties")).keys())

    @property
    def by_id(self) -> bool:
        """Whether its result came in a message of its own, and not in a prompt."""
        return self.result is not None and self.result.via in ("message", "unpaired")

    @property
    def echo_differs(self) -> bool:
        """Whether the history has the call with another name or other values than were sent."""
        call, echo = self.call, self.result.echo if self.result else None
        if echo is None or (echo.name, echo.arguments) == (call.name, call.arguments):
            return False
        sent, echoed = self.arguments, values.read(echo.arguments or "{}")
        if isinstance(sent, dict) and isinstance(echoed, dict):
            same = all(values.fits(sent[key], echoed[key]) for key in sent if key in echoed)
            return echo.name != call.name or not same or bool(sent and not echoed)
        return echo.name != call.name or bool(sent != echoed)

    def gives(self, expected: object) -> bool:
        """Whether its result is this value, or has the part of one that is asked for."""
        if (result := self.result) is None or expected is UNSET:
            return False
        texts = (result.text, *result.other_readings)
        if any(values.says(expected, text) or results.meets(expected, text) for text in texts):
            return True
        return not self.by_id and (
            values.fits(expected, pairing.value_of(result)) or str(expected) in result.text
        )

    def precedes(self, run: ToolRun) -> bool:
        """Say whether the run came after this call.

        A run inside another tool does not count, unless that tool runs a loop of its own.
        """
        own = run.inside is None or run.inside < self.asked.number
        return own and self.asked.number <= run.after

    def spans(self, run: ToolRun) -> bool:
        """Whether the run began between the call and the app's next request."""
        return self.precedes(run) and run.after < (self.next_request or math.inf)

    def repeats(self, other: FollowedCall) -> bool:
        return (self.call.name, self.arguments) == (other.call.name, other.arguments)


def show(call: Call) -> str:
    return f"{call.name}({values.clip(call.arguments, 60)})"


def follow(
    exchanges: Sequence[Exchange], tool_runs: Iterable[ToolRun]
) -> tuple[dict[Exchange, list[FollowedCall]], list[ToolRun]]:
    """Return the calls of each reply, and the tool runs that belong to none of them."""
    # A standing server may have judged a reply already, and only now see what follows it.
    replies = dict.fromkeys(e for each in exchanges for e in (each.link.follows, each) if e)
    by_reply = {asked: _calls_of(asked) for asked in replies if asked.calls}
    by_call = {id(each.call): each for calls in by_reply.values() for each in calls}
    by_id = {each.call.id: each for each in by_call.values() if each.call.id}
    for exchange in exchanges:
        link = exchange.link
        for earlier in filter(None, (link.follows, link.repeats)):
            for each in by_reply.get(earlier, ()):
                each.next_request = each.next_request or exchange.number
        if exchange.refused:
            continue
        late = [
            Result(by_id[message.call_id].call, message.text)
            for message in link.added
            if message.call_id in by_id and by_id[message.call_id].asked.number < exchange.number
        ]
        for result in (*link.results, *late):
            each = by_call[id(result.call)]
            if each.result is None or (result.via == "message" and not each.by_id):
                each.result, each.answered = result, exchange
                each.next_request = exchange.number
    return by_reply, _assign_runs(list(by_call.values()), tool_runs)


def _calls_of(asked: Exchange) -> list[FollowedCall]:
    calls = [FollowedCall(call, asked) for call in asked.calls]
    if (place := asked.place) and asked.delivered:
        for each, spec, returns in zip(calls, place.sent, place.expected, strict=False):
            if spec.name == each.call.name:
                each.must_run, each.returns = spec.runs, returns
    return calls


def _assign_runs(calls: list[FollowedCall], tool_runs: Iterable[ToolRun]) -> list[ToolRun]:
    """Give each good call the run that fits it best, and return the runs that are left."""
    spare: dict[str, list[ToolRun]] = defaultdict(list)
    for run in tool_runs:
        spare[run.tool].append(run)
    claimants = sorted((c for c in calls if c.is_good and spare.get(c.call.name)), key=_claim_order)
    for timely, exact in ((True, True), (False, True), (True, False)):
        for each in (c for c in claimants if not c.runs and (timely or c.result is not None)):
            runs = spare[each.call.name]
            for index, run in enumerate(runs):
                in_time = each.spans(run) if timely else each.precedes(run)
                if in_time and (not exact or carries(run, each.arguments)):
                    each.runs.append(runs.pop(_among_equal_runs(each, runs, index)))
                    break
    left = [run for runs in spare.values() for run in runs]
    if any(each.must_run is not None for each in calls):
        left = [run for run in left if not _count_for_a_step(run, calls)]
    return left


def _among_equal_runs(each: FollowedCall, runs: list[ToolRun], first: int) -> int:
    """Equal calls may run in any order, so choose the run that returned this call's result."""
    if each.result is None or len(runs) == 1 or not is_json(runs[first].arguments):
        return first
    for index, run in enumerate(runs[first:], first):
        if each.spans(run) and is_json([run.arguments, run.result]):
            own, text = markers_in(run.result), each.result.text
            is_sent = own <= samples.markers(text) if own else values.says(run.result, text)
            if run.arguments == runs[first].arguments and is_sent:
                return index
    return first


def _claim_order(each: FollowedCall) -> tuple[float, bool, int]:
    """Order the calls for claiming runs. Among concurrent ones, the first answered goes first."""
    return each.next_request or math.inf, each.must_run == 0, -len(list(leaves(each.arguments)))


def _count_for_a_step(run: ToolRun, calls: list[FollowedCall]) -> bool:
    """Give a further run to the likeliest call, if that call's step counts its runs."""
    ranks = {
        each: (
            carries(run, each.arguments),
            each.spans(run),
            len(each.runs) < (each.must_run or 0),
            each.asked.number,
        )
        for each in calls
        if each.call.name == run.tool and each.precedes(run)
    }
    owner = max(ranks, key=ranks.__getitem__, default=None)
    if owner is None or owner.must_run is None or not any(ranks[owner][:2]):
        return False
    owner.runs.append(run)
    return True
