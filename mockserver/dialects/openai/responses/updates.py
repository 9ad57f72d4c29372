"""`configuration_update` items, which change a request's settings from inside its input."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.support.values import as_dict, as_str, dicts

from .store import Item


def among(items: list[Item]) -> list[Item]:
    return [item for item in items if item.get("type") == "configuration_update"]


def applied(body: dict[str, Any], updates: list[Item]) -> dict[str, Any]:
    """Return the request's body with the `tools` and `text` that hold after these updates."""
    if not updates:
        return body
    defined = {_key(tool): tool for tool in dicts(body.get("tools"))}
    active, text = dict(defined), body.get("text")
    for update in updates:
        text = update.get("text") or text
        change = as_dict(update.get("tools"))
        if "replace" in change:
            active.clear()
        for entry in dicts(change.get("replace")) + dicts(change.get("add")):
            if definition := as_dict(entry.get("definition")):
                defined[_key(definition)] = definition
            if (key := _key(definition or as_dict(entry.get("reference")))) in defined:
                active[key] = defined[key]
        for reference in dicts(change.get("remove")):
            active.pop(_key(reference), None)
    return {**body, "tools": list(active.values()), "text": text}


def _key(tool: dict[str, Any]) -> tuple[str, str, str]:
    """Identify a tool by what its definition and a reference to it have in common."""
    return as_str(tool.get("type")), as_str(tool.get("namespace")), as_str(tool.get("name"))
