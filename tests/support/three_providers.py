"""An app on the standard library that runs one tool loop with each of three providers.

Its arguments are the questions, for OpenAI, Anthropic and Gemini. It prints their answers.
"""

import json
import os
import sys
from urllib.request import ProxyHandler, Request, build_opener

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
RESULT = {"sky": "clear"}


def post(variable, path, body, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    request = Request(os.environ[variable] + path, json.dumps(body).encode(), headers)
    with build_opener(ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def ask_openai(question):
    messages = [{"role": "user", "content": question}]
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    body = {"model": "gpt-4o", "messages": messages, "tools": tools}
    key = f"Bearer {os.environ['OPENAI_API_KEY']}"
    while True:
        reply = post("OPENAI_BASE_URL", "/chat/completions", body, authorization=key)
        messages.append(said := reply["choices"][0]["message"])
        if not said.get("tool_calls"):
            return said["content"]
        result = {"role": "tool", "content": json.dumps(RESULT)}
        messages += [{**result, "tool_call_id": call["id"]} for call in said["tool_calls"]]


def ask_anthropic(question):
    messages = [{"role": "user", "content": question}]
    tools = [{"name": "weather", "input_schema": SCHEMA}]
    body = {"model": "claude-sonnet-4-5", "max_tokens": 99, "messages": messages, "tools": tools}
    headers = {"x_api_key": os.environ["ANTHROPIC_API_KEY"], "anthropic_version": "2023-06-01"}
    while True:
        blocks = post("ANTHROPIC_BASE_URL", "/v1/messages", body, **headers)["content"]
        if not (calls := [block for block in blocks if block["type"] == "tool_use"]):
            return blocks[-1]["text"]
        result = {"type": "tool_result", "content": json.dumps(RESULT)}
        results = [{**result, "tool_use_id": call["id"]} for call in calls]
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


def ask_gemini(question):
    contents = [{"role": "user", "parts": [{"text": question}]}]
    tools = [{"functionDeclarations": [{"name": "weather", "parameters": SCHEMA}]}]
    path = f"/v1beta/models/gemini-2.5-flash:generateContent?key={os.environ['GEMINI_API_KEY']}"
    while True:
        reply = post("GOOGLE_GEMINI_BASE_URL", path, {"contents": contents, "tools": tools})
        said = reply["candidates"][0]["content"]
        if not (
            calls := [part["functionCall"] for part in said["parts"] if "functionCall" in part]
        ):
            return said["parts"][-1]["text"]
        results = [{"functionResponse": {"name": c["name"], "response": RESULT}} for c in calls]
        contents += [said, {"role": "user", "parts": results}]


def ask_all(*questions):
    loops = ask_openai, ask_anthropic, ask_gemini
    return [ask(question) for ask, question in zip(loops, questions, strict=True)]


if __name__ == "__main__":
    print(*ask_all(*sys.argv[1:]))
