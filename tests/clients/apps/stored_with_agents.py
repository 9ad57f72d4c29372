"""One turn of a chat in SQLite: `stored_with_agents.py DATABASE CHAT QUESTION`."""

import asyncio
import sys

from agents import Agent, Runner, SQLiteSession, function_tool
from places import geocoding, get_map

database, chat, question = sys.argv[1:4]
agent = Agent("Maps", model="gpt-4o-mini", tools=[function_tool(geocoding), function_tool(get_map)])


async def main():
    result = Runner.run_streamed(agent, question, session=SQLiteSession(chat, database))
    async for _ in result.stream_events():
        pass
    return result


print(asyncio.run(main()).final_output)
