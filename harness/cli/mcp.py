"""The command `tooldrill mcp`."""

from __future__ import annotations

import sys
from argparse import Namespace

from tooldrill.harness.mcp import stdio


def mcp(options: Namespace) -> int:
    if options.command:
        return stdio.run_server(options.command)
    if sys.stdin.isatty():
        print(
            "tooldrill: this is an MCP server, and it is waiting for a host's messages. Put "
            "`tooldrill mcp` among your app's MCP servers, and audit the app. Ctrl-D ends it.",
            file=sys.stderr,
        )
    return stdio.serve_own_tools()
