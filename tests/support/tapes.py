"""Recording and replaying in this process, with an app on the standard library."""

import contextlib
import http.client
import json
import os
from unittest import mock
from urllib.parse import urlsplit

import tooldrill

from . import upstream

KEY = "0f3a9c1d5e7b2468ace013579bdf8642"
CHAT = "/chat/completions"


def send(body, path=CHAT, method="POST", **headers):
    """Gives the reply's bytes."""
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers.setdefault("authorization", f"Bearer {os.environ['OPENAI_API_KEY']}")
    with contextlib.closing(http.client.HTTPConnection(url.hostname, url.port)) as server:
        data = json.dumps(body) if isinstance(body, dict) else body
        server.request(method, url.path + path, data, headers)
        return server.getresponse().read()


def asking(content, **more):
    return {"model": "m", "messages": [{"role": "user", "content": content}], **more}


def say(content, **headers):
    reply = json.loads(send(asking(content), **headers))
    return reply["choices"][0]["message"]["content"] if "choices" in reply else None


def tool(name, description="", **properties):
    schema = {"type": "object", "properties": properties}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def calling(*calls):
    """A completion with these calls, each a name and its arguments."""
    listed = [
        {"id": f"call_{os.urandom(6).hex()}", "type": "function"}
        | {"function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in calls
    ]
    message = {"role": "assistant", "content": None, "tool_calls": listed}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}


def loop(question, run, tools, system=None, order=iter):
    """`run` takes a tool's name and arguments. Gives the answer, or None after a refusal."""
    messages = [{"role": "system", "content": system}] * bool(system) + asking(question)["messages"]
    while True:
        reply = json.loads(send({"model": "m", "messages": messages, "tools": tools}))
        if "choices" not in reply:
            return None
        messages.append(message := reply["choices"][0]["message"])
        if not message.get("tool_calls"):
            return message["content"]
        for call in order(message["tool_calls"]):
            result = run(call["function"]["name"], json.loads(call["function"]["arguments"]))
            text = result if isinstance(result, str) else json.dumps(result)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})


def pieces(text, size=4):
    return [text[at : at + size] for at in range(0, len(text), size)]


def stream_of(deltas, finish="stop"):
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    chunks = [{"id": "chatcmpl-1", "created": 1735689600, "choices": [each]} for each in choices]
    return (
        "".join(f"data: {json.dumps(each)}\n\n" for each in chunks).encode() + b"data: [DONE]\n\n"
    )


def streamed(text, size=4):
    return stream_of([{"content": piece} for piece in pieces(text, size)])


@contextlib.contextmanager
def answering(model):
    """`model` takes a request's body. It gives JSON, a text, a stream, or a type and bytes."""

    def answer(handler):
        try:
            body = json.loads(handler.body)
        except ValueError:
            body = handler.body
        reply = model(body)
        if isinstance(reply, str | dict):
            return handler.reply(upstream.completion(reply) if isinstance(reply, str) else reply)
        kind, data = reply if isinstance(reply, tuple) else ("text/event-stream", reply)
        handler.begin(200, kind)
        return handler.wfile.write(data)

    with upstream.canned(answer) as found:
        yield found


class Tape:
    def __init__(self, path):
        self.path, self.findings, self.seen = path, [], []

    def record(self, model, app, *, key=KEY, record="all", **options):
        with answering(model) as (url, self.seen), mock.patch.dict(os.environ, OPENAI_API_KEY=key):
            os.environ["OPENAI_BASE_URL"] = url
            return self.play(app, record=record, **options)

    def play(self, app, **options):
        """Gives what the app returned, and keeps the findings."""
        drill = tooldrill.Drill()
        with contextlib.suppress(tooldrill.DrillFailed), drill:
            drill.cassette(self.path, **options)
            result = app()
        self.findings = drill.runs[0].findings
        return result

    def replay(self, app, **options):
        result = self.play(app, **options)
        assert self.findings == [], self.findings
        return result

    def miss(self, app, **options):
        """The lines of its message, after the first."""
        self.play(app, **options)
        (finding,) = self.findings
        assert finding.check == "replay.miss"
        return finding.message.splitlines()[1:]

    @property
    def text(self):
        return self.path.read_text(encoding="utf-8")
