import asyncio
import sys

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from places import geocoding, get_map

agent = FunctionAgent(
    tools=[geocoding, get_map], llm=OpenAI(model="gpt-4o-mini"), streaming="--stream" in sys.argv
)


async def main():
    print(await agent.run(sys.argv[1]))


asyncio.run(main())
