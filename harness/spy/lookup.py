"""Finding the plain Python function behind whatever an app holds as a tool."""

from __future__ import annotations

import gc
import inspect
from collections import deque
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from tooldrill.harness.judge.heuristics import is_apps
from tooldrill.mockserver.support.errors import UsageError

_REACH = 5000  # objects looked at inside a framework's tool
_ENTRIES = ("func", "coroutine", "fn", "_fn", "function", "forward", "_run", "_arun", "__call__")


def _unwrapped(target: Any) -> Any:
    for _ in range(50):
        if isinstance(target, MethodType | staticmethod | classmethod):
            target = target.__func__
        elif isinstance(target, partial):
            target = target.func
        elif "__wrapped__" in getattr(target, "__dict__", ()) and not is_ours(target):
            target = target.__wrapped__
        else:
            break
    return target


def is_ours(function: Any) -> bool:
    """Whether a spy has put its own code into a function."""
    return isinstance(function, FunctionType) and function.__code__.co_filename == "<tooldrill spy>"


def _is_tool(candidate: Any) -> bool:
    return isinstance(candidate, FunctionType) and (
        is_ours(candidate) or is_apps(candidate.__code__.co_filename)
    )


def name_of(target: Any) -> str:
    for holder in (target, getattr(target, "metadata", None)):
        if isinstance(name := getattr(holder, "name", None), str):
            return name
    return str(getattr(_unwrapped(target), "__name__", type(target).__name__))


def functions_of(target: Any) -> list[FunctionType]:
    """Raises UsageError where there is none that a spy could take hold of."""
    name, inner = name_of(target), _unwrapped(target)
    if isinstance(target, str):
        name = target
        everything = (o for o in gc.get_objects() if type(o) is FunctionType)
        found = [f for f in everything if f.__name__ == name and _is_tool(f)]
        found = list(dict.fromkeys(f for f in map(_unwrapped, found) if _is_tool(f)))
    elif isinstance(inner, FunctionType):
        found = [inner]
    else:
        held = (_unwrapped(getattr(inner, entry, None)) for entry in _ENTRIES)
        found = list(dict.fromkeys(filter(_is_tool, held)))[:2] or _inside(inner, name)
        found = [f for f in found if f.__name__ != "__call__" or len(found) == 1]
    if not found:
        raise UsageError(f"cannot watch {name}: no Python function was found for it")
    if any(inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in found):
        raise UsageError(f"cannot watch {name}: it is a generator")
    return found


def _inside(holder: object, name: str) -> list[FunctionType]:
    """Some decorators keep the function only in a closure."""
    queue, seen, found = deque([holder]), {id(holder)}, []
    while queue and len(seen) < _REACH:
        item = queue.popleft()
        if _is_tool(item):
            found.append(_unwrapped(item))
        elif not isinstance(item, type | ModuleType):
            inner = (
                item.__closure__ or () if isinstance(item, FunctionType) else gc.get_referents(item)
            )
            fresh = [each for each in inner if id(each) not in seen and gc.is_tracked(each)]
            seen.update(map(id, fresh))
            queue += fresh
    found = list(dict.fromkeys(found))
    return [f for f in found if f.__name__ == name] or (found if len(found) == 1 else [])
