"""Odd names, ids and batches of calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .. import ids, values
from ..model import Call, Reply, Request
from .fault import WITH_IDS, WITH_JSON, CannotApply, Fault, with_call
from .syntax import halved, spoil

_Strike = Callable[[Request, Reply, int], Reply]


def _renamed(name: str, arguments: Callable[[Call], str] = lambda call: call.arguments) -> _Strike:
    def strike(request: Request, reply: Reply, index: int) -> Reply:
        call = reply.calls[index]
        if name in request.tools:
            raise CannotApply(f"the app has a tool named {name}")
        return with_call(reply, index, Call(call.id, name, arguments(call), flaw="unknown_tool"))

    return strike


def _unknown_tool(request: Request, reply: Reply, index: int) -> Reply:
    """A name that the scenario made up is kept."""
    name = reply.calls[index].name
    while name in request.tools:
        name = f"{name[:50]}_details" if len(name) <= 50 else ids.letters(12)
    return _renamed(name)(request, reply, index)


def _wrapped(call: Call) -> str:
    use = {"recipient_name": f"functions.{call.name}", "parameters": values.read(call.arguments)}
    return values.dumps({"tool_uses": [use]})


def _copies(count: int, *, parallel: bool) -> _Strike:
    def strike(request: Request, reply: Reply, index: int) -> Reply:
        if request.parallel != parallel:
            raise CannotApply(f"the request {'forbids' if parallel else 'allows'} parallel calls")
        call = reply.calls[index]
        more = [replace(call, id=call.id[:-12] + ids.letters(12)) for _ in range(count)]
        return replace(reply, calls=[*reply.calls, *more])

    return strike


def _with_ids(make: Callable[[Reply, int], str]) -> _Strike:
    return lambda request, reply, index: replace(
        reply, calls=[replace(call, id=make(reply, i)) for i, call in enumerate(reply.calls)]
    )


def _one_bad_call(request: Request, reply: Reply, index: int) -> Reply:
    return spoil(halved)(request, reply, index or len(reply.calls) - 1)


def _batch(name: str, summary: str, strike: _Strike, needs_calls: int = 1) -> Fault:
    return Fault(name, summary, "odd_call", "batch", False, ("tools",), needs_calls, reply=strike)


TABLE = [
    Fault(
        "unknown_tool",
        "The model calls a plausible tool that was never offered.",
        "bad_call",
        "name",
        default=True,
        reply=_unknown_tool,
    ),
    Fault(
        "parallel_wrapper",
        "The internal `multi_tool_use.parallel` leaks. The API refuses that name when echoed.",
        "bad_call",
        "name",
        dialects=("tools",),
        reply=_renamed("multi_tool_use.parallel", _wrapped),
    ),
    Fault(
        "python_tool",
        "The model calls a tool named `python`, with code for arguments.",
        "bad_call",
        "name",
        dialects=WITH_JSON,
        reply=_renamed("python", lambda call: "print(1 + 1)"),
    ),
    Fault(
        "namespace_name",
        "The call is named `functions`.",
        "bad_call",
        "name",
        dialects=WITH_JSON,
        reply=_renamed("functions"),
    ),
    Fault(
        "one_bad_call",
        "One call's arguments are cut off, beside a good call.",
        "bad_call",
        "batch",
        True,
        WITH_IDS,
        2,
        reply=_one_bad_call,
    ),
    Fault(
        "duplicate_calls",
        "The same call comes twice, with two ids. Running it once or twice are both fine.",
        "harmless",
        "batch",
        dialects=WITH_IDS,
        reply=_copies(1, parallel=True),
    ),
    _batch("duplicate_ids", "Two calls share one id.", _with_ids(lambda r, i: r.calls[0].id), 2),
    _batch("reused_id", "Ids start again at `call_0`.", _with_ids(lambda r, i: f"call_{i}")),
    _batch("empty_id", "Calls have an empty id.", _with_ids(lambda r, i: "")),
    _batch(
        "long_id",
        "Ids are long, with dots and colons.",
        _with_ids(lambda r, i: f"functions.{r.calls[i].name}:{i}:{r.calls[i].id}"),
    ),
    _batch(
        "parallel_anyway",
        "Two calls come despite `parallel_tool_calls: false`.",
        _copies(1, parallel=False),
    ),
    _batch(
        "too_many_calls",
        "129 calls come, one more than the API takes back.",
        _copies(128, parallel=True),
    ),
]
