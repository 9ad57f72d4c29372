"""What the Responses API remembers between requests."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from tooldrill.mockserver.support import ids
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

Item = dict[str, Any]
_RESPONSES = 2000  # kept at once, so that a server's memory stays flat
_PREFIXES = {
    "message": "msg",
    "function_call": "fc",
    "function_call_output": "fco",
    "custom_tool_call": "ctc",
    "custom_tool_call_output": "ctco",
    "reasoning": "rs",
}


@dataclass(slots=True)
class _Response:
    """Also the latest addition to a conversation."""

    parent: _Response | None
    items: list[Item]  # its input and then its output
    whole: bool  # false where the chain starts at a response that we never saw
    keys: list[str]
    described: Item = field(default_factory=dict)  # the response or conversation, as an object
    listed: list[Item] | None = None  # `items` as the API lists them, once that has been asked


@dataclass(slots=True)
class Stored:
    """An output item, and those that the API insists on seeing with it."""

    item: Item
    reasoning: str  # the id of the reasoning item just before it


class Store:
    def __init__(self, foreign: bool) -> None:
        self.foreign = foreign  # the server may know of responses that we do not
        self.items: dict[str, Stored] = {}
        self._responses: OrderedDict[str, _Response] = OrderedDict()

    def earlier(self, body: dict[str, Any]) -> tuple[list[Item], bool]:
        """Return the items that a request inherits, and whether we know them all."""
        chain = self._chain(_parent(body))
        whole = chain[-1].whole if chain else not _parent(body)
        return [item for response in chain for item in response.items], whole

    def history(self, body: dict[str, Any]) -> list[Item]:
        """Return the items that a request inherits and then its own, with references resolved."""
        return self.earlier(body)[0] + list(map(self.resolve, input_of(body)))

    def knows(self, response_id: str) -> bool:
        return response_id in self._responses

    def resolve(self, item: Item) -> Item:
        """Return the item that a reference stands for, if we have it."""
        stored = is_reference(item) and self.items.get(as_str(item.get("id")))
        return stored.item if stored else item

    def keep(
        self,
        body: dict[str, Any],
        response_id: str,
        output: list[Item],
        described: Item | None = None,
    ) -> None:
        if body.get("store") is False:
            return
        parent = self._responses.get(_parent(body))
        keys = [as_str(item.get("id")) for item in output]
        for index, item in enumerate(output):
            reasoned = index and output[index - 1].get("type") == "reasoning"
            self.items[keys[index]] = Stored(item, keys[index - 1] if reasoned else "")
        items = [*map(self.resolve, input_of(body)), *output]
        whole = parent.whole if parent else not _parent(body)
        self._put(response_id, _Response(parent, items, whole, keys, described or {}))
        if key := _conversation(body):
            # One that was made elsewhere is known from here on.
            about = self.described(key, "conversation") or {
                "id": key,
                "object": "conversation",
                "created_at": 0,
                "metadata": {},
            }
            self._put(key, _Response(parent, items, whole, [], about))

    def described(self, key: str, kind: str) -> Item | None:
        """Return a `response` or a `conversation` as the API gives it."""
        found = self._responses.get(key)
        return found.described if found and found.described.get("object") == kind else None

    def begin(self, conversation: Item) -> None:
        self._put(conversation["id"], _Response(None, [], True, [], conversation))

    def extend(self, conversation: str, items: list[Item]) -> list[Item]:
        """Add items to a conversation, and return them as the API lists them."""
        last = self._responses[conversation]
        added = _Response(last, list(map(self.resolve, items)), last.whole, [], last.described)
        self._put(conversation, added)
        return _listed(added)

    def remove(self, conversation: str, index: int) -> None:
        last, listed = self._responses[conversation], self.listed(conversation)
        items, _ = self.earlier({"conversation": conversation})
        del items[index], listed[index]
        self._put(conversation, _Response(None, items, last.whole, [], last.described, listed))

    def listed(self, key: str) -> list[Item]:
        """Return all the items up to the end of a response or a conversation."""
        return [item for link in self._chain(key) for item in _listed(link)]

    def drop(self, key: str) -> None:
        for item in self._responses.pop(key).keys:
            self.items.pop(item, None)

    def _chain(self, key: str) -> list[_Response]:
        chain, response = [], self._responses.get(key)
        while response:
            chain.append(response)
            response = response.parent
        return chain[::-1]

    def _put(self, key: str, response: _Response) -> None:
        self._responses[key] = response
        self._responses.move_to_end(key)
        while len(self._responses) > _RESPONSES:
            self.foreign = True
            self.drop(next(iter(self._responses)))


def _listed(response: _Response) -> list[Item]:
    if response.listed is None:
        response.listed = list(map(in_full, response.items))
    return response.listed


def in_full(item: Item) -> Item:
    """Add the id, the type and the parts that an app may leave out of what it sends."""
    kind, content = as_str(item.get("type")) or "message", item.get("content")
    full = {"status": "completed", **item, "type": kind} if kind != "reasoning" else dict(item)
    if not as_str(item.get("id")):
        full["id"] = f"{_PREFIXES.get(kind, 'item')}_{ids.hexadecimal(50)}"
    if kind == "message" and isinstance(content, str):
        said = {"type": "output_text", "annotations": [], "logprobs": []}
        part = said if item.get("role") == "assistant" else {"type": "input_text"}
        full["content"] = [{**part, "text": content}]
    return full


def input_of(body: dict[str, Any]) -> list[Item]:
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else dicts(given)


def is_reference(item: Item) -> bool:
    kind = item.get("type")
    return kind == "item_reference" or (kind is None and "role" not in item and "id" in item)


def _conversation(body: dict[str, Any]) -> str:
    given = body.get("conversation")
    return as_str(given) or as_str(as_dict(given).get("id"))


def _parent(body: dict[str, Any]) -> str:
    return as_str(body.get("previous_response_id")) or _conversation(body)
