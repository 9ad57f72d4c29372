import asyncio
import sys

from agents import Agent, Runner, function_tool
from places import geocoding, get_map

agent = Agent("Maps", model="gpt-4o-mini", tools=[function_tool(geocoding), function_tool(get_map)])


async def main():
    if "--stream" not in sys.argv:
        return await Runner.run(agent, sys.argv[1])
    result = Runner.run_streamed(agent, sys.argv[1])
    async for _ in result.stream_events():
        pass
    return result


print(asyncio.run(main()).final_output)
