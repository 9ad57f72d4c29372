import asyncio
import sys

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from weather import get_weather, list_cities


async def main():
    client = OpenAIChatCompletionClient(model="gpt-4o-mini")
    # By default the agent makes one round, and the tool's result is its answer.
    agent = AssistantAgent(
        "forecaster", client, tools=[get_weather, list_cities], max_tool_iterations=20
    )
    result = await agent.run(task=sys.argv[1])
    print(result.messages[-1].to_text())
    await client.close()


asyncio.run(main())
