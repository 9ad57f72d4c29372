"""Token counts, estimated at four characters each. No tokenizer is worth its start-up time."""

from __future__ import annotations

from .model import ApiError, Reply, Request

_PER_MESSAGE = 4
_PER_TOOL = 40


def count(text: str) -> int:
    return (len(text) + 3) // 4


def in_messages(request: Request) -> int:
    messages = request.messages
    characters = sum([len(m.text) for m in messages])
    characters += sum([len(call.arguments) for m in messages if m.calls for call in m.calls])
    return (characters + 3) // 4 + _PER_MESSAGE * len(messages)


def in_tools(request: Request) -> int:
    return sum([_PER_TOOL + count(tool.description) for tool in request.tools.values()])


def estimate(request: Request) -> int:
    return in_messages(request) + in_tools(request)


def in_reply(reply: Reply) -> int:
    calls = sum([count(call.name) + count(call.arguments) for call in reply.calls])
    return 1 + count(reply.text or reply.refusal or "") + calls


def overflow(request: Request, limit: int) -> ApiError:
    """The real API's refusal of a request that is over the limit, as its model words it."""
    messages, tools = in_messages(request), in_tools(request)
    if request.api == "responses":
        message = (
            "Your input exceeds the context window of this model. Please adjust your input and "
            "try again."
        )
        return ApiError(message, "input", "context_length_exceeded")
    resulted = f"messages resulted in {messages + tools} tokens"
    if not request.model.startswith(("gpt-3", "gpt-4")):
        message = f"Input tokens exceed the configured limit of {limit} tokens. Your {resulted}."
    else:
        split = f" ({messages} in the messages, {tools} in the functions)" if tools else ""
        message = f"This model's maximum context length is {limit} tokens. "
        message += f"However, your {resulted}{split}."
    what = "messages or functions" if "functions)" in message else "messages"
    message += f" Please reduce the length of the {what}."
    return ApiError(message, "messages", "context_length_exceeded")
