"""Send mail, but only after asking the user: the Responses API, with a tool that has effects.

python examples/mail_app.py "Tell Sam that I will be late."
"""

import sys
from typing import Any

from openai import OpenAI
from pydantic import BaseModel, ConfigDict

MAX_ROUNDS = 6
OUTBOX: list[dict[str, str]] = []


class Mail(BaseModel):
    model_config = ConfigDict(extra="forbid")

    to: str
    body: str


TOOLS: list[Any] = [
    {
        "type": "function",
        "name": "send_email",
        "description": "Send an email",
        "parameters": Mail.model_json_schema(),
        "strict": True,
    }
]


def send_email(to: str, body: str) -> str:
    OUTBOX.append({"to": to, "body": body})
    return f"Sent to {to}."


def confirm(question: str) -> bool:
    print(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def run_tool(name: str, arguments: str) -> str:
    if name != "send_email":
        return f"Error: there is no tool {name}."
    try:
        mail = Mail.model_validate_json(arguments)
        if not confirm(f"Send this to {mail.to}?"):
            return "The user declined, and nothing was sent."
        return str(send_email(mail.to, mail.body))
    except Exception as error:
        return f"Error: {error}"


def ask(request: str) -> str:
    client = OpenAI()
    items: list[Any] = [{"role": "user", "content": request}]
    for _ in range(MAX_ROUNDS):
        response = client.responses.create(
            model="gpt-5-mini", input=items, tools=TOOLS, max_output_tokens=2000
        )
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text or "No answer came."
        items += response.output
        for call in calls:
            output = run_tool(call.name, call.arguments)
            items.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": output}
            )
    return f"Stopped after {MAX_ROUNDS} rounds."


if __name__ == "__main__":
    print(ask(sys.argv[1]))
