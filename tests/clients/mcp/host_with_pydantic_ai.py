import os
import sys

from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

shop = MCPToolset(StdioTransport(sys.argv[1], sys.argv[2:], keep_alive=False), init_timeout=60)
agent = Agent("openai:gpt-4o-mini", toolsets=[shop], retries=3)
print(agent.run_sync(os.environ["TOOLDRILL_PROMPT"]).output)
