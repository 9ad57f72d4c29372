import asyncio
import os
import sys

from agents import Agent, Runner
from agents.mcp import MCPServerStdio


async def main():
    command = {"command": sys.argv[1], "args": sys.argv[2:]}
    async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
        agent = Agent("Shop", model="gpt-4o-mini", mcp_servers=[server])
        return await Runner.run(agent, os.environ["TOOLDRILL_PROMPT"])


print(asyncio.run(main()).final_output)
