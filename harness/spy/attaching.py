"""Attaches the spy to the tools that a request offers, in the process that has their functions."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType

from .hooks import Stub
from .lookup import CannotWatch
from .spy import Spy
from .tool_search import Match, find

_HANDS_OFF = re.compile(r"\b(Command|\w*Agent|Hand[Oo]ff)\b")
_HAND_OFF_NAME = re.compile(r"(transfer_(back_)?to|hand_?off)(_|$)")
Definition = tuple[str, int, str]  # a function's file name, first line and name


@dataclass
class ToolPlan:
    """Says how the spy is to stub one tool, if at all."""

    parameters: Collection[str]
    stub: Stub | None = None  # only for a function that we are certain of
    named_by_user: bool = False  # the user has named the tool, so a function of that name will do
    fallback: Stub | None = None  # a drill's own stub, which is for any function that is watched


@dataclass
class Attachment:
    """Says whether the spy found one tool's function, and whether it stubbed it."""

    watched: bool = False
    certain: bool = False  # a tool object or a registry holds the function, or the user gave it
    stubbed: bool = False
    doubt: str = ""  # why it is not certain, or cannot be stubbed
    lasting: bool = True  # false for a closure, of which the app may make new ones
    only_by_key: str = ""  # the function, if nothing but a dict's key ties it to the tool
    definitions: Sequence[Definition] = ()  # of the functions that are stubbed


def definition_of(code: CodeType) -> Definition:
    """Identify a function in a way that holds in another process of the same app."""
    return os.path.basename(code.co_filename), code.co_firstlineno, code.co_name


def attach(
    spy: Spy, tools: Mapping[str, ToolPlan], is_own: Callable[[str], bool]
) -> dict[str, Attachment]:
    matches = find({name: wanted.parameters for name, wanted in tools.items()}, is_own)
    return {name: _take(spy, name, matches[name], wanted) for name, wanted in tools.items()}


def _take(spy: Spy, name: str, match: Match, wanted: ToolPlan) -> Attachment:
    try:
        for holder, function in match.candidates:
            spy.watch(holder, name, [function])
    except CannotWatch as error:
        return Attachment(doubt=str(error))
    functions = [candidate.function for candidate in match.candidates]
    if not functions:
        return Attachment(doubt=match.doubt)
    lasting = all("<locals>" not in function.__qualname__ for function in functions)
    found = Attachment(True, not match.doubt or wanted.named_by_user, False, match.doubt, lasting)
    if wanted.stub and any(_hands_off(name, function, wanted) for function in functions):
        found.doubt = "it may hand the conversation to another agent"
    else:
        found.stubbed = found.certain and wanted.stub is not None
    if found.stubbed:
        found.only_by_key = match.only_by_key
        found.definitions = [definition_of(function.__code__) for function in functions]
    spy.assign(name, wanted.stub if found.stubbed else wanted.fallback)
    return found


def _hands_off(name: str, function: FunctionType, wanted: ToolPlan) -> bool:
    """Say whether the tool hands the conversation to another agent.

    A made-up value cannot stand for the agent or the command that such a tool returns.
    """
    if wanted.stub and not wanted.stub.made_up:
        return False
    code = function.__code__
    returns = str(function.__annotations__.get("return", ""))
    by_code = _HANDS_OFF.search(returns) or {"Command", "Handoff"} & set(code.co_names)
    return bool(by_code or (_HAND_OFF_NAME.match(name) and not wanted.parameters))
