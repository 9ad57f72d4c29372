import json
import sys

import litellm
from places import BY_NAME, TOOLS

streamed = "--stream" in sys.argv
messages = [{"role": "user", "content": sys.argv[1]}]
while True:
    reply = litellm.completion(model="gpt-4o-mini", messages=messages, tools=TOOLS, stream=streamed)
    if streamed:
        reply = litellm.stream_chunk_builder(list(reply))
    message = reply.choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = BY_NAME[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
print(message.content)
