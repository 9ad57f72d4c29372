"""Finds the drill that `tooldrill mcp` runs under.

MCP hosts give a server almost none of their variables, so no variable can carry the drill's
address. Instead the drill keeps a file open that holds it, and `tooldrill mcp` looks through the
open files of its ancestor processes. The nearest drill wins.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from itertools import pairwise
from typing import Any

FILE_PREFIX, FILE_SUFFIX = "tooldrill-mcp-", ".address"


def find_drill() -> tuple[dict[str, Any], list[int]] | None:
    """Return the drill's address, and the ids of the processes between this one and the drill."""
    import psutil  # slow to import, and every drill imports this module

    lineage, ancestors = [os.getpid()], []
    with suppress(psutil.Error):  # a sandbox may hide them
        ancestors = psutil.Process().parents()
    for ancestor in ancestors:
        with suppress(psutil.Error, OSError, ValueError):  # such as another user's process
            for file in ancestor.open_files():
                name = os.path.basename(file.path)
                if name.startswith(FILE_PREFIX) and name.endswith(FILE_SUFFIX):
                    with open(file.path, "rb") as opened:
                        return json.load(opened), lineage
        lineage.append(ancestor.pid)
    return None


def has_relay_below() -> bool:
    """Say whether a `tooldrill mcp` is among our descendants.

    One that a pytest fixture has started finds the drill only when it gets its next message.
    """
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            for program, verb in pairwise(process.cmdline()):
                if verb == "mcp" and os.path.basename(program).startswith("tooldrill"):
                    return True
    return False
