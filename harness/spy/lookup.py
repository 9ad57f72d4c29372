"""Finds the plain Python function behind whatever an app holds as a tool."""

from __future__ import annotations

import gc
import inspect
import re
import sysconfig
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from .stand_in import is_stand_in

_REACH = 5000  # objects looked at inside a framework's tool
# Where a tool object has its function. The first row that has any of the app's own is taken.
_ENTRIES = (
    ("func", "coroutine", "fn", "_fn", "function", "handler", "forward", "_run", "_arun"),
    ("call", "acall", "_call", "_acall"),
    ("__call__",),
)
# Such methods may also be a wrapper's, so a function of the tool's own name comes before them.
_LAST_ENTRIES = ("run", "arun", "execute", "invoke", "ainvoke")
ENTRY_NAMES = (*_ENTRIES[0], *_ENTRIES[1], *_LAST_ENTRIES)
_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), "<frozen")


class CannotWatch(Exception):
    """A tool cannot be watched. The message says why."""


def in_a_library(filename: str) -> bool:
    return filename.startswith(_LIBRARIES) or bool(
        re.search(r"site-packages|node_modules|node:|[\\/]lib[\\/]python3", filename)
    )


def _layers(target: Any) -> Iterator[Any]:
    """Yield the target, and each thing that it wraps, from the outside in."""
    for _ in range(50):
        yield target
        if isinstance(target, (MethodType, staticmethod, classmethod)):
            target = target.__func__
        elif isinstance(target, partial):
            target = target.func
        elif "__wrapped__" in getattr(target, "__dict__", ()):
            target = target.__wrapped__
        else:
            return


def _unwrapped(target: Any) -> Any:
    return list(_layers(target))[-1]


def clear_caches(target: Any) -> None:
    """Clear the caches that `functools` has put around the target."""
    for layer in _layers(target):
        if "cache_parameters" in getattr(layer, "__dict__", ()) and hasattr(layer, "cache_clear"):
            layer.cache_clear()


def _is_apps_function(candidate: Any) -> bool:
    if type(candidate) is not FunctionType or str(candidate.__module__).startswith("tooldrill."):
        return False
    return is_stand_in(candidate) or not in_a_library(candidate.__code__.co_filename)


def is_tool_class(kind: type) -> bool:
    return any(base.__name__.endswith("Tool") for base in kind.__mro__)


def own_name(holder: Any) -> str | None:
    """Return the name that a tool object gives itself."""
    for each in (holder, getattr(holder, "metadata", None)):
        if isinstance(name := getattr(each, "name", None), str):
            return name
    return None


def name_of(target: Any) -> str:
    if isinstance(target, MethodType) and any(target.__name__ in row for row in _ENTRIES):
        return own_name(target.__self__) or target.__name__
    return own_name(target) or str(getattr(_unwrapped(target), "__name__", type(target).__name__))


def owner_of(target: Any, function: FunctionType) -> Any:
    """Return the object whose method the function is, if it is one."""
    method = target if isinstance(target, MethodType) else getattr(target, function.__name__, None)
    if isinstance(method, MethodType) and _unwrapped(method) is function:
        return method.__self__
    return None


def offered_names(
    names: Collection[str], offered: Collection[str], *, functions: Collection[str] = ()
) -> dict[str, str]:
    """Map each name to the offered tool that has it, or to the only one that has it behind a
    prefix.

    `-` and `_` also join a name's own words, and `user` must not be taken for `delete_user`. So
    they count only with more to go by: the name is a Python function's, or has several words, or
    the prefix is a class's name, as in `WeatherTool_lookup`.
    """
    found = {}
    for name in names:
        signs = (name in functions) + ("_" in name)
        endings = tuple(joint + name for joint in ("__", ".", "/", ":", *"-_"[:signs]))
        behind_class = re.compile(rf"(?:[A-Z][a-z0-9]+)+[-_]{re.escape(name)}")
        behind = [
            each
            for each in offered
            if (each.endswith(endings) or behind_class.fullmatch(each)) and each not in names
        ]
        if name in offered or len(behind) == 1:
            found[name] = name if name in offered else behind[0]
    return found


def functions_of(
    target: Any, is_apps: Callable[[Any], bool] = _is_apps_function, *, searches: bool = True
) -> list[FunctionType]:
    """Return the functions behind a tool. Raises CannotWatch if there is none to hook.

    With `searches`, the function may lie deep inside the target, as in a decorator's closure.
    """
    name, inner = name_of(target), _unwrapped(target)
    if isinstance(target, str):
        name = target
        everything = (o for o in gc.get_objects() if type(o) is FunctionType)
        found = [f for f in everything if f.__name__ == name and _is_apps_function(f)]
        found = list(dict.fromkeys(f for f in map(_unwrapped, found) if _is_apps_function(f)))
    elif isinstance(inner, FunctionType):
        found = [inner]
    else:
        found = next(filter(None, (_held(inner, row, is_apps) for row in _ENTRIES)), [])
        if [each.__name__ for each in found] == ["__call__"]:  # which the app may also go around
            called = tuple(name for name in _LAST_ENTRIES if name in found[0].__code__.co_names)
            found = _held(inner, called, is_apps) or found
        found = found or (
            _inside(inner, name) if searches else _held(inner, _LAST_ENTRIES, is_apps)
        )
    if not found:
        raise CannotWatch(f"cannot watch {name}: no Python function was found for it")
    if any(inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in found):
        raise CannotWatch(f"cannot watch {name}: it is a generator")
    return found


def _held(
    holder: object, entries: tuple[str, ...], is_apps: Callable[[Any], bool] = _is_apps_function
) -> list[FunctionType]:
    held = (_unwrapped(getattr(holder, entry, None)) for entry in entries)
    return list(
        dict.fromkeys(each for each in held if type(each) is FunctionType and is_apps(each))
    )


def _inside(holder: object, name: str) -> list[FunctionType]:
    """Search all that a tool refers to, since a decorator may keep the function in a closure."""
    queue, seen, found = deque([holder]), {id(holder)}, []
    while queue and len(seen) < _REACH:
        item = queue.popleft()
        if _is_apps_function(item):
            found.append(_unwrapped(item))
        elif not (isinstance(item, (type, ModuleType)) or _is_another_tool(item, name)):
            inner = (
                item.__closure__ or () if isinstance(item, FunctionType) else gc.get_referents(item)
            )
            fresh = [each for each in inner if id(each) not in seen and gc.is_tracked(each)]
            seen.update(map(id, fresh))
            queue += fresh
    found = list(dict.fromkeys(found))
    named = [function for function in found if function.__name__ == name]
    return named or _held(holder, _LAST_ENTRIES) or (found if len(found) == 1 else [])


def _is_another_tool(item: object, name: str) -> bool:
    """A tool that runs an agent refers to that agent's tools, whose functions are not its own."""
    return is_tool_class(type(item)) and own_name(item) not in (None, name)
