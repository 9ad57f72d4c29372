"""Loops on Anthropic's official SDK. Each habit or bug is a subclass of `Loop`."""

import json
from functools import cached_property

import httpx2
import pytest

from .tiny import CITY, GaveUp

anthropic = pytest.importorskip("anthropic")
TOOL = {"name": "lookup", "description": "The weather.", "input_schema": CITY}


def lookup(city: str):
    return {"city": city}


class Loop:
    model, stream, options = "claude-sonnet-4-6", False, {}

    def __init__(self):
        self.messages = []

    @cached_property
    def client(self):
        return anthropic.Anthropic()

    def ask(self, question="What is the weather?"):
        self.messages.append({"role": "user", "content": question})
        for _ in range(15):
            reply = self.complete()
            calls = [block for block in reply.content if block.type == "tool_use"]
            results = [self.result(call, reply.stop_reason == "tool_use") for call in calls]
            self.remember(reply)  # only now, so that an interrupted tool leaves no open call
            if calls:
                self.answer(results)
            elif reply.stop_reason != "pause_turn":
                return self.text_of(reply)
        raise GaveUp("too many rounds")

    def request(self):
        usual = {"model": self.model, "max_tokens": 4096, "tools": [TOOL]}
        return {**usual, "messages": self.messages, **self.options}

    def complete(self):
        if not self.stream:
            return self.client.messages.create(**self.request())
        try:
            with self.client.messages.stream(**self.request()) as stream:
                reply = stream.get_final_message()
        except (httpx2.TransportError, ValueError) as error:
            raise GaveUp("the stream is broken") from error
        if reply.stop_reason is None:
            raise GaveUp("the stream broke off")
        return reply

    def remember(self, reply):
        blocks = [block for block in reply.content if block.type != "text" or block.text]
        if any(block.type != "thinking" for block in blocks):
            self.messages.append({"role": "assistant", "content": self.echo(blocks)})

    def echo(self, blocks):
        return blocks

    def answer(self, results):
        self.messages.append({"role": "user", "content": results})

    def result(self, call, whole):
        block = {"type": "tool_result", "tool_use_id": call.id}
        try:
            if not whole or not isinstance(call.input["city"], str):
                raise ValueError("the call is cut off, or the city is no string")
            value = {"lookup": lookup}[call.name](**call.input)
            return {**block, "content": json.dumps(value, default=str)}
        except Exception as error:
            return {**block, "content": repr(error), "is_error": True}

    def text_of(self, reply):
        return "".join(block.text for block in reply.content if block.type == "text")


class Streamed(Loop):
    stream = True


class Thinking(Loop):
    options = {"thinking": {"type": "enabled", "budget_tokens": 1024}}


class Searching(Streamed):
    model = "claude-opus-5-5"
    options = {
        "thinking": {"type": "adaptive"},
        "tools": [TOOL, {"type": "web_search_20260318", "name": "web_search"}],
    }


class Runner(Loop):
    """The SDK's own loop."""

    def ask(self, question="What is the weather?"):
        self.messages.append({"role": "user", "content": question})

        @anthropic.beta_tool(name="lookup")
        def tool(city: str) -> str:
            """The weather."""
            return json.dumps(lookup(city), default=str)

        request = {**self.request(), "tools": [tool], "max_iterations": 15, "stream": self.stream}
        runner = self.client.beta.messages.tool_runner(**request)
        try:
            reply = self.drive(runner)
        except httpx2.TransportError as error:
            raise GaveUp("the stream is broken") from error
        if reply.stop_reason != "end_turn":
            raise GaveUp(f"the model stopped with {reply.stop_reason}")
        runner.set_messages_params(self.keep)  # the runner has the turn, in a history of its own
        return self.text_of(reply)

    def keep(self, sent):
        self.messages = [message for message in sent["messages"] if message["content"]]
        return sent

    def drive(self, runner):
        return runner.until_done()


class StreamedRunner(Runner):
    stream = True


class FirstOnly(Loop):
    def answer(self, results):
        super().answer(results[:1])


class TextFirst(Loop):
    def answer(self, results):
        super().answer([{"type": "text", "text": "Here are the results."}, *results])


class RunnerFirstOnly(Runner):
    def edited(self, results):
        return results[:1]

    def drive(self, runner):
        for reply in runner:
            if reply.stop_reason == "tool_use":
                response = runner.generate_tool_call_response()  # the runner sends this very one
                response["content"] = self.edited(response["content"])
        return reply


class RunnerTextFirst(RunnerFirstOnly):
    def edited(self, results):
        return [{"type": "text", "text": "Here are the results."}, *results]
