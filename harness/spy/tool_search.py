"""Finds the function behind a tool that the app offers, from only its name and parameters.

We are certain of a function that a tool object or one of the app's registries holds under the
tool's name. A function that merely has that name may have nothing to do with the tool.
"""

from __future__ import annotations

import contextlib
import dis
import inspect
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

from . import lookup, sources
from .heap import Heap, texts_in

_DOES_NOTHING = {"RESUME", "NOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST", "POP_TOP"}
# An app may also keep tables, by tool, of functions that run before or after the tool.
_HELPER = re.compile("valid|check|verif|pars|format|render|describ|summar|approv|confirm|permi")
# What a function may use and still do no more than pass a call on.
_PASSING_ON = {"json", "loads", "dumps", "get", "str", "int", "float", "bool", "list", "dict"}


class Candidate(NamedTuple):
    holder: Any  # what the app holds: the function itself, a bound method, an object or a class
    function: Any


@dataclass
class Match:
    candidates: Sequence[Candidate] = ()
    doubt: str = ""  # why we are not certain. It is empty if we are
    only_by_key: str = ""  # the function, if nothing but a dict's key ties it to the tool


def find(tools: Mapping[str, Collection[str]], is_own: Callable[[str], bool]) -> dict[str, Match]:
    """Find the functions behind these tools. Each is given with the names of its parameters."""
    heap = Heap(is_own)
    search = _Search(heap)
    unprefixed = search.behind_prefixes(tools)
    found = {}
    for tool, parameters in tools.items():
        matches = (
            search.match(name, set(parameters)) for name in (tool, *unprefixed.get(tool, ()))
        )
        nothing = Match((), "no function of the app's was found for it")
        found[tool] = next((match for match in matches if match.candidates), nothing)
    # Such a dict may hold previews or formatters, while a branch runs the tools.
    by_key = {tool: match for tool, match in found.items() if match.only_by_key}
    if by_key and (branch := sources.branch_on(by_key, heap.files)):
        for match in by_key.values():
            match.doubt = (
                f"a dict holds {match.only_by_key} under its name, but the code at {branch} also "
                "chooses what to call by a tool's name"
            )
    return found


class _Search:
    """Chooses among the things in the app's heap."""

    def __init__(self, heap: Heap) -> None:
        self._heap = heap

    def behind_prefixes(self, tools: Collection[str]) -> dict[str, list[str]]:
        names = {*self._heap.functions, *self._heap.objects}
        endings = {name for name in names if any(tool.endswith(name) for tool in tools)}
        found: dict[str, list[str]] = {}
        for name, tool in lookup.offered_names(endings, tools, functions=names).items():
            found.setdefault(tool, []).append(name)
        return {tool: sorted(each, key=len, reverse=True) for tool, each in found.items()}

    def match(self, name: str, parameters: set[str]) -> Match:
        if objects := self._candidates(self._heap.objects.get(name, ()), parameters):
            return Match(objects)
        same_named = _best(
            self._candidates(self._heap.functions.get(name, ()), parameters), parameters
        )
        entries = self._candidates(self._heap.entries(name), parameters)
        entries = [_passed_on(entry, name, same_named) for entry in entries]
        helpers = [e for e in entries if _HELPER.search(e.function.__name__.replace(name, ""))]
        entries = [entry for entry in entries if not any(entry is each for each in helpers)]
        if named := [entry for entry in entries if entry.function.__name__ == name]:
            others = (each.function for each in entries if each.function.__name__ != name)
            # One that takes the same arguments may be another agent's tool, or a fall-back.
            rivals = [f for f in others if _fit(f, parameters) == 3 and not _refers_to(f, name)]
            if not rivals:
                return Match(named)
            first, rival = _place(named[0].function), _place(rivals[0])
            return Match(named, f"it seems to be {first}, but {rival} is held under its name too")
        # A method often shares a tool's name by chance. A module's own function seldom does.
        competing = [each for each in same_named if each.function.__qualname__ == name]
        if passes_on := any(_refers_to(entry.function, name) for entry in entries):
            competing = []
        elif entries and not competing:
            competing = self._reached_indirectly(name, parameters, [*entries, *helpers])
        places = {_place(each.function) for each in (*entries, *competing)}
        if entries and (len(places) == 1 or (not competing and _have_one_holder(entries))):
            return Match(entries) if passes_on else _by_key(entries, name, parameters)
        if entries:
            likeliest = competing or _best(entries, parameters)
            doubt = f"it may be any of several functions: {', '.join(sorted(places))}"
            if len(likeliest) == 1:
                doubt += f". The likeliest is {_place(likeliest[0].function)}"
            return Match(likeliest, doubt)
        if helpers and not same_named:
            return Match(helpers, f"{_place(helpers[0].function)} may only prepare its call")
        places = {_place(each.function) for each in same_named}
        doubt = f"{' and '.join(sorted(places))} has its name, but no registry holds it"
        return Match(same_named, doubt)

    def _reached_indirectly(
        self, name: str, parameters: set[str], entries: Sequence[Candidate]
    ) -> list[Candidate]:
        """Return functions such as `tool_NAME` that no code names, and so `getattr` may reach."""
        pattern = re.compile(rf"(?!test_)(.*_)?{re.escape(name)}(_.*)?")
        alike = [
            each
            for each in self._heap.all_functions
            if pattern.fullmatch(each.__name__) and each.__name__ not in self._heap.names_in_code
        ]
        held = [each for entry in entries for each in (entry.function, *_enclosed(entry.function))]
        places = {_place(each) for each in held if type(each) is FunctionType}
        return [
            each
            for each in self._candidates(alike, parameters)
            if _fit(each.function, parameters) > 1 and _place(each.function) not in places
        ]

    def _candidates(self, holders: Iterable[Any], parameters: set[str]) -> list[Candidate]:
        found: dict[tuple[int, int], Candidate] = {}
        for holder in holders:
            with contextlib.suppress(Exception):  # CannotWatch, or an odd object of the app's
                functions = lookup.functions_of(
                    holder, self._heap.is_apps, searches=lookup.is_tool_class(type(holder))
                )
                for function in _bodies(list(filter(self._heap.is_apps, functions)), parameters):
                    found[id(holder), id(function)] = Candidate(holder, function)
        return list(found.values())


def _by_key(entries: Sequence[Candidate], name: str, parameters: set[str]) -> Match:
    """Judge the entries of a dict whose functions have other names than the tool."""
    place = _place(entries[0].function)
    if any(_may_serve(each.function, name, parameters) for each in entries):
        return Match(entries, only_by_key=place)
    doubt = f"a dict holds {place} under its name, but that is not seen to take its arguments"
    return Match(entries, doubt)


def _may_serve(function: FunctionType, name: str, parameters: set[str]) -> bool:
    """Say whether a function's own code ties it to the tool, unlike one that shortens results."""
    code = function.__code__
    taken = _parameters_of(function)
    if name in function.__name__ or parameters & taken or code.co_flags & inspect.CO_VARKEYWORDS:
        return True
    if {name, *parameters} & {*code.co_names, *texts_in(code.co_consts)}:
        return True
    steps = list(dis.get_instructions(function))
    # Newer Pythons load two variables in one step.
    loaded = texts_in(tuple(step.argval for step in steps if "LOAD_FAST" in step.opname))
    unpacks = any(step.opname == "CALL_FUNCTION_EX" for step in steps)
    return unpacks or not taken & {*loaded, *code.co_cellvars}


def _have_one_holder(candidates: Sequence[Candidate]) -> bool:
    return len({id(each.holder) for each in candidates}) == 1


def _place(function: FunctionType) -> str:
    code = function.__code__
    return f"{function.__name__}() at {os.path.basename(code.co_filename)}:{code.co_firstlineno}"


def _refers_to(function: FunctionType, name: str) -> bool:
    return name in (*function.__code__.co_names, *function.__code__.co_freevars)


def _enclosed(function: FunctionType) -> list[Any]:
    found = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is empty
            found.append(cell.cell_contents)
    return found


def _passed_on(entry: Candidate, name: str, same_named: Sequence[Candidate]) -> Candidate:
    """Look through a decorator's wrapper, or a lambda that only unpacks the arguments."""
    function, enclosed = entry.function, _enclosed(entry.function)
    if set(function.__code__.co_names) - _PASSING_ON == {name}:
        enclosed.append(function.__globals__.get(name))
    return next((each for each in same_named if any(each.function is e for e in enclosed)), entry)


def _bodies(functions: list[FunctionType], parameters: set[str]) -> list[FunctionType]:
    """Leave out a method that prepares the call to another, as a base class's `run` does."""

    def prepares(outer: FunctionType, inner: FunctionType) -> bool:
        classes = {each.__qualname__.rpartition(".")[0] for each in (outer, inner)}
        is_apart = len(classes) > 1 or _fit(outer, parameters) < _fit(inner, parameters)
        return is_apart and _refers_to(outer, inner.__name__)

    acting = [function for function in functions if not _only_declares(function)]
    return [outer for outer in acting if not any(prepares(outer, inner) for inner in acting)]


def _best(candidates: Sequence[Candidate], parameters: set[str]) -> list[Candidate]:
    """Return those whose parameters are most like the tool's."""
    best = max((_fit(each.function, parameters) for each in candidates), default=0)
    return [each for each in candidates if best and _fit(each.function, parameters) == best]


def _parameters_of(function: FunctionType) -> set[str]:
    code = function.__code__
    return set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self", "cls"}


def _fit(function: FunctionType, parameters: set[str]) -> int:
    code, taken = function.__code__, _parameters_of(function)
    if parameters <= taken:
        return 3 if parameters == taken else 2
    return int(len(taken) == 1 or bool(code.co_flags & inspect.CO_VARKEYWORDS))  # takes them as one


def _only_declares(function: FunctionType) -> bool:
    """Say whether a function is empty, and so only gives a framework a tool's schema."""
    if function.__code__.co_names == ("NotImplementedError",):
        return True
    steps = list(dis.get_instructions(function))
    return all(s.opname in _DOES_NOTHING and not (s.argval and "CONST" in s.opname) for s in steps)
