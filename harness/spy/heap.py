"""Collects the app's functions, tool objects and dicts from all the objects in its process."""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

from . import lookup, sources

_OURS = os.path.dirname(lookup.__file__)
_PLAIN = (str, bytes, int, float, bool, type(None))


class Heap:
    """The app's functions, tool objects and registries, as they are now."""

    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self._is_own = functools.cache(is_own)  # thousands of functions share each file
        self._has_apps_method: dict[type, bool] = {}
        self.functions: dict[str, list[FunctionType]] = {}
        self.objects: dict[str, list[Any]] = {}
        self._tables: list[dict[Any, Any]] = []
        for group in _objects_by_type():
            kind = type(group[0])
            if kind is FunctionType:
                for function in filter(self.is_apps, group):
                    self.functions.setdefault(function.__name__, []).append(function)
            elif issubclass(kind, dict):
                self._tables += group
            elif issubclass(kind, type):
                self._add_tools(filter(self._may_be_a_tool, group))
            elif self._may_be_a_tool(kind):
                self._add_tools(group)
        self.all_functions = [each for named in self.functions.values() for each in named]

    def _add_tools(self, objects: Iterable[Any]) -> None:
        for each in objects:
            with contextlib.suppress(Exception):  # an odd object of the app's
                if name := _tool_name(each):
                    self.objects.setdefault(name, []).append(each)

    @property
    def files(self) -> set[str]:
        return {each.__code__.co_filename for each in self.all_functions}

    @functools.cached_property
    def names_in_code(self) -> set[str]:
        return {name for each in self.all_functions for name in each.__code__.co_names}

    def is_apps(self, function: FunctionType) -> bool:
        file = function.__code__.co_filename
        return self._is_own(file) and not file.startswith(_OURS)

    def _may_be_a_tool(self, kind: type) -> bool:
        try:
            return lookup.is_tool_class(kind) or any(map(self._defines_apps_method, kind.__mro__))
        except Exception:  # an odd class of the app's
            return False

    def _defines_apps_method(self, kind: type) -> bool:
        if kind not in self._has_apps_method:
            functions = [each for each in list(vars(kind).values()) if type(each) is FunctionType]
            self._has_apps_method[kind] = any(map(self.is_apps, functions))
        return self._has_apps_method[kind]

    def entries(self, name: str) -> Iterator[Any]:
        """Yield what the app's registries hold under this name."""
        for table in self._tables:
            label = dict.get(table, "name")
            if type(label) is str and label == name and not _is_namespace(table):  # one of a list
                yield from filter(callable, list(dict.values(table)))
            if not dict.__contains__(table, name) or _is_namespace(table):
                continue
            entry = dict.__getitem__(table, name)
            if type(entry) in (dict, tuple, list):  # the function, with its schema
                parts = entry.values() if type(entry) is dict else entry
                yield from filter(callable, list(parts))
            elif type(entry) not in _PLAIN:
                yield entry
        # A registry may also be written inside the function that dispatches.
        for function in self.all_functions:
            constants = function.__code__.co_consts
            if name in texts_in(constants):
                yield from _written_entries(function, name)


def _objects_by_type() -> Iterable[list[Any]]:
    groups = defaultdict(list)
    for each in gc.get_objects():
        # A class may be unhashable, and `id` is slow, since it calls the guard's audit hook.
        groups[object.__hash__(type(each))].append(each)
    return groups.values()


def texts_in(constants: tuple[Any, ...]) -> set[str]:
    """Return the strings among a function's constants. A dict's keys may be there as one tuple."""
    groups = (each if type(each) is tuple else (each,) for each in constants)
    return {each for group in groups for each in group if type(each) is str}


def _written_entries(function: FunctionType, name: str) -> Iterator[Any]:
    """Yield the module's functions that a dict in this function's code has under this name."""
    for node in sources.nodes_of(function):
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values):  # noqa: B905  # 3.9 lacks `strict`
                if getattr(key, "value", None) == name and isinstance(value, ast.Name):
                    if value.id in function.__code__.co_names:
                        yield function.__globals__.get(value.id)


def _tool_name(each: Any) -> str | None:
    """Return the name of a tool object or class.

    Other things have names too, such as a model's call.
    """
    if lookup.is_tool_class(type(each)):
        return lookup.own_name(each)
    name = inspect.getattr_static(each, "name", None)
    if type(name) is not str:
        return None
    kind = each if isinstance(each, type) else type(each)
    held = (inspect.getattr_static(each, entry, None) for entry in lookup.ENTRY_NAMES)
    own = [inspect.getattr_static(kind, entry, None) for entry in lookup.ENTRY_NAMES]
    holds_one = any(callable(function) and function not in own for function in held)
    return name if holds_one or inspect.getattr_static(kind, "name", None) == name else None


def _is_namespace(table: dict[Any, Any]) -> bool:
    """Say whether it is a module's or a class's, which holds every function under its own name."""
    marks = ("__builtins__", "__module__")
    return table is sys.modules or any(dict.__contains__(table, mark) for mark in marks)
