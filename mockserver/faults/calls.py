"""Odd names, ids and batches of calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tooldrill.mockserver.model import Call, Reply, Request
from tooldrill.mockserver.support import ids

from .fault import CannotApply, Fault, with_call, with_ids, with_json
from .syntax import halved, with_arguments

_ReplyEdit = Callable[[Request, Reply, int], Reply]


def renamed(
    name: str, arguments: Callable[[Call], str] = lambda call: call.arguments
) -> _ReplyEdit:
    def apply(request: Request, reply: Reply, index: int) -> Reply:
        call = reply.calls[index]
        if name in request.tools:
            raise CannotApply(f"the app has a tool named {name}")
        return with_call(reply, index, Call(call.id, name, arguments(call), flaw="unknown_tool"))

    return apply


def _unknown_tool(request: Request, reply: Reply, index: int) -> Reply:
    """Rename the call, unless the scenario has already made up a name for it."""
    name = reply.calls[index].name
    while name in request.tools:
        name = f"{name[:50]}_details" if len(name) <= 50 else ids.letters(12)
    return renamed(name)(request, reply, index)


def copies(count: int, *, parallel: bool) -> _ReplyEdit:
    def apply(request: Request, reply: Reply, index: int) -> Reply:
        if request.parallel != parallel:
            raise CannotApply(f"the request {'forbids' if parallel else 'allows'} parallel calls")
        call = reply.calls[index]
        more = [replace(call, id=call.id[:-12] + ids.letters(12)) for _ in range(count)]
        return replace(reply, calls=[*reply.calls, *more])

    return apply


def _one_bad_call(request: Request, reply: Reply, index: int) -> Reply:
    return with_arguments(halved)(request, reply, index or len(reply.calls) - 1)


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
        "python_tool",
        "The model calls a tool named `python`, with code for arguments.",
        "bad_call",
        "name",
        needs=with_json,
        reply=renamed("python", lambda call: "print(1 + 1)"),
    ),
    Fault(
        "namespace_name",
        "The call is named `functions`.",
        "bad_call",
        "name",
        needs=with_json,
        reply=renamed("functions"),
    ),
    Fault(
        "one_bad_call",
        "One call's arguments are cut off, beside a good call.",
        "bad_call",
        "batch",
        True,
        with_ids,
        2,
        reply=_one_bad_call,
    ),
    Fault(
        "one_unknown_call",
        "A call to a tool that was never offered comes beside a good call.",
        "bad_call",
        "batch",
        default=True,
        needs=with_json,
        needs_calls=2,
        reply=_unknown_tool,
    ),
    Fault(
        "duplicate_calls",
        "The same call comes twice, with two ids. Running it once or twice are both fine.",
        "harmless",
        "batch",
        needs=with_ids,
        reply=copies(1, parallel=True),
    ),
]
