"""A server on the official Python SDK, of either version. Usage: shop.py LOG [PORT]"""

import sys

from typing_extensions import TypedDict

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

shop = MCPServer("shop")


class Cancelled(TypedDict):
    cancelled: str
    refund: int


def log(tool, number):
    with open(sys.argv[1], "a", encoding="utf-8") as file:
        print(tool, ascii(number), file=file)


@shop.tool()
def get_order(number: str) -> str:
    """Look an order up."""
    log("get_order", number)
    return f"Order {number} has shipped."


@shop.tool()
def cancel_order(number: str) -> Cancelled:
    """Cancel an order."""
    log("cancel_order", number)
    return {"cancelled": number, "refund": 5}


if len(sys.argv) > 2:
    shop.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    shop.run()
