import asyncio
import sys

from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient
from weather import get_weather, list_cities

agent = Agent(
    client=OpenAIChatClient(model="gpt-4o-mini"),
    instructions="Answer questions about the weather.",
    tools=[get_weather, list_cities],
)
print(asyncio.run(agent.run(sys.argv[1])))
