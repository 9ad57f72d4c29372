"""Watches and stubs the tools that an app takes from MCP servers.

Two kinds of peer see the app's MCP calls: `tooldrill mcp` (relay.py), and the hook in the official
Python client (spy/mcp_client.py). Neither decides anything. Each asks the drill's process (hub.py)
about every call, and the run's `McpWatch` (watch.py) records the call and says how to answer it.

`tooldrill mcp` must start quickly, so relay.py, own_server.py, jsonrpc.py and discovery.py import
nothing from `mockserver`. No module here imports the `mcp` package.
"""
