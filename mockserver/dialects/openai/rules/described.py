"""What the API's description says of a request, wherever no more particular rule speaks."""

from __future__ import annotations

import re

from tooldrill.mockserver.dialects.rules import Errors, Rule
from tooldrill.mockserver.model import ApiError

from .histories import check_new_entries
from .rule import rule
from .shapes import Walk
from .view import HISTORY, View

# Other rules word these with no `param`, or only where they are the first break.
_OTHERS_MISS = re.compile(r"messages\[\d+\]\.(tool_call_id|name)|tool_choice\.type")
_KINDS = {
    "invalid_type": "wrong_type",
    "missing_required_parameter": "missing_field",
    "invalid_value": "invalid_value",
    "unknown_parameter": "unknown_field",
}


def in_options(view: View) -> list[ApiError]:
    walk = Walk(view.request.dialect)
    for key, value in view.body.items():
        if key not in HISTORY:
            walk.parameter(key, value)
    return walk.errors


def in_history(view: View) -> list[ApiError]:
    check_new_entries(view)
    walk = Walk(view.request.dialect)
    for key in ("instructions", "previous_response_id"):
        walk.parameter(key, view.body.get(key))
    return view.misshapen + walk.errors


def unclaimed(errors: list[ApiError], view: View, others: list[Rule]) -> dict[str, list[ApiError]]:
    """Sort errors by rule, leaving out those at a place that one of `others` has covered."""
    said = (error for other in others if other.refuses for error in other.test(view))
    taken = {(error.param or "").replace(".[", "[") for error in said}
    entries = tuple(f"{param}." for param in taken if param.endswith("]"))
    found: dict[str, list[ApiError]] = {}
    for error in errors:
        param, name = error.param or "", _KINDS.get(error.code or "", "past_limit")
        theirs = param in taken or param.startswith(entries)
        if name == "missing_field" and view.request.dialect == "chat":
            theirs = theirs or bool(_OTHERS_MISS.fullmatch(param))
        if not theirs:
            found.setdefault(name, []).append(error)
    return found


def _found(view: View, name: str) -> Errors:
    errors: Errors = view.memo["described"].get(name, ())
    return errors


@rule("both", "A field has the wrong JSON type.", "Send the type that the message names.")
def wrong_type(view: View) -> Errors:
    return _found(view, "wrong_type")


@rule(
    "both",
    "A field has a value that the API does not list.",
    "Use a listed value. Chat and the Responses API name their parts and tools differently.",
)
def invalid_value(view: View) -> Errors:
    return _found(view, "invalid_value")


@rule(
    "both",
    "A required field is missing or null.",
    "Add it. Send the model's own messages and items back whole.",
)
def missing_field(view: View) -> Errors:
    return _found(view, "missing_field")


@rule("both", "A number, a text or a list is outside its limits.", "Keep to the stated limit.")
def past_limit(view: View) -> Errors:
    return _found(view, "past_limit")


@rule(
    "both",
    "A message, an item or an option has a key that the API's description lacks.",
    "Check its spelling, and keep the app's own keys out of the request.",
    refuses=False,
)
def unknown_field(view: View) -> Errors:
    return _found(view, "unknown_field")
