"""The app with which the files in written/ were made. Its requests must never change.

python -S app.py [plain | streamed | responses | embeddings | anthropic | gemini | crashes]
"""

import json
import os
import sys
import urllib.request

MODE = sys.argv[1]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "lookup", "parameters": CITY}
history = [{"role": "user", "content": os.environ["TOOLDRILL_PROMPT"]}]


def post(path, variable="OPENAI_BASE_URL", **body):
    data = json.dumps(body if MODE == "gemini" else {"model": "gpt-4o-mini", **body}).encode()
    url = os.environ[variable].rstrip("/") + path
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        return reply.read().decode()


def run(arguments):
    try:
        return json.dumps({"city": json.loads(arguments)["city"], "sky": "rain"})
    except (ValueError, KeyError, TypeError):
        return "Error: bad arguments"


def joined(stream):
    text, calls = "", {}
    for line in stream.split("\n"):
        if line.startswith("data: {"):
            delta = json.loads(line[6:])["choices"][0]["delta"]
            text += delta.get("content") or ""
            for part in delta.get("tool_calls", []):
                if (index := part.pop("index")) in calls:
                    calls[index]["function"]["arguments"] += part["function"]["arguments"]
                else:
                    calls[index] = part
    return {"role": "assistant", "content": text or None, "tool_calls": list(calls.values())}


def chat():
    tools, stream = [{"type": "function", "function": TOOL}], MODE == "streamed"
    for _ in range(10):
        reply = post("/chat/completions", messages=history, tools=tools, stream=stream)
        message = joined(reply) if stream else json.loads(reply)["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        history.append(message)
        for call in message["tool_calls"]:
            if MODE == "crashes":
                json.loads(call["function"]["arguments"])
            result = run(call["function"]["arguments"])
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return "I gave up."


def responses():
    tools = [{"type": "function", "strict": False, **TOOL}]
    for _ in range(10):
        output = json.loads(post("/responses", input=history, tools=tools))["output"]
        if not (calls := [item for item in output if item["type"] == "function_call"]):
            return output[-1]["content"][0]["text"]
        history.extend(output)
        for call in calls:
            result = {"call_id": call["call_id"], "output": run(call["arguments"])}
            history.append({"type": "function_call_output", **result})
    return "I gave up."


def anthropic():
    given = {"model": "claude-sonnet-4-5", "max_tokens": 100, "messages": history}
    tools = [{"name": "lookup", "input_schema": CITY}]
    for _ in range(10):
        reply = post("/v1/messages", "ANTHROPIC_BASE_URL", tools=tools, **given)
        *_, last = blocks = json.loads(reply)["content"]
        if last["type"] == "text":
            return last["text"]
        result = {"tool_use_id": last["id"], "content": run(json.dumps(last["input"]))}
        history.append({"role": "assistant", "content": blocks})
        history.append({"role": "user", "content": [{"type": "tool_result", **result}]})
    return "I gave up."


def gemini():
    path = "/v1beta/models/gemini-2.5-flash:generateContent"
    contents = [{"role": "user", "parts": [{"text": history[0]["content"]}]}]
    tools = [{"functionDeclarations": [TOOL]}]
    for _ in range(10):
        reply = post(path, "GOOGLE_GEMINI_BASE_URL", contents=contents, tools=tools)
        content = json.loads(reply)["candidates"][0]["content"]
        if not (call := content["parts"][-1].get("functionCall")):
            return content["parts"][-1]["text"]
        result = {"name": call["name"], "response": json.loads(run(json.dumps(call["args"])))}
        contents += [content, {"role": "user", "parts": [{"functionResponse": result}]}]
    return "I gave up."


if MODE == "embeddings":
    print(json.loads(post("/embeddings", input="Tokyo"))["data"][0]["embedding"])
print({"responses": responses, "anthropic": anthropic, "gemini": gemini}.get(MODE, chat)())
