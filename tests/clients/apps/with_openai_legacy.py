import json
import sys

import openai
from places import BY_NAME, FUNCTIONS


def complete(messages):
    request = {"model": "gpt-4o-mini", "messages": messages, "functions": FUNCTIONS}
    if "--stream" not in sys.argv:
        return openai.ChatCompletion.create(**request).choices[0].message
    message = {"role": "assistant", "content": ""}
    for chunk in openai.ChatCompletion.create(**request, stream=True):
        delta = chunk.choices[0].delta
        message["content"] += delta.get("content") or ""
        for key, piece in delta.get("function_call", {}).items():
            message.setdefault("function_call", {"name": "", "arguments": ""})[key] += piece
    return message


messages = [{"role": "user", "content": sys.argv[1]}]
while call := (message := complete(messages)).get("function_call"):
    result = BY_NAME[call["name"]](**json.loads(call["arguments"]))
    messages += [message, {"role": "function", "name": call["name"], "content": json.dumps(result)}]
print(message["content"])
