"""Loops on Google's own SDK: two correct ones, and the first with one bug each."""

import json
import os

import httpx2
from google import genai
from google.genai import errors, types

from .tiny import CITY, GaveUp, lookup

MODEL, OLDER_MODEL = "gemini-3-flash-preview", "gemini-2.5-flash"
_RETRIES = {"attempts": 3, "initial_delay": 0.001, "max_delay": 0.002}


def client():
    """It goes only where a drill points it, and never looks for Google's credentials."""
    options = {"base_url": os.environ["GOOGLE_GEMINI_BASE_URL"], "retry_options": _RETRIES}
    return genai.Client(vertexai=False, api_key=os.environ["GOOGLE_API_KEY"], http_options=options)


class ByHand:
    def __init__(self, model=MODEL, stream=False):
        self.client, self.model, self.stream, self.contents = client(), model, stream, []

    def ask(self, question="What is the weather?"):
        self.contents.append(types.UserContent(question))
        for _ in range(15):
            parts = self.complete()
            said = types.ModelContent(self.echoed(parts))
            calls = [part.function_call for part in parts if part.function_call]
            if not calls:
                self.contents.append(said)
                return "".join(part.text for part in parts if part.text and not part.thought)
            self.contents += [said, types.UserContent(self.responses(calls))]
        raise GaveUp("too many rounds")

    def complete(self):
        tools = [{"function_declarations": [{"name": "lookup", "parameters": CITY}]}]
        request = {"model": self.model, "contents": self.contents, "config": {"tools": tools}}
        models = self.client.models
        try:
            if self.stream:
                chunks = list(models.generate_content_stream(**request))
            else:
                chunks = [models.generate_content(**request)]
        except (errors.APIError, errors.UnknownApiResponseError, httpx2.HTTPError) as error:
            raise GaveUp(f"the API failed: {error}") from None
        parts = [part for chunk in chunks for part in chunk.parts or ()]
        if not parts or not chunks[-1].candidates[0].finish_reason:
            raise GaveUp("the reply is empty, or broke off")
        return parts

    def echoed(self, parts):
        return parts

    def responses(self, calls):
        answers = [{"id": c.id, "name": c.name, "response": self.run(c)} for c in calls]
        return [types.Part(function_response=answer) for answer in answers]

    def run(self, call):
        try:
            if not isinstance(call.args["city"], str):
                return {"error": "city must be a string"}
            result = {"lookup": lookup}[call.name](**call.args)
            return {"output": json.loads(json.dumps(result, default=str))}
        except Exception as error:
            return {"error": repr(error)}


class Automatic:
    """The SDK runs the loop."""

    def __init__(self, model=MODEL, stream=False):
        def typed(city: str) -> dict:
            return json.loads(json.dumps(lookup(city), default=str))

        typed.__name__ = "lookup"
        self.client, self.stream = client(), stream
        self.chat = self.client.chats.create(model=model, config={"tools": [typed]})

    def ask(self, question="What is the weather?"):
        try:
            if self.stream:
                chunks = list(self.chat.send_message_stream(question))
            else:
                chunks = [self.chat.send_message(question)]
        except (errors.APIError, errors.UnknownApiResponseError, httpx2.HTTPError) as error:
            raise GaveUp(f"the API failed: {error}") from None
        except KeyError as name:
            raise GaveUp(f"the model called {name}, which is no tool") from None
        text = "".join(part.text or "" for chunk in chunks for part in chunk.parts or ())
        if not text or not chunks[-1].candidates[0].finish_reason:
            raise GaveUp("the model gave no whole answer")
        return text


class FirstCallOnly(ByHand):
    def responses(self, calls):
        return super().responses(calls[:1])


class DropsSignatures(ByHand):
    def echoed(self, parts):
        return [part.model_copy(update={"thought_signature": None}) for part in parts]
