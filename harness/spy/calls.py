"""Works out which of the model's calls a function is running for."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from typing import Any

Called = Sequence[tuple[str, Any]]  # each call's tool and arguments
_DEPTH = 4


def meant(names: Sequence[str], values: tuple[Any, ...], called: Called) -> str:
    """Return the tool that a dispatcher or a shared function is running, judging by its arguments.

    `names` are the tools that it is watched as. The first of them is the default.
    """
    given, asked = _leaves(values, _DEPTH), [name for name, _ in called]

    def rank(name: str) -> tuple[bool, ...]:
        calls = [_leaves(arguments, _DEPTH) for tool, arguments in called if tool == name]
        # An argument of the model's may happen to be a tool's name.
        is_told = repr(name) in given and not any(repr(name) in _leaves(a, 1) for _, a in called)
        is_ours = name in names
        return is_told, is_ours and any(c <= given for c in calls), is_ours and bool(calls), is_ours

    return max([*names, *asked], key=rank)


def take_result(recorded: list[tuple[Any, str]], arguments: dict[str, Any]) -> str:
    """Return the next recorded result for these arguments. It goes to the back of the list."""
    given = _leaves(arguments, _DEPTH)
    sent = [_leaves(each, _DEPTH) for each, _ in recorded]
    best = max(range(len(recorded)), key=lambda n: (sent[n] <= given, len(sent[n] & given)))
    recorded.append(recorded.pop(best))
    return recorded[-1][1]


def fields_of(value: Any) -> dict[str, Any]:
    try:
        fields = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return {name: item for name, item in fields.items() if not name.startswith("_")}


def _leaves(value: Any, depth: int) -> set[str]:
    """Return the plain values inside, as text. None of the app's own code runs for this."""
    kind = type(value)
    if issubclass(kind, str):
        with contextlib.suppress(ValueError, RecursionError):
            if depth and str.startswith(value, "{"):
                return _leaves(json.loads(value), depth)
        return {str.__repr__(value)}
    if kind in (int, float, bool):
        with contextlib.suppress(OverflowError):
            return {repr(float(value))}
    if kind is dict:
        value = list(value.values())
    elif kind not in (list, tuple):
        value = [] if callable(value) else list(fields_of(value).values())
    return set().union(*(_leaves(item, depth - 1) for item in value if depth))
