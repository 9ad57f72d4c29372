"""The shape of each input item of the Responses API."""

from __future__ import annotations

from tooldrill.mockserver.dialects.openai.rules.rule import (
    empty,
    missing,
    rule,
    too_long,
    unknown,
    wrong_type,
)
from tooldrill.mockserver.dialects.openai.rules.view import View
from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_list, as_str

from .reading import CALLS, OUTPUTS

_FOREIGN = frozenset(("parsed_arguments", "tool_calls", "tool_call_id"))


@rule(
    "responses",
    "`input` holds something that is not an input item.",
    'Send a result as {"type": "function_call_output", "call_id": …, "output": …}: this '
    "API has no `tool` role and no `tool_calls`.",
)
def invalid_input(view: View) -> Errors:
    given = view.body.get("input")
    if not isinstance(given, str | list | None):
        yield wrong_type("input", "one of a string or array of input items", given)
    for i, item in enumerate(as_list(given)):
        if not isinstance(item, dict):
            yield wrong_type(f"input[{i}]", "an input item", item)
        elif item.get("role") in ("tool", "function"):
            yield ApiError(
                f"Invalid value: '{item['role']}'. Supported values are: 'assistant', 'system', "
                "'developer', and 'user'.",
                f"input[{i}]",
                "invalid_value",
            )
        elif item.get("type") == "function_call":
            absent = [key for key in ("call_id", "name", "arguments") if item.get(key) is None]
            yield from (missing(f"input[{i}].{key}") for key in absent)
            if not isinstance(item.get("arguments"), str | None):
                yield wrong_type(f"input[{i}].arguments", "a string", item["arguments"])


@rule(
    "responses",
    "A result's `output` is neither text nor a list of parts.",
    "Turn a tool's result into a string, for example with json.dumps(result).",
)
def output_not_string(view: View) -> Errors:
    for i, item in view.items:
        if item.get("type") in OUTPUTS and not isinstance(output := item.get("output"), str | list):
            param, expected = f"input[{i}].output", "one of a string or array of objects"
            yield missing(param) if output is None else wrong_type(param, expected, output)


@rule(
    "responses",
    "A `call_id` is empty, or longer than 64 characters.",
    "Copy `call_id` from the function_call item. In a stream it comes with output_item.added.",
)
def invalid_call_id(view: View) -> Errors:
    for i, item in view.items:
        if item.get("type") in CALLS + OUTPUTS:
            if (call_id := item.get("call_id")) == "":
                yield empty(f"input[{i}].call_id", "string")
            elif len(as_str(call_id)) > 64:
                yield too_long(f"input[{i}].call_id", 64, as_str(call_id))


@rule(
    "responses",
    "A function_call's `id` is not an item id.",
    "A call has two ids: `id` (fc_…) and `call_id` (call_…). Keep them apart, or leave `id` out.",
)
def invalid_item_id(view: View) -> Errors:
    for i, item in view.items:
        item_id = as_str(item.get("id"))
        if item.get("type") == "function_call" and item_id and not item_id.startswith("fc"):
            text = f"Invalid 'input[{i}].id': '{item_id}'. Expected an ID that begins with 'fc'."
            yield ApiError(text, f"input[{i}].id", "invalid_value")


@rule(
    "responses",
    "A reasoning item is sent back with `status`.",
    "Append the item itself, or dump it with exclude_unset=True.",
)
def reasoning_status(view: View) -> Errors:
    for i, item in view.items:
        if item.get("type") == "reasoning" and "status" in item:
            yield unknown(f"input[{i}].status")


@rule(
    "responses",
    "An item has a key of chat completions, or one that the SDK's `parse` added.",
    "Append the item itself, not its dump. Calls and results are items of their own here.",
)
def foreign_key(view: View) -> Errors:
    for i, item in view.items:
        if not _FOREIGN.isdisjoint(item) and item.get("role") != "tool":
            yield unknown(f"input[{i}].{min(_FOREIGN.intersection(item))}")
