"""Requests that are too long for the model."""

from __future__ import annotations

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.openai import models
from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError, Request

from .rule import rule
from .view import View


def overflow(request: Request, limit: int) -> ApiError:
    """Word the refusal of a request that is over the limit, as the API does for its model."""
    messages, tools = tokens.in_messages(request), tokens.in_tools(request)
    if request.dialect == "responses":
        message = (
            "Your input exceeds the context window of this model. Please adjust your input and "
            "try again."
        )
        return ApiError(message, "input", "context_length_exceeded")
    resulted = f"messages resulted in {messages + tools} tokens"
    if not models.has_old_overflow_wording(request.model):
        message = f"Input tokens exceed the configured limit of {limit} tokens. Your {resulted}."
    else:
        split = f" ({messages} in the messages, {tools} in the functions)" if tools else ""
        message = f"This model's maximum context length is {limit} tokens. "
        message += f"However, your {resulted}{split}."
    what = "messages or functions" if "functions)" in message else "messages"
    message += f" Please reduce the length of the {what}."
    return ApiError(message, "messages", "context_length_exceeded")


@rule(
    "both",
    "The request is over the context limit that the scenario or the drill set.",
    "Shorten long results, or drop the oldest rounds whole, before you send the request again.",
)
def context_length(view: View) -> Errors:
    limit = view.context.limit
    if limit and tokens.estimate(view.request) > limit and view.body.get("truncation") != "auto":
        yield overflow(view.request, limit)
