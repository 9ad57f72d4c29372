"""Commands for the tests' MCP host and server."""

import sys
from pathlib import Path

HERE = Path(__file__).parent
TOOLDRILL_MCP = [sys.executable, "-m", "tooldrill", "mcp"]
GET, CANCEL = "mcp__shop__get_order", "mcp__shop__cancel_order"


def server(folder):
    return [sys.executable, "-I", "-S", str(HERE / "mcp_server.py"), str(folder / "ran.log")]


def relayed(folder):
    return [*TOOLDRILL_MCP, "--", *server(folder)]


def host(command, bug="none"):
    """With -I, the spy cannot get inside it, as it cannot inside an app in another language."""
    return [sys.executable, "-I", "-S", str(HERE / "mcp_host.py"), bug, *command]


def really_ran(folder):
    log = folder / "ran.log"
    return log.read_text(encoding="utf-8").splitlines() if log.exists() else []
