"""A chat that is kept in a file: `stored_chat.py ID QUESTION`, or a service with no arguments.

It stores the model's calls before it runs them. REPAIR says what it does about calls that it finds
unanswered: `note` answers them with an error, `rerun` runs them, and anything else leaves them.
"""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote
from urllib.request import Request, urlopen

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "lookup", "parameters": CITY}}]


def lookup(city):
    Path("ran").touch()
    time.sleep(float(os.environ.get("TOOL_SECONDS", 0)))
    return f"Sunny in {city}"


def result_of(call, text=None):
    text = text or lookup(**json.loads(call["function"]["arguments"]))
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


def complete(messages):
    body = json.dumps({"model": "m", "messages": messages, "tools": TOOLS}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urlopen(Request(url, body, {"content-type": "application/json"})) as reply:
        return json.load(reply)["choices"][0]["message"]


def turn(chat, question):
    file = Path(f"{chat}.json")
    messages = json.loads(file.read_text()) if file.exists() else []

    def add(*more):
        messages.extend(more)
        file.with_suffix(".new").write_text(json.dumps(messages))
        file.with_suffix(".new").replace(file)

    for call in messages[-1].get("tool_calls", []) if messages else []:
        if repair := os.environ.get("REPAIR"):
            add(result_of(call, "It was interrupted." if repair == "note" else None))
    add({"role": "user", "content": question})
    for _ in range(10):
        add(message := complete(messages))
        if not message.get("tool_calls"):
            return message["content"]
        add(*map(result_of, message["tool_calls"]))
    return "Too many rounds."


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = turn(*map(unquote, self.path.split("/")[1:]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer.encode())


if __name__ == "__main__":
    if sys.argv[1:]:
        print(turn(*sys.argv[1:]))
    else:
        HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
