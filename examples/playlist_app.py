"""A chat about music, on standard input, that saves a playlist once the user agrees.

python examples/playlist_app.py
"""

import csv
import inspect
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from openai import OpenAI

MAX_ROUNDS = 8
SYSTEM = "당신은 DJ입니다. 곡을 추천하고, 사용자가 동의하면 플레이리스트를 저장하세요."


def save_playlist_as_csv(playlist_csv: str) -> str:
    rows = [line.split(";") for line in playlist_csv.strip().splitlines()]
    path = Path(os.environ.get("PLAYLIST_FOLDER", tempfile.gettempdir()), "playlist.csv")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return f"{len(rows) - 1}곡을 저장했습니다"


def play_song(title: str) -> str:
    raise ConnectionError("스피커가 연결되어 있지 않습니다")


def describe(name: str, description: str, argument: str) -> Any:
    properties = {argument: {"type": "string"}}
    parameters = {"type": "object", "properties": properties, "required": [argument]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


FUNCTIONS: dict[str, Any] = {"save_playlist_as_csv": save_playlist_as_csv, "play_song": play_song}
TOOLS = [
    describe("save_playlist_as_csv", "한 줄에 한 곡씩, 제목;가수 형식으로 저장", "playlist_csv"),
    describe("play_song", "곡을 재생", "title"),
]


def run_tool(name: str, arguments: str) -> str:
    try:
        function, args = FUNCTIONS[name], json.loads(arguments)
        inspect.signature(function).bind(**args)
        if not all(isinstance(value, str) for value in args.values()):
            raise TypeError("every argument must be a string")
        return str(function(**args))
    except Exception as error:
        return f"오류: {error}"


def answer(client: OpenAI, messages: list[Any]) -> str:
    for _ in range(MAX_ROUNDS):
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
        message = reply.choices[0].message
        if not message.tool_calls:
            text = message.content or "답을 받지 못했습니다."
            messages.append({"role": "assistant", "content": text})
            return text
        messages.append(message)
        for call in message.tool_calls:
            assert call.type == "function"
            result = run_tool(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "너무 오래 걸려서 멈췄습니다."


def chat() -> None:
    client = OpenAI()
    messages: list[Any] = [{"role": "system", "content": SYSTEM}]
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.strip()})
        print(answer(client, messages))


if __name__ == "__main__":
    chat()
