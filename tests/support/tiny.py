"""A correct loop on the standard library alone: as a command it starts ten times sooner than
one on the SDK. Subclass `Tiny` in a test, or run `support.tiny_app("…")` as a command.
"""

import json
import os
import time
import urllib.error
import urllib.request

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "lookup", "parameters": CITY}}]
# The default opener is bound to the proxy variables of the moment of its first use.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class GaveUp(Exception):
    pass


def lookup(city):
    return {"city": city}


def post(body, path="/chat/completions"):
    headers = {"content-type": "application/json"}
    headers["authorization"] = f"Bearer {os.environ.get('OPENAI_API_KEY', '-')}"
    url = os.environ["OPENAI_BASE_URL"] + path
    with OPENER.open(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)


class Tiny:
    cap = 15
    retries = 2

    def __init__(self):
        self.messages = []

    def ask(self, question="What is the weather?"):
        self.messages.append({"role": "user", "content": question})
        for _ in range(self.cap):
            message = self.complete()
            if not message.get("tool_calls"):
                text = message.get("content") or "(no answer)"
                self.messages.append({"role": "assistant", "content": text})
                return text
            self.messages.append(message)
            self.answer(message["tool_calls"])
        return self.at_cap()

    def options(self):
        return {"model": "m", "messages": self.messages, "tools": TOOLS}

    def complete(self):
        for attempt in range(self.retries + 1):
            try:
                return post(self.options())["choices"][0]["message"]
            except urllib.error.HTTPError as error:
                with error:
                    if attempt == self.retries or (error.code < 500 and error.code != 429):
                        raise GaveUp(f"the API answered {error.code}") from None
                    time.sleep(float(error.headers.get("retry-after-ms", 0)) / 1000)
        raise GaveUp("no attempt was allowed")

    def answer(self, calls):
        for call in calls:
            result = json.dumps(self.run(**call["function"]), default=str)
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    def run(self, name, arguments):
        try:
            args = json.loads(arguments or "{}")
            if not isinstance(args["city"], str):
                return {"error": "city must be a string"}
            return {"lookup": lookup}[name](**args)
        except Exception as error:
            return {"error": repr(error)}

    def at_cap(self):
        raise GaveUp("too many rounds")
