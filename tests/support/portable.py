"""A loop that is correct on every compatible server."""

import json

import openai

from .loops import Loop


class Portable(Loop):
    """Echoes the keys that it does not know, and never echoes broken arguments."""

    def complete(self):
        try:
            return super().complete()
        except openai.APIError as error:
            if error.code != "tool_use_failed":
                raise
            return super().complete()

    def read(self, reply):
        self.further = reply.choices[0].message.model_extra
        return super().read(reply)

    def join(self, chunks):
        self.further, self.places = {}, {}
        return super().join(chunks)

    def choices(self, chunk):
        for choice in chunk.choices:
            for key, piece in choice.delta.model_extra.items():
                self.further[key] = self.further[key] + piece if key in self.further else piece
        return chunk.choices

    def add(self, calls, part):
        if part.id:  # a new id starts a new call, whatever its index
            self.places[part.index] = part.id
        super().add(calls, part.model_copy(update={"index": self.places[part.index]}))

    def echo(self, text, calls):
        super().echo(text, [{**call, "function": _sound(**call["function"])} for call in calls])
        self.messages[-1].update(self.further)


class PortableStreamed(Portable):
    stream = True


def _sound(name, arguments):
    try:
        json.loads(arguments)
    except ValueError:
        arguments = "{}"
    return {"name": name, "arguments": arguments}
