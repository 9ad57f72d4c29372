"""A request sorted once into the parts that rules ask about, so that each rule stays cheap."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tooldrill.mockserver.dialects import rules
from tooldrill.mockserver.dialects.rules import Context
from tooldrill.mockserver.model import ApiError, Request
from tooldrill.mockserver.support.values import as_dict, as_list, as_str

Raw = dict[str, Any]
is_name = re.compile(r"[a-zA-Z0-9_-]+").fullmatch
ROLES = ("system", "assistant", "user", "function", "tool", "developer")
_KEPT = 4  # histories of one session
LONG_CONTENT = 2**20
HISTORY = ("messages", "input", "previous_response_id", "instructions")


def _numbered(value: Any) -> list[tuple[int, Raw]]:
    return [(index, item) for index, item in enumerate(as_list(value)) if isinstance(item, dict)]


def _is_plain_call(call: Any) -> bool:
    try:
        function = call["function"]
        return bool(
            call["type"] == "function"
            and type(function["arguments"]) is str
            and type(call["id"]) is str
            and len(call["id"]) <= 40
            and is_name(function["name"])
            and len(call) + len(function) == 5
        )
    except (KeyError, TypeError):
        return False


class _Recent:
    """A session's latest histories, each with what was found in it."""

    def __init__(self, partial: bool) -> None:
        self._kept: deque[tuple[str, list[Any], Sequence[list[Any]]]] = deque(maxlen=_KEPT)

    def carry_over(self, api: str, entries: list[Any], found: Sequence[list[Any]]) -> int:
        """Fill `found` from the history that this one goes on from, and give that one's length."""
        known = 0
        for place, (its_api, earlier, its_found) in enumerate(self._kept):
            if its_api == api and entries[: len(earlier)] == earlier:
                known = len(earlier)
                for new, old in zip(found, its_found, strict=True):
                    new += old
                del self._kept[place]
                break
        if entries:
            self._kept.appendleft((api, entries, found))
        return known


class View(rules.View):
    def __init__(self, request: Request, context: Context) -> None:
        super().__init__(request, context)
        chat = request.dialect == "chat"
        self.messages = as_list(self.body.get("messages")) if chat else []
        self.items = [] if chat else _numbered(self.body.get("input"))
        # Nearly all of a long history is plainly right. These are the rest.
        self.odd_callers: list[tuple[int, Raw]] = []  # with anything but one plain call
        self.odd_roles: list[tuple[int, Any]] = []
        self.odd_contents: list[tuple[int, Raw]] = []
        self.odd_calls: list[tuple[str, Any]] = []
        self.misshapen: list[ApiError] = []  # by the table of shapes, which adds to them
        # Each request repeats the one before, so only the entries from this one on are looked at.
        self.first_new = context.memory.of(_Recent).carry_over(
            request.dialect,
            self.messages if chat else as_list(self.body.get("input")),
            (self.odd_callers, self.odd_roles, self.odd_contents, self.odd_calls, self.misshapen),
        )
        self._sort()

    def _sort(self) -> None:
        for i, message in enumerate(self.messages[self.first_new :], self.first_new):
            if type(message) is not dict or (role := message.get("role")) not in ROLES:
                self.odd_roles.append((i, message))
                continue
            content, calls = message.get("content"), message.get("tool_calls")
            if calls is not None and (
                type(calls) is not list or len(calls) != 1 or not _is_plain_call(calls[0])
            ):
                self._sort_calls(i, message)
            if type(content) is not str or len(content) > LONG_CONTENT:
                if not (calls and content is None and role == "assistant"):
                    self.odd_contents.append((i, message))

    def _sort_calls(self, i: int, message: Raw) -> None:
        self.odd_callers.append((i, message))
        for j, call in enumerate(as_list(message["tool_calls"])):
            if not _is_plain_call(call):
                self.odd_calls.append((f"messages[{i}].tool_calls[{j}]", call))

    @cached_property
    def tools(self) -> list[tuple[int, Raw]]:
        return _numbered(self.body.get("tools"))

    @cached_property
    def functions(self) -> list[tuple[str, Raw]]:
        """List each function's definition, with its path."""
        if self.request.dialect != "chat":
            listed = [(f"tools[{i}]", t) for i, t in self.tools]
            for path, space in [entry for entry in listed if entry[1].get("type") == "namespace"]:
                listed += [(f"{path}.tools[{j}]", t) for j, t in _numbered(space.get("tools"))]
            return [(path, t) for path, t in listed if t.get("type") == "function"]
        legacy = [(f"functions[{i}]", f) for i, f in _numbered(self.body.get("functions"))]
        tools = [(i, t.get("function")) for i, t in self.tools if t.get("type") == "function"]
        return [(f"tools[{i}].function", f) for i, f in tools if isinstance(f, dict)] + legacy

    def given(self, key: str) -> bool:
        return self.body.get(key) is not None


def name_of(call: Any) -> str:
    return as_str(as_dict(as_dict(call).get("function")).get("name"))
