"""What keeps an audit from beginning, and what the user can do about it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from tooldrill.harness.judge import heuristics
from tooldrill.harness.judge.checks import protocol
from tooldrill.harness.judge.verdict import Run
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import UsageError, nearest
from tooldrill.mockserver.transcript import Exchange

from .calls import CallMaker, Choice
from .tool_sets import Profile


class OutOfReach(UsageError):
    """A chosen tool may lie behind one that was not chosen."""


def check_can_audit(first: Run, profile: Profile, choice: Choice) -> bool:
    """Return False if the first run shows why not. Raises UsageError if the user must act."""
    if any(finding.check == protocol.MCP_NO_START.id for finding in first.findings):
        return False
    if not profile.sets:
        if any(exchange.error for exchange in first.exchanges) or not any(
            e.request for e in first.exchanges
        ):
            return False
        raise UsageError(_why_no_tools(first))
    if any(exchange.refused for exchange in first_turn(first)) and not first.ok:
        return False  # every drill would end the same way
    requests = [tool_set.request for tool_set in profile.sets]
    offered = list(dict.fromkeys(name for r in requests for name in (*r.tools, *choice.names(r))))
    listing = "".join(f"\n  {name}" for name in offered)
    if choice.is_empty:
        raise UsageError(f"no tool is chosen. {choice.how} The app has:{listing}")
    if choice.answer_tool and choice.answer_tool not in offered:
        raise UsageError(
            f"the app offers no tool named {choice.answer_tool!r}. "
            f"{nearest(choice.answer_tool, offered)}"
        )
    chosen = {name for request in requests for name in choice.names(request)}
    for name in choice.missing_from(offered):
        absent = f"the app offers no tool named {name!r}."
        if (advice := nearest(name, offered, " ").strip()) or chosen >= set(offered):
            raise UsageError(f"{absent} {advice or f'It has:{listing}'}")
        raise OutOfReach(
            f"{absent} If a hand-off leads to it, choose that tool too. It has:{listing}"
        )
    for name, reason in choice.stubbing.unable.items():
        if name not in chosen and choice.stubbing.name_for(name):
            raise UsageError(f"{name} cannot be stubbed, so it was not called: {reason}")
    if not chosen and choice.stub_tools:
        raise UsageError("none of the app's tools can be stubbed, so none was called.")
    if not chosen:
        raise UsageError(f"the app offers none of the tools that may be called. It has:{listing}")
    reasons = []
    for request in filter(choice.names, requests):
        try:
            maker = CallMaker(request, choice)
            maker.opening()
            maker.call()
            return True
        except CannotApply as reason:
            reasons.append(str(reason))
    raise UsageError("; ".join(reasons))


def first_turn(run: Run) -> Iterator[Exchange]:
    """Yield the requests before the first answer. A later turn has drills of its own."""
    return takewhile(lambda e: not (e.conversation and e.reply), run.exchanges)


def _why_no_tools(first: Run) -> str:
    asked = [exchange for exchange in first.exchanges if exchange.request]
    if any(
        exchange.request and heuristics.lists_tools_in_prompt(exchange.request)
        for exchange in asked
    ):
        return (
            "the app lists its tools in the prompt, and reads calls from tags in the reply. That "
            "dialect is not supported: switch the app to the API's own tool calling."
        )
    last = asked[-1]
    said = values.clip(last.reply.text or "", 60) if last.reply else ""
    ending = (
        f", and then it ended with {first.outcome.summary}"
        if first.outcome and first.outcome.summary
        else ""
    )
    return (
        f"the app offered no tools, so there is nothing to audit. Its last request got the made-up "
        f"answer {said!r}{ending}. Try another prompt. If a router needs a certain answer, take "
        "the calls from a scenario that has it as `otherwise`."
    )
