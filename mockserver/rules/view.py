"""A request sorted once into the parts that rules ask about, so that each rule stays cheap."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..dialects import Store
from ..model import Request
from ..values import as_dict, as_list, as_str

Raw = dict[str, Any]
is_name = re.compile(r"[a-zA-Z0-9_-]+").fullmatch
LONG_CONTENT = 2**20


@dataclass(frozen=True, slots=True)
class Context:
    """What a rule may know besides the request."""

    store: Store
    context_limit: int | None = None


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
        )
    except (KeyError, TypeError):
        return False


class View:
    def __init__(self, request: Request, context: Context) -> None:
        self.request, self.body = request, request.body
        self.store, self.context_limit = context.store, context.context_limit
        chat = request.api == "chat"
        self.messages = _numbered(self.body.get("messages")) if chat else []
        self.items = [] if chat else _numbered(self.body.get("input"))
        self.callers = [(i, m) for i, m in self.messages if m.get("tool_calls") is not None]
        # Nearly all of a long history is plainly right. These are the rest.
        self.odd_contents = [
            (i, m)
            for i, m in self.messages
            if not (
                (type(content := m.get("content")) is str and len(content) <= LONG_CONTENT)
                or (content is None and m.get("tool_calls") and m.get("role") == "assistant")
            )
        ]
        self.odd_calls = [
            (f"messages[{i}].tool_calls[{j}]", call)
            for i, message in self.callers
            for j, call in enumerate(as_list(message["tool_calls"]))
            if not _is_plain_call(call)
        ]
        self.memo: dict[str, Any] = {}  # for a scan that several rules share

    @cached_property
    def tools(self) -> list[tuple[int, Raw]]:
        return _numbered(self.body.get("tools"))

    @cached_property
    def functions(self) -> list[tuple[str, Raw]]:
        """Each function's definition, with its path."""
        if self.request.api != "chat":
            return [(f"tools[{i}]", t) for i, t in self.tools if t.get("type") == "function"]
        legacy = [(f"functions[{i}]", f) for i, f in _numbered(self.body.get("functions"))]
        tools = [(i, t.get("function")) for i, t in self.tools if t.get("type") == "function"]
        return [(f"tools[{i}].function", f) for i, f in tools if isinstance(f, dict)] + legacy

    def given(self, key: str) -> bool:
        return self.body.get(key) is not None


def name_of(call: Any) -> str:
    return as_str(as_dict(as_dict(call).get("function")).get("name"))
