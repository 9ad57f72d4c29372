"""A provider's help desk: a triage agent hands the customer to one of two specialists.

python examples/triage_app.py    # then type, a turn on each line
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from openai import OpenAI
from pydantic import TypeAdapter

MAX_ROUNDS = 10


class GaveUp(Exception):
    pass


def find_customer(name: str) -> dict[str, Any]:
    """Find a customer's account."""
    return {"name": name, "plan": "fibre"}


def get_invoice(month: str) -> dict[str, Any]:
    """Get the customer's invoice for a month."""
    return {"month": month, "total": 59, "late_fee": 10}


def give_credit(amount: int, reason: str) -> dict[str, Any]:
    """Take an amount off the next invoice."""
    return {"credited": amount, "reason": reason}


def check_line(address: str) -> dict[str, Any]:
    """Test the line to an address."""
    return {"address": address, "online": False}


def book_visit(address: str, day: str) -> dict[str, Any]:
    """Book a technician's visit."""
    return {"booked": day, "address": address}


@dataclass
class Agent:
    instructions: str
    tools: list[Callable[..., Any]] = field(default_factory=list)
    handoffs: list[str] = field(default_factory=list)

    def offers(self) -> list[Any]:
        functions = [
            {
                "name": f.__name__,
                "description": f.__doc__,
                "parameters": TypeAdapter(f).json_schema(),
            }
            for f in self.tools
        ]
        functions += [
            {"name": f"transfer_to_{name}", "description": f"Hand the customer to {name}."}
            for name in self.handoffs
        ]
        return [{"type": "function", "function": function} for function in functions]


AGENTS = {
    "triage": Agent("Find out who can help, and hand over.", [find_customer], ["billing", "tech"]),
    "billing": Agent("You handle invoices.", [get_invoice, give_credit]),
    "tech": Agent("You handle faults on the line.", [check_line, book_visit]),
}


class Desk:
    """One customer's conversation. A specialist keeps it in later turns."""

    def __init__(self) -> None:
        self.agent = AGENTS["triage"]
        self.messages: list[Any] = []

    def send(self, text: str) -> str:
        with OpenAI(timeout=30) as client:
            return self.loop(client, text)

    def loop(self, client: OpenAI, text: str) -> str:
        self.messages.append({"role": "user", "content": text})
        for _ in range(MAX_ROUNDS):
            agent = self.agent
            system: Any = {"role": "system", "content": agent.instructions}
            reply = client.chat.completions.create(
                model="gpt-4o", messages=[system, *self.messages], tools=agent.offers()
            )
            message = reply.choices[0].message
            if not message.tool_calls:
                answer = message.content or message.refusal or "No answer came."
                self.messages.append({"role": "assistant", "content": answer})
                return answer
            calls = [call.model_dump() for call in message.tool_calls]
            # Each call gets its result from the agent that made it, also beside a hand-off.
            results = [self.answer(agent, call) for call in calls]
            self.messages += [
                {"role": "assistant", "content": message.content, "tool_calls": calls},
                *results,
            ]
        raise GaveUp(f"no answer after {MAX_ROUNDS} rounds")

    def answer(self, agent: Agent, call: dict[str, Any]) -> dict[str, Any]:
        try:
            result = self.run(agent, **call["function"])
        except Exception as error:
            result = {"error": repr(error)}
        content = json.dumps(result, ensure_ascii=False, default=str)
        return {"role": "tool", "tool_call_id": call["id"], "content": content}

    def run(self, agent: Agent, name: str, arguments: str) -> Any:
        if not isinstance(json.loads(arguments or "{}"), dict):
            raise ValueError("the arguments must be an object")
        for specialist in agent.handoffs:
            if name == f"transfer_to_{specialist}":
                self.agent = AGENTS[specialist]
                return {"now_with": specialist}
        tool = {f.__name__: f for f in agent.tools}[name]
        return TypeAdapter(tool).validate_json(arguments, strict=True)  # checks them, and calls it


if __name__ == "__main__":
    desk = Desk()
    for line in filter(str.strip, sys.stdin):
        print(desk.send(line.strip()))
