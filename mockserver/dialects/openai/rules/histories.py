"""Checking a long history against the table of shapes at little cost.

Each request repeats the one before, so only what it adds is checked. Of that, most is plainly
right, and is spared the walk through the table.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_list

from .shapes import Walk
from .view import LONG_CONTENT, Raw, View

_KEPT = 4  # histories of one session
_SPEAKERS = ("user", "assistant", "system", "developer")
_SPOKEN = {"role", "content"}
_KEYS = {"assistant": {*_SPOKEN, "tool_calls"}, "tool": {*_SPOKEN, "tool_call_id"}}
_HARMLESS = {"name": str, "annotations": list, "reasoning_content": str}
_CALL_KEYS = {"type", "call_id", "name", "arguments", "id", "status"}


class Histories:
    def __init__(self, partial: bool) -> None:
        self._recent: deque[tuple[str, list[Any], list[ApiError]]] = deque(maxlen=_KEPT)

    def errors_in(self, view: View) -> list[ApiError]:
        api = view.request.dialect
        key, unusual = ("messages", _odd_messages) if api == "chat" else ("input", _odd_items)
        entries, walk, start = as_list(view.body.get(key)), Walk(api), 0
        for place, (its_api, earlier, errors) in enumerate(self._recent):
            if its_api == api and entries[: len(earlier)] == earlier:
                start, walk.errors = len(earlier), list(errors)
                del self._recent[place]
                break
        walk.entries(key, unusual(view, start))
        if entries:
            self._recent.appendleft((api, entries, walk.errors))
        return walk.errors


def _odd_messages(view: View, start: int) -> Iterator[tuple[int, Raw]]:
    odd = {i for i, _ in (*view.odd_contents, *(view.odd_callers if view.odd_calls else ()))}
    no_messages = {i for i, _ in view.odd_roles}
    for i, message in enumerate(view.messages[start:], start):
        if i in no_messages:
            continue
        if i in odd:
            yield i, message
        elif not (keys := message.keys()) <= (usual := _KEYS.get(message["role"], _SPOKEN)):
            for key in keys - usual:
                if (value := message[key]) is not None and type(value) is not _HARMLESS.get(key):
                    yield i, message
                    break


def _odd_items(view: View, start: int) -> Iterator[tuple[int, Raw]]:
    return ((i, item) for i, item in view.items if i >= start and not _is_plain_item(item))


def _is_plain_item(item: Raw) -> bool:
    kind = item.get("type")
    if kind is None:
        return len(item) == 2 and item.get("role") in _SPEAKERS and type(item.get("content")) is str
    if kind == "function_call_output":
        output, call_id = item.get("output"), item.get("call_id")
        short = type(output) is str and len(output) <= LONG_CONTENT
        return len(item) == 3 and short and type(call_id) is str
    if kind != "function_call" or not item.keys() <= _CALL_KEYS:
        return False
    texts = item.get("call_id"), item.get("name"), item.get("arguments"), item.get("id", "")
    return item.get("status", "completed") == "completed" and set(map(type, texts)) == {str}
