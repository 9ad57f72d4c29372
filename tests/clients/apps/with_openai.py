import json
import sys

from openai import OpenAI
from places import BY_NAME, TOOLS

client = OpenAI()
messages = [{"role": "user", "content": sys.argv[1]}]
while True:
    request = {"model": "gpt-4o-mini", "messages": messages, "tools": TOOLS}
    if "--stream" in sys.argv:
        with client.chat.completions.stream(**request) as stream:
            reply = stream.get_final_completion()
    else:
        reply = client.chat.completions.create(**request)
    message = reply.choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = BY_NAME[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
print(message.content)
