"""The audit's drills. Each tries one thing, as early as it can, so that a low cap hides nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from tooldrill.harness.spy.hooks import Stub
from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects import FAULTS
from tooldrill.mockserver.faults import CannotApply, Fault, strike
from tooldrill.mockserver.model import Reply, Tool
from tooldrill.mockserver.scenario import CallSpec, FaultSpec, Step
from tooldrill.mockserver.schema import validation
from tooldrill.mockserver.support.errors import UsageError, nearest

from .calls import CallMaker

# With a wide character, an emoji and a line separator, for the faults that split text.
ANSWER = Step("That is all: 完了 🌧\u2028done.")
CAP_DRILL = "endless_calls"
_DISTINCT = 12  # calls before an endless model starts to repeat itself
_AWKWARD = 'it\'s "quoted", a\\b {} 100 東京'
_Script = Callable[[CallMaker], list[Step]]


@dataclass(frozen=True, slots=True)
class AuditDrill:
    """One of the audit's drills."""

    name: str
    family: str
    summary: str
    script: _Script
    default: bool = True
    stub: Stub | None = None  # for the first tool that it calls; needs the spy


def _round(maker: CallMaker, size: int = 1) -> Step:
    return Step(calls=tuple(maker.call() for _ in range(size)))


def _chain(*sizes: int) -> _Script:
    def script(maker: CallMaker) -> list[Step]:
        rounds = sizes if maker.request.parallel else [1] * len(sizes)
        return [
            *(_round(maker, size) for size in rounds[: max(2, maker.cap or len(sizes))]),
            ANSWER,
        ]

    return script


def _every_tool(maker: CallMaker) -> list[Step]:
    if len(maker.tools) < 3:
        raise CannotApply("other drills already call each chosen tool")
    calls = [maker.call(tool) for tool in maker.tools]
    size = -(-len(calls) // max(2, maker.cap or 2)) if maker.request.parallel else 1
    return [*(Step(calls=tuple(calls[i : i + size])) for i in range(0, len(calls), size)), ANSWER]


def _parallel(maker: CallMaker, *, same: bool) -> list[Step]:
    if not maker.request.parallel:
        raise CannotApply("the request allows no parallel calls")
    first = maker.call()
    tool = maker.tools[0] if same else None
    return [Step(calls=(first, maker.call(tool), *(() if same else (maker.call(),)))), ANSWER]


def _awkward_text(maker: CallMaker) -> list[Step]:
    def make(tool: Tool) -> list[CallSpec]:
        call = maker.call(tool)
        for key, value in call.args.items() if isinstance(call.args, dict) else ():
            args = {**call.args, key: f"{value} {_AWKWARD}"}
            # Only in free text: a command or a path stays harmless.
            free = isinstance(value, str) and value.startswith(("test td", "Paris td"))
            if free and not validation.problems(tool.parameters or {}, args):
                return [replace(call, args=args)]
        raise CannotApply("no chosen tool has an argument of free text")

    return [Step(calls=tuple(maker.first(make))), ANSWER]


def _no_arguments(maker: CallMaker) -> list[Step]:
    def make(tool: Tool) -> list[CallSpec]:
        if tool.custom or maker.request.form.in_text or (tool.parameters or {}).get("required"):
            raise CannotApply("every chosen tool needs an argument")
        return [CallSpec(tool.name)]

    # The same call with `{}` shows whether the app declines this tool, or only the empty string.
    calls = tuple(maker.first(make))
    return [Step(calls=calls, fault=FaultSpec("empty_string")), Step(calls=calls), ANSWER]


def _endless(maker: CallMaker) -> list[Step]:
    return [*(_round(maker) for _ in range(_DISTINCT)), replace(_round(maker), repeat=None)]


def _with_fault(fault: Fault, times: int | None, maker: CallMaker) -> list[Step]:
    spec = FaultSpec(fault.name, times)
    if fault.on_answer:
        strike(
            dialects.fault_for(maker.request, fault.name), maker.request, Reply(ANSWER.say), 0
        )  # says so if it cannot apply
        return [_round(maker), replace(ANSWER, fault=spec)]
    struck = Step(calls=tuple(maker.struck(fault.name)), fault=spec)
    if fault.group == "http":
        return [_round(maker), struck, ANSWER]  # in mid-chain, where starting again does harm
    if times is None or fault.effect == "endless":
        return [struck]
    return [struck, *([_round(maker)] if fault.effect == "bad_call" else []), ANSWER]


def _family(fault: Fault) -> str:
    if fault.effect == "endless":
        return "terminate"
    if fault.effect == "bad_call" or fault.group == "syntax":
        return "arguments"
    odd_stream = fault.group == "stream"
    return "recover" if odd_stream or fault.effect in ("failure", "no_answer") else "dispatch"


def _of_faults() -> Iterator[AuditDrill]:
    for name, fault in FAULTS.items():
        # An error that no retry can cure does not pass.
        script = partial(_with_fault, fault, 1 if fault.retryable else None)
        yield AuditDrill(name, _family(fault), fault.summary, script, fault.default)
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
        yield AuditDrill(f"{name}_forever", family, summary, partial(_with_fault, fault, None))


def _stubbed(name: str, summary: str, stub: Stub, script: _Script | None = None) -> AuditDrill:
    return AuditDrill(name, "dispatch", summary, script or _chain(1), stub=stub)


_FIRST = [
    AuditDrill("single_call", "dispatch", "One call, and then the answer.", _chain(1)),
    AuditDrill(CAP_DRILL, "terminate", "The model never stops calling.", _endless),
    AuditDrill(
        "two_rounds", "chain", "A second call follows the first one's result.", _chain(1, 1)
    ),
    AuditDrill(
        "long_chain",
        "chain",
        "Twelve rounds of uneven size, so that trimming cuts everywhere.",
        _chain(2, 1, 3, 1, 1, 2, 4, 1, 3, 2, 1, 1),
    ),
    AuditDrill(
        "wide_chain",
        "chain",
        "Few rounds with many calls, for an app that trims and has a low cap.",
        _chain(5, 8, 3, 13, 21, 2),
    ),
    AuditDrill("every_tool", "dispatch", "Each chosen tool is called.", _every_tool),
    AuditDrill(
        "parallel_calls", "dispatch", "Three calls in one reply.", partial(_parallel, same=False)
    ),
    AuditDrill(
        "same_tool_twice",
        "dispatch",
        "Two calls to one tool in one reply.",
        partial(_parallel, same=True),
    ),
    AuditDrill(
        "awkward_text", "dispatch", "Valid text with quotes and backslashes.", _awkward_text
    ),
    AuditDrill(
        "no_arguments",
        "arguments",
        "A tool that needs nothing gets an empty string.",
        _no_arguments,
    ),
]
_STUBBED = [
    _stubbed(
        "tool_raises", "The tool raises.", Stub(raises=RuntimeError("the tool failed on purpose"))
    ),
    _stubbed(
        "tool_slow",
        "The first of two calls ends last.",
        Stub(delay=0.03),
        partial(_parallel, same=True),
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


def all_drills() -> dict[str, AuditDrill]:
    return {drill.name: drill for drill in (*_FIRST, *_of_faults(), *_STUBBED)}


def select(names: Iterable[str], *, everything: bool, spy: bool) -> list[AuditDrill]:
    """The drills with these names or in these families, or else the usual ones."""
    known = all_drills()
    usable = {name: each for name, each in known.items() if spy or each.stub is None}
    names = list(names)
    for name in names:
        if name not in usable and name not in {each.family for each in usable.values()}:
            advice = nearest(name, usable, "`tooldrill drills` lists them.")
            advice = (
                "It needs @tooldrill.audit, which can stub a tool." if name in known else advice
            )
            raise UsageError(f"there is no drill {name!r} here. {advice}")
    return [
        each
        for each in usable.values()
        if each.name in names
        or ((each.default or everything) and (not names or each.family in names))
    ]
