"""Rules that read both the options and the history."""

from __future__ import annotations

import re

from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict

from .rule import rule
from .view import View

_SURROGATE = re.compile("[\ud800-\udfff]")


@rule(
    "both",
    "A JSON object is asked for, but no message has the word JSON.",
    "Tell the model to answer in JSON, or give a `json_schema`.",
)
def json_not_mentioned(view: View) -> Errors:
    request, body = view.request, view.body
    if request.output_schema != {} or not request.history_known or view.given("prompt"):
        return
    chat = request.dialect == "chat"
    form = body.get("response_format") if chat else as_dict(body.get("text")).get("format")
    said = (t for m in request.messages for t in (m.text, *[call.arguments for call in m.calls]))
    if as_dict(form).get("type") == "json_object" and not any("json" in t.lower() for t in said):
        must = "must contain the word 'json' in some form"
        if chat:
            text = f"'messages' {must}, to use 'response_format' of type 'json_object'."
        else:
            text = f"Response input messages {must} to use 'text.format' of type 'json_object'."
        yield ApiError(text, "messages" if chat else "input")


@rule(
    "both",
    "A text holds half of a UTF-16 pair, which is no character.",
    "Cut text between characters, and join a stream's fragments before you decode them.",
    refuses=False,
)
def lone_surrogate(view: View) -> Errors:
    if isinstance(view.body, values.Irregular) and (
        found := _SURROGATE.search(text := values.dumps(view.body))
    ):
        before = text[max(0, found.start() - 30) : found.start()]
        yield ApiError(f"The request holds the lone surrogate {found[0]!a}, after {before!r}.")
