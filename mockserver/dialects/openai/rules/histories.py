"""Checking a history against the table of shapes. Entries of the usual shapes are skipped."""

from __future__ import annotations

from collections.abc import Iterator

from .shapes import Walk
from .view import LONG_CONTENT, Raw, View

_SPEAKERS = ("user", "assistant", "system", "developer")
_SPOKEN = {"role", "content"}
_KEYS = {"assistant": {*_SPOKEN, "tool_calls"}, "tool": {*_SPOKEN, "tool_call_id"}}
_HARMLESS = {"name": str, "annotations": list, "reasoning_content": str}
_CALL_KEYS = {"type", "call_id", "name", "arguments", "id", "status"}


def check_new_entries(view: View) -> None:
    """Add to the view's `misshapen`."""
    walk = Walk(view.request.dialect)
    if view.request.dialect == "chat":
        walk.entries("messages", _odd_messages(view, view.first_new))
    else:
        walk.entries("input", _odd_items(view, view.first_new))
    view.misshapen += walk.errors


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
