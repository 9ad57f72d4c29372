"""What the Responses API remembers between requests."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from tooldrill.mockserver.support.values import as_dict, as_str, dicts

Item = dict[str, Any]
_RESPONSES = 2000  # kept at once, so that a server's memory stays flat


@dataclass(slots=True)
class _Response:
    parent: _Response | None
    items: list[Item]  # its input and then its output
    whole: bool  # false where the chain starts at a response that we never saw
    keys: list[str]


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
        """The items that a request inherits, and whether they are all there."""
        response = self._responses.get(_parent(body))
        whole = response.whole if response else not _parent(body)
        chain = []
        while response:
            chain.append(response.items)
            response = response.parent
        return [item for items in reversed(chain) for item in items], whole

    def knows(self, response_id: str) -> bool:
        return response_id in self._responses

    def resolve(self, item: Item) -> Item:
        """The item that a reference stands for, where we have it."""
        stored = is_reference(item) and self.items.get(as_str(item.get("id")))
        return stored.item if stored else item

    def keep(self, body: dict[str, Any], response_id: str, output: list[Item]) -> None:
        if body.get("store") is False:
            return
        parent = self._responses.get(_parent(body))
        keys = [as_str(item.get("id")) for item in output]
        for index, item in enumerate(output):
            reasoned = index and output[index - 1].get("type") == "reasoning"
            self.items[keys[index]] = Stored(item, keys[index - 1] if reasoned else "")
        items = [*map(self.resolve, input_of(body)), *output]
        whole = parent.whole if parent else not _parent(body)
        self._responses[response_id] = _Response(parent, items, whole, keys)
        if conversation := _conversation(body):
            self._responses[conversation] = _Response(parent, items, whole, [])
            self._responses.move_to_end(conversation)
        while len(self._responses) > _RESPONSES:
            self.foreign = True
            for key in self._responses.popitem(last=False)[1].keys:
                self.items.pop(key, None)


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
