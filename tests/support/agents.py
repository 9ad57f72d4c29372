"""A correct agent with any tools, to build whole apps from, and a way to audit one in a test."""

import inspect
import json
from types import SimpleNamespace

from . import spelt
from .inprocess import run_pytest
from .tiny import GaveUp, Tiny, post

_AUDIT = """
import tooldrill
from support.agents import CURRENT

@tooldrill.audit(**CURRENT.options)
def test_it(drill):
    CURRENT.app(drill)
"""
CURRENT = SimpleNamespace()


def audited(app, **options):
    """Audit `app(drill)` in a real pytest run. With no `tools`, all of them are chosen."""
    CURRENT.app, CURRENT.options = app, {"all_tools": "tools" not in options, **options}
    result = run_pytest(_AUDIT, "--tb=short")
    result.causes = spelt(result.report["causes"])
    result.verdicts = {}
    for run in result.runs:
        name = run["name"].partition("[")[2].replace("]", "")
        result.verdicts[name] = "skipped" if run["skipped"] else " ".join(spelt(run["findings"]))
    return result


def offer(function):
    parameters = inspect.signature(function).parameters
    schema = {
        "type": "object",
        "properties": {name: {"type": "string"} for name in parameters},
        "required": [name for name, each in parameters.items() if each.default is each.empty],
    }
    return {"type": "function", "function": {"name": function.__name__, "parameters": schema}}


def said(system, user, **more):
    """The model's words, to a request with no tools."""
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    for _ in range(2):
        (choice,) = post({"model": "m", "messages": messages, **more})["choices"]
        if choice["message"]["content"] and choice["finish_reason"] == "stop":
            return choice["message"]["content"]
    raise GaveUp("the model gave no whole answer")


def chosen(system, user, **properties):
    """The same, as structured output."""
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    output = {"type": "json_schema", "json_schema": {"name": "choice", "schema": schema}}
    return json.loads(said(system, user, response_format=output))


class Agent(Tiny):
    def __init__(self, *tools, role="You help."):
        self.messages = []
        self.become(role, *tools)

    def become(self, role, *tools):
        self.role, self.tools = role, {tool.__name__: tool for tool in tools}

    def options(self):
        messages = [{"role": "system", "content": self.role}, *self.messages]
        return {"model": "m", "messages": messages, "tools": list(map(offer, self.tools.values()))}

    def run(self, name, arguments):
        try:
            values = self.parse(arguments)
            if not all(isinstance(value, str) for value in values.values()):
                return {"error": "give strings"}
            return self.tools[name](**values)
        except Exception as error:
            return {"error": repr(error)}

    def parse(self, arguments):
        return json.loads(arguments or "{}")


class FirstCallOnly(Agent):
    def answer(self, calls):
        super().answer(calls[:1])


def search(query):
    return {"hits": [query]}


def invoice(number):
    return {"invoice": number}


def reboot(device):
    return {"rebooted": device}
