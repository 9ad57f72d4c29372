"""Show a map of a place: legacy `functions`, and one call that needs another's result.

python examples/map_app.py 東京駅の地図を見せて
"""

import json
import sys
from typing import Any

import jsonschema_rs
from openai import OpenAI

MAX_ROUNDS = 10
PLACES = {"東京駅": (35.681236, 139.767125), "大阪駅": (34.702485, 135.495951)}


def geocoding(address: str) -> dict[str, Any]:
    if address not in PLACES:
        return {"error": f"{address} が見つかりません"}
    lat, lng = PLACES[address]
    return {"lat": lat, "lng": lng}


def get_map(lat: float, lng: float) -> str:
    return f"https://maps.example/?q={lat},{lng}"


TOOLS: dict[str, Any] = {"geocoding": geocoding, "get_map": get_map}
FUNCTIONS: list[Any] = [
    {
        "name": "geocoding",
        "description": "住所や地名から緯度と経度を調べる",
        "parameters": {
            "type": "object",
            "properties": {"address": {"type": "string"}},
            "required": ["address"],
            "additionalProperties": False,
        },
    },
    {
        "name": "get_map",
        "description": "緯度と経度から地図の URL を作る",
        "parameters": {
            "type": "object",
            "properties": {"lat": {"type": "number"}, "lng": {"type": "number"}},
            "required": ["lat", "lng"],
            "additionalProperties": False,
        },
    },
]
SCHEMAS = {function["name"]: function["parameters"] for function in FUNCTIONS}


class GaveUp(Exception):
    pass


def run_tool(name: str, arguments: str) -> Any:
    """Whatever goes wrong becomes the result, so that the model can try again."""
    if name not in TOOLS:
        return {"error": f"unknown function {name}"}
    try:
        args = json.loads(arguments or "{}")
    except json.JSONDecodeError as error:
        return {"error": f"invalid JSON: {error}"}
    try:
        jsonschema_rs.validate(SCHEMAS[name], args)
        return TOOLS[name](**args)
    except Exception as error:
        return {"error": str(error).partition("\n")[0]}


def ask(question: str) -> str:
    client = OpenAI()
    messages: list[Any] = [{"role": "user", "content": question}]
    for _ in range(MAX_ROUNDS):
        reply = client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, functions=FUNCTIONS
        )
        message = reply.choices[0].message
        if message.function_call is None:
            return message.content or message.refusal or "回答がありませんでした"
        call = message.function_call
        result = json.dumps(run_tool(call.name, call.arguments), ensure_ascii=False, default=str)
        messages += [message, {"role": "function", "name": call.name, "content": result}]
    raise GaveUp(f"no answer after {MAX_ROUNDS} rounds")


if __name__ == "__main__":
    print(ask(sys.argv[1]))
