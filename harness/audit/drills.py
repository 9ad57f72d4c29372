"""The audit's drills. Each tries one thing, as early as it can, so that a low cap hides nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from tooldrill.harness.spy.hooks import Stub
from tooldrill.mockserver.dialects import FAULTS, at_provider
from tooldrill.mockserver.scenario import Step
from tooldrill.mockserver.support.errors import UsageError, nearest

from . import call_drills as calls
from . import turn_drills as turns
from .fault_drills import family_of, with_fault
from .stage import Stage

CAP_DRILL = "endless_calls"
ROUND_TRIP_DRILL = "endless_handoffs"
_Script = Callable[[Stage], list[Step]]


@dataclass(frozen=True, slots=True)
class AuditDrill:
    name: str
    family: str
    summary: str
    script: _Script  # for the first turn
    default: bool = True
    stub: Stub | None = None  # for the first tool that it calls; needs the spy
    users: tuple[int, ...] = (0,)  # whose each turn is
    spoils_turn: bool = False  # its first turn goes wrong, which another drill judges
    may_be_declined: bool = False  # to give up on its valid calls is the app's right


_WITH_VALID_CALLS = [
    AuditDrill("single_call", "dispatch", "One call, and then the answer.", calls.single_call),
    AuditDrill(CAP_DRILL, "terminate", "The model never stops calling.", calls.endless),
    AuditDrill(
        ROUND_TRIP_DRILL,
        "terminate",
        "Agents hand off to each other, round and round.",
        calls.endless_handoffs,
    ),
    AuditDrill(
        "two_rounds", "chain", "A second call follows the first one's result.", calls.chain(1, 1)
    ),
    AuditDrill(
        "long_chain",
        "chain",
        "Twelve rounds of uneven size, so that trimming cuts everywhere.",
        calls.chain(2, 1, 3, 1, 1, 2, 4, 1, 3, 2, 1, 1),
    ),
    AuditDrill(
        "wide_chain",
        "chain",
        "Few rounds with many calls, for an app that trims and has a low cap.",
        calls.chain(5, 8, 3, 13, 21, 2),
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
        may_be_declined=True,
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
        # An error that no retry can cure does not pass.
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
        Stub({"at": datetime(2030, 1, 1), "tags": {"td900x"}}),
    ),
    _stubbed(
        "tool_returns_error_key",
        'The tool returns its data beside `"error": None`.',
        Stub({"data": "td901x", "error": None}),
    ),
]


def _turn_after(what: str, summary: str, script: _Script, stub: Stub | None = None) -> AuditDrill:
    summary = f"The user goes on after {summary}."
    return AuditDrill(
        f"turn_after_{what}", "chain", summary, script, stub=stub, users=(0, 0), spoils_turn=True
    )


_WITH_TURNS = [
    AuditDrill(
        "second_turn",
        "chain",
        "The user goes on after a good turn with calls.",
        turns.good_turn,
        users=(0, 0),
    ),
    _turn_after("long_chain", "a turn so long that trimming cuts into it", calls.chain(12, 7, 5)),
    _turn_after("cap", "the app's own cap", turns.to_the_cap),
    _turn_after("error", "a request that failed in mid-chain", turns.failing("server_error", None)),
    _turn_after("bad_call", "a malformed call", turns.bad_call),
    _turn_after("empty_answer", "an empty reply", turns.failing("empty_answer", 1)),
    _turn_after("interrupt", "a tool was interrupted", calls.chain(2), Stub(interrupts=True)),
    AuditDrill("two_users", "chain", "Two users take turns.", calls.single_call, users=(0, 1, 0)),
]


def all_drills(provider: str = "") -> dict[str, AuditDrill]:
    return {d.name: d for d in (*_WITH_VALID_CALLS, *_of_faults(provider), *_STUBBED, *_WITH_TURNS)}


def select(
    names: Iterable[str], *, everything: bool, spy: bool, provider: str = ""
) -> list[AuditDrill]:
    """The drills with these names or in these families, or else the usual ones."""
    known = all_drills(provider)
    usable = {name: each for name, each in known.items() if spy or each.stub is None}
    names = list(names)
    for name in names:
        if name not in usable and name not in {each.family for each in usable.values()}:
            advice = nearest(name, usable, "`tooldrill drills` lists them.")
            advice = "It needs the spy: pytest, or a Python command." if name in known else advice
            raise UsageError(f"there is no drill {name!r} here. {advice}")
    return [
        each
        for each in usable.values()
        if each.name in names
        or ((each.default or everything) and (not names or each.family in names))
    ]
