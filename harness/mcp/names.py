"""Works out which of the tools that an app offers to the model belong to its MCP servers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from tooldrill.mockserver.model import Tool
from tooldrill.mockserver.support import values

from .jsonrpc import Message

_COMPARED_CHARACTERS = 60  # of a description, which a host may shorten


def may_be(offered: str, listed: str) -> bool:
    """Say whether a host may have made one name of the other, as `mcp__shop__get` of `get`."""
    return f"_{_plain(listed)}_" in f"_{_plain(offered)}_"


def likeliest(offered: str, listed: Iterable[str]) -> str | None:
    """Return the listed name that a host most likely made the offered one of.

    Most hosts put the server's name first, and that may also be the name of a tool.
    """
    fitting = [name for name in listed if may_be(offered, name)]
    return max(
        fitting,
        key=lambda name: (_plain(offered).endswith(_plain(name)), len(name), name),
        default=None,
    )


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold())


def certain(offered: Mapping[str, Tool], listed: Sequence[Message]) -> dict[str, str]:
    """Return the server's name for each offered tool that can only be one of the listed tools.

    The name alone is not enough. A coding agent may have a `read_file` of its own beside a
    server's, and a call to that one would really run.
    """
    found = {}
    for tool in offered.values():
        if name := likeliest(tool.name, (each["name"] for each in listed if _is_alike(tool, each))):
            found[tool.name] = name
    claims, servers = Counter(found.values()), Counter(each["name"] for each in listed)
    return {ours: theirs for ours, theirs in found.items() if claims[theirs] <= servers[theirs]}


def _is_alike(offered: Tool, listed: Message) -> bool:
    name = listed["name"]
    if not may_be(offered.name, name):
        return False
    if not _parameters(listed.get("inputSchema")) <= _parameters(offered.parameters):
        return False
    description = values.folded(values.as_str(listed.get("description")))[:_COMPARED_CHARACTERS]
    if description and offered.description:
        return description in values.folded(offered.description)
    # With no description to go by, `user` must not be taken for the end of `delete_user`.
    prefixed = offered.name.endswith(tuple(joint + name for joint in ("__", ".", "/", ":")))
    return offered.name == name or prefixed


def _parameters(schema: object) -> set[str]:
    return set(values.as_dict(values.as_dict(schema).get("properties")))
