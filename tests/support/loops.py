"""A correct loop in small methods. A subclass changes one of them, for a habit or for a bug."""

import json

from openai import OpenAI

from . import tools
from .tools import GaveUp


class Loop:
    stream = False
    cap = 15
    retries = 2

    def __init__(self):
        self.client = OpenAI(max_retries=self.retries)
        self.messages = []
        self.round = 0

    def ask(self, question="What is the weather?"):
        self.messages.append({"role": "user", "content": question})
        return self.loop()

    def loop(self):
        for self.round in range(self.cap):  # noqa: B020
            text, calls, finish = self.complete()
            if self.is_final(text, calls, finish):
                return self.conclude(text)
            self.echo(text, calls)
            self.answer(calls)
        return self.at_cap()

    def options(self):
        return {"messages": self.history(), "tools": tools.TOOLS}

    def history(self):
        return self.messages

    def complete(self):
        reply = self.client.chat.completions.create(
            model="gpt-4o-mini", stream=self.stream, **self.options()
        )
        return self.join(reply) if self.stream else self.read(reply)

    def read(self, reply):
        choice = reply.choices[0]
        calls = [call.model_dump() for call in choice.message.tool_calls or []]
        return choice.message.content, calls, choice.finish_reason

    def join(self, chunks):
        text, calls, finish = "", {}, None
        for choice in (choice for chunk in chunks for choice in self.choices(chunk)):
            text += choice.delta.content or ""
            finish = choice.finish_reason or finish
            for part in choice.delta.tool_calls or []:
                self.add(calls, part)
        return text or None, list(calls.values()), self.finished(finish)

    def choices(self, chunk):
        return chunk.choices

    def add(self, calls, part):
        empty = {"id": part.id, "type": "function", "function": {"name": "", "arguments": ""}}
        function = calls.setdefault(part.index, empty)["function"]
        function["name"] += part.function.name or ""
        function["arguments"] += part.function.arguments or ""

    def finished(self, finish):
        if finish is None:
            raise GaveUp("the stream broke off")
        return finish

    def is_final(self, text, calls, finish):
        return not calls

    def conclude(self, text):
        self.messages.append({"role": "assistant", "content": text or "(no answer)"})
        return text or "(no answer)"

    def echo(self, text, calls):
        self.messages.append({"role": "assistant", "content": text, "tool_calls": calls})

    def answer(self, calls):
        for call in calls:
            self.reply(call, self.run(**call["function"]))

    def run(self, name, arguments):
        return tools.run(name, arguments)

    def reply(self, call, result):
        message = {"role": "tool", "tool_call_id": call["id"], "content": self.write(result)}
        self.messages.append(message)

    def write(self, result):
        return json.dumps(result, default=str)

    def at_cap(self):
        raise GaveUp("too many rounds")


class Streamed(Loop):
    stream = True


class Responses(Loop):
    model = "gpt-5-mini"

    def options(self):
        return {"input": self.messages, "tools": [{**t, "strict": False} for t in tools.FLAT]}

    def complete(self):
        reply = self.client.responses.create(model=self.model, stream=self.stream, **self.options())
        self.response = self.join(reply) if self.stream else reply
        return self.read(self.response)

    def join(self, events):
        for event in events:
            if event.type in ("response.completed", "response.incomplete"):
                return event.response
        raise GaveUp("the stream broke off")

    def read(self, response):
        calls = [
            {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
            for item in response.output
            if item.type == "function_call"
        ]
        return response.output_text, calls, response.status

    def echo(self, text, calls):
        self.messages += self.response.output

    def reply(self, call, result):
        output = {
            "type": "function_call_output",
            "call_id": call["id"],
            "output": self.write(result),
        }
        self.messages.append(output)
