"""Finding the function behind a tool that the app offers, with only its name and parameters."""

from __future__ import annotations

import contextlib
import dis
import gc
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from types import FunctionType, MethodType
from typing import Any

from .. import lookup

_OURS = os.path.dirname(lookup.__file__)
_DOES_NOTHING = {"RESUME", "NOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST", "POP_TOP"}


def find(
    tools: Mapping[str, Collection[str]], is_own: Callable[[str], bool]
) -> dict[str, list[Any]]:
    """For each tool, given with its parameters' names, what to watch. It may be nothing."""
    everything = gc.get_objects()

    def is_apps(function: Any) -> bool:
        file = function.__code__.co_filename if type(function) is FunctionType else _OURS
        return is_own(file) and not file.startswith(_OURS)

    by_name: dict[str, list[Any]] = {}
    for function in filter(is_apps, (each for each in everything if type(each) is FunctionType)):
        by_name.setdefault(function.__name__, []).append(function)
    behind_prefix = lookup.offered_names(by_name, tools, functions=by_name)
    found = {}
    for tool, parameters in tools.items():
        names = [tool] if tool in by_name else [n for n, t in behind_prefix.items() if t == tool]
        named = (function for name in names for function in by_name[name])
        # The framework's own object knows best, and a function of the same name the next best.
        for candidates in (_tool_objects(tool, everything), named, _entries(tool, everything)):
            found[tool] = _fitting(candidates, set(parameters), is_apps)
            if found[tool]:
                break
    return found


def _tool_objects(name: str, everything: list[Any]) -> Iterator[Any]:
    kinds = {kind for kind in set(map(type, everything)) if _is_tool_class(kind)}
    for each in everything if kinds else ():
        with contextlib.suppress(Exception):
            if type(each) in kinds and lookup.own_name(each) == name:
                yield each


def _is_tool_class(kind: type) -> bool:
    return any(base.__name__.endswith("Tool") for base in kind.__mro__)


def _entries(name: str, everything: list[Any]) -> Iterator[Any]:
    """What the app's tables hold under this name."""
    for each in everything:
        if type(each) is dict and type(each.get(name)) in (FunctionType, MethodType):
            yield each[name]


def _fitting(
    candidates: Iterator[Any], parameters: set[str], is_apps: Callable[[Any], bool]
) -> list[Any]:
    """Those whose parameters are most like the tool's. The rest only share its name."""
    ranked: dict[FunctionType, tuple[int, Any]] = {}
    for candidate in candidates:
        with contextlib.suppress(lookup.CannotWatch):
            for function in filter(is_apps, lookup.functions_of(candidate)):
                ranked.setdefault(function, (_fit(function, parameters), candidate))
    best = max((fit for fit, _ in ranked.values()), default=0)
    return [candidate for fit, candidate in ranked.values() if best and fit == best]


def _fit(function: FunctionType, parameters: set[str]) -> int:
    code = function.__code__
    taken = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self", "cls"}
    if _only_declares(function):
        return 0
    if parameters <= taken:
        return 3 if parameters == taken else 2
    return int(len(taken) == 1 or bool(code.co_flags & inspect.CO_VARKEYWORDS))  # takes them as one


def _only_declares(function: FunctionType) -> bool:
    """An empty function gives a framework the schema of a tool that runs elsewhere."""
    steps = list(dis.get_instructions(function))
    return all(s.opname in _DOES_NOTHING and not (s.argval and "CONST" in s.opname) for s in steps)
