"""The audit's drills. Each tries one thing, as early as it can, so that a low cap hides nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from tooldrill.harness.spy.hooks import Stub
from tooldrill.harness.targets.kill_switch import CANNOT_KILL
from tooldrill.mockserver.dialects import FAULTS, at_provider
from tooldrill.mockserver.scenario import Step
from tooldrill.mockserver.scenario.keys import MCP_FAULTS
from tooldrill.mockserver.scenario.script import KILL_POINTS, Kill
from tooldrill.mockserver.support.errors import UsageError, nearest

from . import call_drills as calls
from . import plans
from . import turn_drills as turns
from .builder import ScriptBuilder
from .fault_drills import family_of, with_fault
from .mcp_drills import with_mcp_fault
from .source import Plan

CAP_DRILL = "endless_calls"
_NEEDS_SPY = "It needs watched tools: use pytest, a Python command, or `tooldrill mcp`."
_Script = Callable[[ScriptBuilder], list[Step]]
_TurnScript = Callable[[ScriptBuilder, int], list[Step]]  # also given the turn's number
_Adapter = Callable[[Plan, ScriptBuilder], Plan]


@dataclass(frozen=True, slots=True)
class AuditDrill:
    """One drill: its name, the script that it plays, and what else it needs."""

    name: str
    family: str
    summary: str
    script: _Script  # for the first turn
    default: bool = True
    stub: Stub | None = None  # for the first tool that it calls; needs the spy
    needs_mcp: bool = False
    users: tuple[int, ...] = (0,)  # whose each turn is
    later_script: _TurnScript = turns.plain_turn
    first_turn_fails: bool = False  # and the user goes on all the same
    adapt: _Adapter = lambda plan, builder: plan  # for what no script can say
    once: bool = False  # it is about the whole app, and not about one set of tools
    kills: bool = False  # it ends the app, which must be one that we can start again

    @property
    def is_control(self) -> bool:
        return self.script is calls.single_call and len(self.users) == 1 and not self.once


CONTROL = AuditDrill(
    "single_call", "dispatch", "The control run: one call, and then the answer.", calls.single_call
)
_WITH_VALID_CALLS = [
    CONTROL,
    AuditDrill(
        CAP_DRILL,
        "terminate",
        "The model never stops, and each call is new.",
        calls.endless,
        adapt=plans.with_new_rounds,
    ),
    AuditDrill(
        "endless_handoffs",
        "terminate",
        "Agents keep handing off to each other.",
        calls.endless_handoffs,
        adapt=plans.with_handoffs_back,
    ),
    AuditDrill(
        "never_satisfied",
        "terminate",
        "A critic, a supervisor or the app's own check never accepts the answer.",
        calls.single_call,
        adapt=plans.never_satisfied,
        once=True,
    ),
    AuditDrill(
        "two_rounds", "chain", "A second call follows the first one's result.", calls.chain(1, 1)
    ),
    AuditDrill(
        "text_then_call",
        "chain",
        "A call comes with text, and the next one without.",
        calls.text_then_call,
    ),
    AuditDrill(
        "long_chain",
        "chain",
        "Twelve rounds of uneven size, so that a trimmed history is cut in many places.",
        calls.chain(2, 1, 3, 1, 1, 2, 4, 1, 3, 2, 1, 1),
    ),
    AuditDrill(
        "wide_chain",
        "chain",
        "Few rounds with many calls, for an app that trims and has a low cap.",
        calls.chain(5, 8, 3, 13, 21, 2),
    ),
    AuditDrill(
        "prompt_cache",
        "chain",
        "A later run of several rounds, whose prompts must begin as the control run's did.",
        calls.up_to_three_rounds,
        adapt=plans.as_a_later_run,
    ),
    AuditDrill("every_tool", "dispatch", "Each chosen tool is called.", calls.every_tool),
    AuditDrill(
        "parallel_calls",
        "dispatch",
        "Three calls in one reply.",
        partial(calls.parallel, same=False),
    ),
    AuditDrill(
        "same_tool_twice",
        "dispatch",
        "Two calls to one tool in one reply.",
        partial(calls.parallel, same=True),
    ),
    AuditDrill(
        "handoff_beside_call",
        "dispatch",
        "A hand-off comes with other calls in one reply.",
        calls.handoff_beside_call,
    ),
    AuditDrill(
        "awkward_text", "dispatch", "Valid text with quotes and backslashes.", calls.awkward_text
    ),
    AuditDrill(
        "literal_strings",
        "dispatch",
        'Strings that look like other values: "null", "true", "007".',
        calls.literal_strings,
    ),
    AuditDrill(
        "long_arguments",
        "dispatch",
        "Long text of emoji, so that a result is cut inside a character.",
        calls.long_arguments,
        adapt=plans.may_be_declined,
    ),
    AuditDrill("unicode_answer", "recover", "The answer has text beyond ASCII.", calls.wide_answer),
    AuditDrill(
        "cut_off_answer", "recover", "The token limit cuts the answer off.", calls.cut_off_answer
    ),
    *(
        AuditDrill(
            f"side_{fault}",
            "recover",
            f"`{fault}`, for each request with no tools, such as a router's.",
            calls.single_call,
            adapt=partial(plans.with_side_fault, fault),
            once=True,
        )
        for fault in ("empty_answer", "cut_off", "refusal")
    ),
    AuditDrill(
        "read_write_read",
        "dispatch",
        "A call, another that may change its data, and the first again.",
        calls.read_write_read,
    ),
    AuditDrill(
        "no_arguments",
        "arguments",
        "A tool that needs nothing gets an empty string.",
        calls.no_arguments,
    ),
    AuditDrill(
        "late_overflow",
        "recover",
        "The context overflows late in a chain of uneven rounds, until the request is shorter.",
        calls.late_overflow,
    ),
    AuditDrill(
        "retry_after_break",
        "recover",
        "A stream breaks off in its text, and the next in a call. Each retry gets it whole.",
        calls.retry_after_break,
    ),
]


def _of_faults(provider: str) -> Iterator[AuditDrill]:
    for name, fault in FAULTS.items():
        # An error that no retry can cure comes on every attempt.
        script = partial(with_fault, fault, 1 if fault.retryable else None)
        default = at_provider(fault, provider).default
        yield AuditDrill(name, family_of(fault), fault.summary, script, default)
    for name in (
        "cut_off",
        "unknown_tool",
        "empty_answer",
        "refusal",
        "rate_limit",
        "server_error",
    ):
        fault = FAULTS[name]
        family = "terminate" if fault.effect == "bad_call" else "recover"
        summary = f"`{name}`, on every attempt."
        yield AuditDrill(f"{name}_forever", family, summary, partial(with_fault, fault, None))


def _stubbed(name: str, summary: str, stub: Stub, script: _Script | None = None) -> AuditDrill:
    return AuditDrill(name, "dispatch", summary, script or calls.chain(1), stub=stub)


_STUBBED = [
    _stubbed(
        "tool_raises", "The tool raises.", Stub(raises=RuntimeError("the tool failed on purpose"))
    ),
    _stubbed(
        "tool_slow",
        "The first of two calls ends last.",
        Stub(delay=0.03),
        partial(calls.parallel, same=True),
    ),
    _stubbed("tool_returns_none", "The tool returns None.", Stub(None)),
    _stubbed("tool_returns_zero", "The tool returns 0.", Stub(0)),
    _stubbed(
        "tool_returns_object",
        "The tool returns what JSON cannot hold.",
        Stub({"at": datetime(2030, 1, 1), "tags": {"new"}}),
    ),
    _stubbed(
        "tool_returns_error_key",
        'The tool returns its data beside `"error": None`.',
        Stub({"error": None}),
    ),
]
_WITH_MCP = [
    AuditDrill(f"mcp_{name}", "dispatch", summary, partial(with_mcp_fault, name), needs_mcp=True)
    for name, summary in MCP_FAULTS.items()
]


def _turn_after(what: str, summary: str, script: _Script, **more: Any) -> AuditDrill:
    name, summary = f"turn_after_{what}", f"The user goes on after {summary}."
    return AuditDrill(name, "chain", summary, script, users=(0, 0), first_turn_fails=True, **more)


_WITH_TURNS = [
    AuditDrill(
        "second_turn",
        "chain",
        "The user goes on after a good turn with calls.",
        turns.good_turn,
        users=(0, 0),
    ),
    _turn_after("long_chain", "a turn so long that trimming cuts into it", calls.chain(12, 7, 5)),
    _turn_after("cap", "the app's own cap", turns.to_the_cap, adapt=plans.with_new_rounds),
    _turn_after("error", "a request that failed in mid-chain", turns.failing("server_error", None)),
    _turn_after("bad_call", "a malformed call", turns.bad_call),
    _turn_after("empty_answer", "an empty reply", turns.failing("empty_answer", 1)),
    _turn_after("interrupt", "a tool was interrupted", calls.chain(2), stub=Stub(interrupts=True)),
    AuditDrill(
        "long_chat",
        "chain",
        "Many short turns, so that a trimmed history is cut in many places.",
        turns.short_turn,
        users=(0,) * len(turns.LONG_CHAT),
        later_script=turns.short_turn,
        adapt=plans.watching_cache,
    ),
    AuditDrill("two_users", "chain", "Two users take turns.", calls.single_call, users=(0, 1, 0)),
]


def _resume(verb: str, kill: Kill) -> AuditDrill:
    return AuditDrill(
        f"{verb}_{kill.point}",
        "chain",
        f"The app gets {kill.signal} {KILL_POINTS[kill.point]}, and its user resumes the chat.",
        partial(turns.killed, kill),
        users=(0, 0),
        first_turn_fails=True,
        kills=True,
    )


_WITH_KILLS = [
    _resume(verb, Kill(point, signal))
    for verb, signal in (("killed", "SIGKILL"), ("interrupted", "SIGINT"))
    for point in KILL_POINTS
]


def all_drills(provider: str = "") -> dict[str, AuditDrill]:
    drills = (*_WITH_VALID_CALLS, *_of_faults(provider), *_STUBBED, *_WITH_MCP, *_WITH_TURNS)
    return {drill.name: drill for drill in (*drills, *_WITH_KILLS)}


def select(
    names: Iterable[str],
    *,
    everything: bool,
    spy: bool,
    mcp: bool = True,
    provider: str = "",
    can_kill: bool = False,
) -> list[AuditDrill]:
    """Return the drills with these names or in these families, or else the default ones.

    `spy` and `mcp` say whether any tool may be watched, and whether any may be an MCP server's.
    """
    known = all_drills(provider)
    usable = {
        name: each
        for name, each in known.items()
        if (spy or each.stub is None) and (can_kill or not each.kills)
    }
    names = list(names)
    for name in names:
        if name not in usable and name not in {each.family for each in usable.values()}:
            advice = nearest(name, usable, "`tooldrill drills` lists them.")
            advice = _NEEDS_SPY if name in known else advice
            advice = CANNOT_KILL if name in known and known[name].kills else advice
            raise UsageError(f"there is no drill {name!r} here. {advice}")
    return [
        each
        for each in usable.values()
        if mcp or not each.needs_mcp or each.name in names
        if each.name in names
        or ((each.default or everything) and (not names or each.family in names))
    ]


# These find the most, so an audit that is watched, or cut short, runs them first.
_FIRST = """
single_call parallel_calls cut_off unknown_tool missing_required tool_raises empty_answer two_rounds
same_call_forever long_chain second_turn text_with_calls cut_off_repairable stream_cut rate_limit
""".split()


def urgency(drill: AuditDrill) -> int:
    """Return a key that sorts drills into the order in which to run them."""
    return _FIRST.index(drill.name) if drill.name in _FIRST else len(_FIRST)
