"""Compaction: `/responses/compact` replaces a history with the user's messages and one opaque item.

We remember what each such item stands for, so a script goes on where it was.
"""

from __future__ import annotations

from tooldrill.mockserver.support import ids
from tooldrill.mockserver.support.values import as_str

from .store import Item, in_full

_MOST_KEPT = 2000  # so that a server that runs for days stays small


class Compactions:
    def __init__(self, partial: bool) -> None:
        self._histories: dict[str, list[Item]] = {}  # by the item's encrypted content

    def compact(self, items: list[Item]) -> list[Item]:
        """Return the items that the app should send from now on in place of these."""
        content = f"gAAAAAB{ids.letters(93)}"
        self._histories[content] = self.expanded(items)
        if len(self._histories) > _MOST_KEPT:
            del self._histories[next(iter(self._histories))]
        summary = {"id": f"cmp_{ids.hexadecimal(50)}", "type": "compaction"}
        said = [in_full(item) for item in items if item.get("role") == "user"]
        return [*said, {**summary, "encrypted_content": content}]

    def expanded(self, items: list[Item]) -> list[Item]:
        """Put the history back in place of the last compaction, if we made that one."""
        for index in reversed(range(len(items) if self._histories else 0)):
            if items[index].get("type") == "compaction":
                history = self._histories.get(as_str(items[index].get("encrypted_content")))
                if history is None:
                    break
                instructions = [
                    item
                    for item in items[:index]
                    if item.get("role") in ("system", "developer") and item not in history
                ]
                return [*instructions, *history, *items[index + 1 :]]
        return items
