"""Tools that lie in a namespace, or that the model must search for before it calls them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tooldrill.mockserver.model import Call, Request
from tooldrill.mockserver.support import ids
from tooldrill.mockserver.support.values import as_str, dicts

from . import updates
from .store import Item, Store


def _functions(tools: object) -> Iterator[tuple[Item, Item]]:
    """Yield each tool with its entry in the list, which is itself or its namespace."""
    for entry in dicts(tools):
        inner = dicts(entry.get("tools")) if entry.get("type") == "namespace" else [entry]
        yield from ((tool, entry) for tool in inner)


class Catalogue:
    """Where each of a request's tools comes from."""

    def __init__(self, request: Request, store: Store) -> None:
        items = store.history(request.body)
        lists = [i["tools"] for i in items if "tools" in i and i.get("type") != "mcp_list_tools"]
        self._loaded = {as_str(t.get("name")): (t, e) for ts in lists for t, e in _functions(ts)}
        offered = list(_functions(updates.applied(request.body, updates.among(items)).get("tools")))
        self._all = {**self._loaded, **{as_str(t.get("name")): (t, e) for t, e in offered}}
        self._hosted = any(
            tool.get("type") == "tool_search" and tool.get("execution") != "client"
            for tool, _ in offered
        )

    def namespace(self, name: str) -> str:
        """Return the namespace of a call. A deferred tool that has none is its own namespace."""
        tool, entry = self._all.get(name, ({}, {}))
        return as_str(entry.get("name")) if entry is not tool or tool.get("defer_loading") else ""

    def search_for(self, calls: Sequence[Call]) -> list[Item]:
        """Make the items of the server's own search, if these calls need tools to be loaded."""
        new = [self._all[c.name] for c in calls if c.name in self._all.keys() - self._loaded.keys()]
        found = {as_str(e.get("name")): e for tool, e in new if tool.get("defer_loading")}
        if not (found and self._hosted):
            return []
        done = {"status": "completed", "call_id": None, "execution": "server"}
        search = {"id": f"tsc_{ids.hexadecimal(50)}", "type": "tool_search_call", **done}
        result = {"id": f"tso_{ids.hexadecimal(50)}", "type": "tool_search_output", **done}
        return [
            {**search, "arguments": {"paths": list(found)}},
            {**result, "tools": list(found.values())},
        ]
