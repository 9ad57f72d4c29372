import asyncio
import os
import sys

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI


async def main():
    shop = {"transport": "stdio", "command": sys.argv[1], "args": sys.argv[2:]}
    tools = await MultiServerMCPClient({"shop": shop}).get_tools()
    agent = create_agent(ChatOpenAI(model="gpt-4o-mini"), tools=tools)
    question = {"role": "user", "content": os.environ["TOOLDRILL_PROMPT"]}
    return await agent.ainvoke({"messages": [question]})


print(asyncio.run(main())["messages"][-1].text)
