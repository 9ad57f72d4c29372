"""A shop's support chat, as a FastAPI service.

It streams its answers, finds help pages with embeddings, names each chat, and makes no refund
until the customer approves it.

uvicorn --app-dir examples support_app:app --port 8000
python examples/support_client.py 8000 my-chat "Where is order A-17?"
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Generator, Iterator
from typing import Any

import openai
from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

MAX_ROUNDS = 8
RULES = "You answer a shop's customers. Never refund over the price of the order."
HELP_PAGES = [
    "Refunds: we refund an order within 30 days, to the card that paid for it.",
    "Shipping: a parcel takes two to four days, and can be tracked once it has shipped.",
    "Accounts: reset a forgotten password from the sign-in page.",
]
ORDERS = {"A-17": {"item": "kettle", "price": 40, "status": "shipped"}}
REFUNDS: list[dict[str, Any]] = []
Event = dict[str, Any]


class GaveUp(Exception):
    pass


class Lookup(BaseModel):
    """Look up an order by its id."""

    model_config = ConfigDict(extra="forbid", strict=True)
    order: str


class Refund(Lookup):
    """Refund an order, once the customer approves."""

    amount: float = Field(gt=0)


def lookup_order(order: str) -> dict[str, Any]:
    return {"order": order, **ORDERS.get(order, {"status": "unknown"})}


def issue_refund(order: str, amount: float) -> dict[str, Any]:
    REFUNDS.append({"order": order, "amount": amount})
    return {"refunded": amount, "order": order}


ARGUMENTS = {"lookup_order": Lookup, "issue_refund": Refund}
TOOLS: list[Any] = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": kind.__doc__,
            "parameters": kind.model_json_schema(),
        },
    }
    for name, kind in ARGUMENTS.items()
]


def best_page(client: openai.OpenAI, question: str) -> str:
    reply = client.embeddings.create(
        model="text-embedding-3-small", input=[question, *HELP_PAGES], dimensions=256
    )
    asked, *pages = (each.embedding for each in reply.data)
    scores = [sum(a * b for a, b in zip(asked, page, strict=True)) for page in pages]
    return HELP_PAGES[scores.index(max(scores))]


def title_for(client: openai.OpenAI, question: str) -> str:
    asking = f"Give a title of a few words to a chat that begins: {question}"
    reply = client.chat.completions.create(
        model="gpt-4o-mini", messages=[{"role": "user", "content": asking}]
    )
    return reply.choices[0].message.content or "Support"


def stream(
    client: openai.OpenAI, messages: list[Any]
) -> Generator[Event, None, tuple[str, list[Any]]]:
    said, finish = "", None
    calls: dict[int, Any] = {}
    with client.chat.completions.create(
        model="gpt-4o", messages=messages, tools=TOOLS, stream=True
    ) as chunks:
        for choice in (choice for chunk in chunks for choice in chunk.choices):
            finish = choice.finish_reason or finish
            if text := choice.delta.content or choice.delta.refusal:
                said += text
                yield {"text": text}
            for part in choice.delta.tool_calls or []:
                empty = {
                    "id": part.id,
                    "type": "function",
                    "function": {"name": "", "arguments": ""},
                }
                function = calls.setdefault(part.index, empty)["function"]
                if part.function:
                    function["name"] += part.function.name or ""
                    function["arguments"] += part.function.arguments or ""
    if finish is None or not (said or calls):
        raise GaveUp("the reply broke off, or was empty")
    return said, list(calls.values())


class Chat:
    def __init__(self) -> None:
        self.messages: list[Any] = []
        self.title = ""
        self.waiting: dict[str, dict[str, Any]] = {}  # refunds, by the id of their approval

    def send(self, text: str) -> Iterator[Event]:
        with openai.OpenAI(timeout=30) as client:
            yield from self.loop(client, text)
            if not self.title:
                self.title = title_for(client, text)
                yield {"title": self.title}

    def loop(self, client: openai.OpenAI, text: str) -> Iterator[Event]:
        system = {"role": "system", "content": f"{RULES}\n\n{best_page(client, text)}"}
        self.messages.append({"role": "user", "content": text})
        for _ in range(MAX_ROUNDS):
            said, calls = yield from stream(client, [system, *self.messages])
            if not calls:
                self.messages.append({"role": "assistant", "content": said})
                return
            events: list[Event] = []
            results = [self.answer(call, events) for call in calls]
            # A round is kept whole or not at all, so that the next turn's history is valid.
            self.messages += [
                {"role": "assistant", "content": said or None, "tool_calls": calls},
                *results,
            ]
            yield from events
        raise GaveUp(f"no answer after {MAX_ROUNDS} rounds")

    def answer(self, call: dict[str, Any], events: list[Event]) -> dict[str, Any]:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        try:
            args = ARGUMENTS[name].model_validate_json(arguments).model_dump()
            result = self.hold(args, events) if name == "issue_refund" else lookup_order(**args)
        except Exception as error:
            result = {"error": repr(error)}
        content = json.dumps(result, ensure_ascii=False, default=str)
        return {"role": "tool", "tool_call_id": call["id"], "content": content}

    def hold(self, refund: dict[str, Any], events: list[Event]) -> dict[str, Any]:
        self.waiting[key := uuid.uuid4().hex] = refund
        events.append({"approval": key, **refund})
        return {**refund, "status": "waiting for the customer's approval"}

    def approve(self, key: str) -> dict[str, Any]:
        result = issue_refund(**self.waiting.pop(key))
        self.messages.append({"role": "system", "content": f"Approved: {json.dumps(result)}"})
        return result


class Message(BaseModel):
    text: str = Field(min_length=1)


app = FastAPI()
CHATS: defaultdict[str, Chat] = defaultdict(Chat)


@app.post("/chats/{chat}/messages")
def post_message(chat: str, message: Message) -> StreamingResponse:
    def events() -> Iterator[Event]:
        try:
            yield from CHATS[chat].send(message.text)
        except (GaveUp, openai.APIError) as error:
            yield {"error": str(error)}

    lines = (f"data: {json.dumps(event)}\n\n" for event in events())
    return StreamingResponse(lines, media_type="text/event-stream")


@app.post("/chats/{chat}/approvals/{key}")
def post_approval(chat: str, key: str) -> dict[str, Any]:
    if chat not in CHATS or key not in CHATS[chat].waiting:
        raise HTTPException(404, "no such refund is waiting")
    return CHATS[chat].approve(key)
