"""A host that starts the same server for two shops. Usage: host_with_two_servers.py SERVER..."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from openai import AsyncOpenAI


async def ask(question, command):
    server = StdioServerParameters(command=command[0], args=command[1:])
    async with Client(server) as north, Client(server) as south, AsyncOpenAI() as model:
        shops, tools = {"north": north, "south": south}, []
        for shop, client in shops.items():
            for tool in (await client.list_tools()).tools:
                function = {"name": f"{shop}__{tool.name}", "parameters": tool.input_schema}
                tools.append({"type": "function", "function": function})
        messages = [{"role": "user", "content": question}]
        for _ in range(10):
            reply = await model.chat.completions.create(model="m", messages=messages, tools=tools)
            messages.append(message := reply.choices[0].message)
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                shop, _, name = call.function.name.partition("__")
                result = await shops[shop].call_tool(name, json.loads(call.function.arguments))
                text = result.content[0].text
                messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
    return "Too many rounds."


if __name__ == "__main__":
    print(asyncio.run(ask(os.environ["TOOLDRILL_PROMPT"], sys.argv[1:])))
