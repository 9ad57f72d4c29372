"""A host on the official Python client. Usage: host_with_sdk.py (URL | SERVER...)"""

import asyncio
import json
import os
import sys

from mcp import Client, MCPError, StdioServerParameters
from openai import AsyncOpenAI


async def use(client, call):
    try:
        arguments = json.loads(call.function.arguments or "{}")
        if not isinstance(arguments, dict):
            raise ValueError("the arguments are not an object")
        result = await client.call_tool(call.function.name, arguments)
    except (ValueError, MCPError) as error:
        return f"Error: {error}"
    parts = [block.text if block.type == "text" else f"[{block.type}]" for block in result.content]
    return "\n".join(parts) or "The tool gave no content."


async def ask(question, server):
    if not server[0].startswith("http://"):
        server = [StdioServerParameters(command=server[0], args=server[1:])]
    async with Client(server[0]) as client, AsyncOpenAI() as model:
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
            for tool in (await client.list_tools()).tools
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        messages = [{"role": "user", "content": question}]
        for _ in range(10):
            reply = await model.chat.completions.create(
                model="gpt-4o", messages=messages, tools=tools
            )
            messages.append(message := reply.choices[0].message)
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                result = await use(client, call)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "Too many rounds."


if __name__ == "__main__":
    print(asyncio.run(ask(os.environ["TOOLDRILL_PROMPT"], sys.argv[1:])))
