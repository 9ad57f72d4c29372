"""Tell the weather: `tools`, streamed and async, with parallel calls.

python examples/weather_app.py "What is the weather in Tokyo and in Paris?" [--plain]
"""

import asyncio
import json
import sys
from typing import Any

import jsonschema_rs
from openai import AsyncOpenAI

MAX_ROUNDS = 10
CUT_OFF = "... (the answer was cut off)"
CELSIUS = {"Tokyo": 18, "Paris": 12}
PARAMETERS: Any = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "unit": {"type": "string", "enum": ["°C", "°F"]}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS: list[Any] = [
    {
        "type": "function",
        "function": {
            "name": "get_weather",
            "description": "Get the current weather in a city",
            "parameters": PARAMETERS,
        },
    }
]


class GaveUp(Exception):
    pass


async def get_weather(city: str, unit: str = "°C") -> dict[str, Any]:
    celsius = CELSIUS.get(city, 20)
    degrees = celsius if unit == "°C" else round(celsius * 9 / 5 + 32)
    return {"city": city, "temperature": degrees, "unit": unit}


FUNCTIONS = {"get_weather": get_weather}


async def run_tool(function: dict[str, str]) -> str:
    try:
        if function["name"] not in FUNCTIONS:
            raise LookupError(f"there is no tool {function['name']}")
        args = json.loads(function["arguments"] or "{}")
        jsonschema_rs.validate(PARAMETERS, args)
        result = await FUNCTIONS[function["name"]](**args)
    except Exception as error:
        result = {"error": str(error).partition("\n")[0]}
    return json.dumps(result, ensure_ascii=False, default=str)


async def plain_turn(client: AsyncOpenAI, messages: list[Any]) -> tuple[str, list[Any]]:
    reply = await client.chat.completions.create(
        model="gpt-4o-mini", messages=messages, tools=TOOLS, max_tokens=200
    )
    message = reply.choices[0].message
    text, calls = message.content or "", [call.model_dump() for call in message.tool_calls or []]
    if reply.choices[0].finish_reason == "length" and not calls:
        text += CUT_OFF
    return text, calls


async def streamed_turn(client: AsyncOpenAI, messages: list[Any]) -> tuple[str, list[Any]]:
    stream = await client.chat.completions.create(
        model="gpt-4o-mini", messages=messages, tools=TOOLS, stream=True, max_tokens=200
    )
    text, finish_reason = "", None
    calls: dict[int, Any] = {}
    async for chunk in stream:
        for choice in chunk.choices:
            text += choice.delta.content or ""
            finish_reason = finish_reason or choice.finish_reason
            for part in choice.delta.tool_calls or []:
                empty = {
                    "id": part.id,
                    "type": "function",
                    "function": {"name": "", "arguments": ""},
                }
                function = calls.setdefault(part.index, empty)["function"]
                if part.function:
                    function["name"] += part.function.name or ""
                    function["arguments"] += part.function.arguments or ""
    if finish_reason is None:
        raise GaveUp("the reply broke off")
    if finish_reason == "length" and not calls:
        text += CUT_OFF
    return text, list(calls.values())


async def ask(question: str, *, plain: bool = False) -> str:
    next_turn = plain_turn if plain else streamed_turn
    messages: list[Any] = [{"role": "user", "content": question}]
    async with AsyncOpenAI() as client:
        for _ in range(MAX_ROUNDS):
            text, calls = await next_turn(client, messages)
            if not calls:
                return text or "No answer came."
            messages.append({"role": "assistant", "content": text or None, "tool_calls": calls})
            results = await asyncio.gather(*(run_tool(call["function"]) for call in calls))
            for call, result in zip(calls, results, strict=True):
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise GaveUp(f"no answer after {MAX_ROUNDS} rounds")


if __name__ == "__main__":
    print(asyncio.run(ask(sys.argv[1], plain="--plain" in sys.argv)))
