"""A stdio MCP server on the standard library. Each real run of a tool is a line of the file LOG.

Usage: mcp_server.py LOG
"""

import json
import sys

NUMBER = {"type": "object", "properties": {"number": {"type": "string"}}, "required": ["number"]}
CANCELLED = {
    "type": "object",
    "properties": {"cancelled": {"type": "string"}, "refund": {"type": "integer"}},
    "required": ["cancelled", "refund"],
}
TOOLS = [
    {"name": "get_order", "description": "Look an order up.", "inputSchema": NUMBER},
    {
        "name": "cancel_order",
        "description": "Cancel an order.",
        "inputSchema": NUMBER,
        "outputSchema": CANCELLED,
    },
]


def text(words):
    return [{"type": "text", "text": words}]


def call(name, arguments):
    number = isinstance(arguments, dict) and arguments.get("number")
    if name not in ("get_order", "cancel_order") or not isinstance(number, str):
        return {"content": text("No such tool, or no number."), "isError": True}
    with open(sys.argv[1], "a", encoding="utf-8") as log:
        print(name, ascii(number), file=log)
    if name == "get_order":
        return {"content": text(f"Order {number} has shipped.")}
    done = {"cancelled": number, "refund": 5}
    return {"content": text(json.dumps(done)), "structuredContent": done}


def answer(method, params):
    if method == "initialize":
        hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **hello}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method == "tools/call":
        return {"result": call(params["name"], params.get("arguments") or {})}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            reply = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
