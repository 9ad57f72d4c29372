"""The endpoints beside the Responses API: stored state, compaction and token counts."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.openai import frames
from tooldrill.mockserver.dialects.rules import Memory
from tooldrill.mockserver.model import ApiError, Incoming, Usage, Wire
from tooldrill.mockserver.support import ids, values

from . import reading, writing
from .compaction import Compactions
from .store import Item, Store

_PAGE, _LONGEST_PAGE = 20, 100
_SUMMARY_TOKENS = 25
_Body = dict[str, Any]


class _Refused(Exception):
    def __init__(self, message: str, param: str | None = None, status: int = 400) -> None:
        self.error = ApiError(message, param, status=status)


def _not_found(kind: str, key: str) -> _Refused:
    return _Refused(f"{kind} with id '{key}' not found.", status=404)


class _Call:
    """One request. Each public method is an endpoint, and takes the ids in its path."""

    def __init__(self, incoming: Incoming, memory: Memory) -> None:
        self._memory, self._store = memory, memory.of(Store)
        self._body = values.loaded(incoming.body)
        self._query = dict(parse_qsl(incoming.query))

    def count_tokens(self) -> _Body:
        count = tokens.estimate(reading.parse(self._body, self._memory))
        return {"object": "response.input_tokens", "input_tokens": count}

    def compact(self) -> _Body:
        previous = values.as_str(self._body.get("previous_response_id"))
        if previous and not self._store.foreign and not self._store.knows(previous):
            message = f"Previous response with id '{previous}' not found."
            raise _Refused(message, "previous_response_id")
        read = tokens.estimate(reading.parse(self._body, self._memory))
        return {
            "id": f"resp_{ids.hexadecimal(50)}",
            "object": "response.compaction",
            "created_at": int(time.time()),
            "output": self._memory.of(Compactions).compact(self._store.history(self._body)),
            "usage": writing.usage(Usage(read, _SUMMARY_TOKENS)),
        }

    def response(self, key: str) -> _Body:
        if (response := self._store.described(key, "response")) is None:
            raise _not_found("Response", key)
        return response

    def delete_response(self, key: str) -> _Body:
        self.response(key)
        self._store.drop(key)
        return {"id": key, "object": "response.deleted", "deleted": True}

    def cancel_response(self, key: str) -> _Body:
        self.response(key)
        raise _Refused("Cannot cancel a completed response.")

    def input_items(self, key: str) -> _Body:
        outputs = len(self.response(key).get("output") or ())
        listed = self._store.listed(key)
        return self._page(listed[: len(listed) - outputs])

    def create_conversation(self) -> _Body:
        key, now = f"conv_{ids.hexadecimal(48)}", int(time.time())
        self._store.begin({"id": key, "object": "conversation", "created_at": now})
        self._store.extend(key, values.dicts(self._body.get("items")))
        return self.update_conversation(key)

    def conversation(self, key: str) -> _Body:
        if (conversation := self._store.described(key, "conversation")) is None:
            raise _not_found("Conversation", key)
        return conversation

    def update_conversation(self, key: str) -> _Body:
        self.conversation(key)["metadata"] = self._body.get("metadata") or {}
        return self.conversation(key)

    def delete_conversation(self, key: str) -> _Body:
        self.conversation(key)
        self._store.drop(key)
        return {"id": key, "object": "conversation.deleted", "deleted": True}

    def items(self, key: str) -> _Body:
        self.conversation(key)
        return self._page(self._store.listed(key))

    def add_items(self, key: str) -> _Body:
        self.conversation(key)
        return _listing(self._store.extend(key, values.dicts(self._body.get("items"))))

    def item(self, key: str, item_id: str) -> _Body:
        self.conversation(key)
        listed = self._store.listed(key)
        return listed[_index(listed, item_id)]

    def delete_item(self, key: str, item_id: str) -> _Body:
        conversation = self.conversation(key)
        self._store.remove(key, _index(self._store.listed(key), item_id))
        return conversation

    def _page(self, items: list[Item]) -> _Body:
        limit = self._query.get("limit", str(_PAGE))
        if not re.fullmatch("[0-9]{1,3}", limit) or not 1 <= int(limit) <= _LONGEST_PAGE:
            raise _Refused(f"Invalid 'limit': it must be from 1 to {_LONGEST_PAGE}.", "limit")
        items = items if self._query.get("order") == "asc" else items[::-1]
        if after := self._query.get("after"):
            items = items[_index(items, after) + 1 :]
        return _listing(items[: int(limit)], more=len(items) > int(limit))


def _index(items: list[Item], item_id: str) -> int:
    for index, item in enumerate(items):
        if item["id"] == item_id:
            return index
    raise _not_found("Item", item_id)


def _listing(items: list[Item], *, more: bool = False) -> _Body:
    first, last = (items[0]["id"], items[-1]["id"]) if items else (None, None)
    return {"object": "list", "data": items, "first_id": first, "last_id": last, "has_more": more}


_ENDPOINTS: dict[str, Callable[..., _Body]] = {
    "POST /responses/input_tokens": _Call.count_tokens,
    "POST /responses/compact": _Call.compact,
    "GET /responses/*": _Call.response,
    "DELETE /responses/*": _Call.delete_response,
    "POST /responses/*/cancel": _Call.cancel_response,
    "GET /responses/*/input_items": _Call.input_items,
    "POST /conversations": _Call.create_conversation,
    "GET /conversations/*": _Call.conversation,
    "POST /conversations/*": _Call.update_conversation,
    "DELETE /conversations/*": _Call.delete_conversation,
    "GET /conversations/*/items": _Call.items,
    "POST /conversations/*/items": _Call.add_items,
    "GET /conversations/*/items/*": _Call.item,
    "DELETE /conversations/*/items/*": _Call.delete_item,
}


def answer(incoming: Incoming, memory: Memory) -> Wire | None:
    if "stream=true" in incoming.query:
        return None  # a stored response is not streamed again
    for route, endpoint in _ENDPOINTS.items():
        method, path = route.split()
        found = re.search(path.replace("*", "([^/]+)") + "$", incoming.path)
        if found and method == incoming.method:
            try:
                return frames.plain(endpoint(_Call(incoming, memory), *found.groups()))
            except _Refused as refused:
                return frames.render_error(refused.error)
    return None
