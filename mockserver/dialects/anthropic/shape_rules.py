"""Fields that are missing, unknown or of the wrong type."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.dialects.rules import Errors, rule
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_dict, as_list, as_str

from .view import View, numbered


class _Shape:
    def __init__(self, required: str, optional: str, types: dict[str, tuple[type, ...]]) -> None:
        self.required, self.types = required.split(), types
        self.known = {*self.required, *optional.split()}


_CONTENT = (list, str)
_NUMBER = (float, int)
_KINDS = {
    dict: "dictionary",
    list: "list",
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
}
_REQUEST = _Shape(
    "model max_tokens messages",
    """billing_policy cache_control compaction container context_management diagnostics
    fallback_credit_token fallbacks inference_geo mcp_servers metadata output_config output_format
    resumption server_timeout_minutes service_tier speed stop_sequences stream system temperature
    thinking thread tool_choice tools top_k top_p user_profile_id workspace_id""",
    {
        "model": (str,),
        "messages": (list,),
        "system": _CONTENT,
        "tools": (list,),
        "tool_choice": (dict,),
        "thinking": (dict,),
        "stop_sequences": (list,),
        "max_tokens": (int, float),
        "temperature": _NUMBER,
    },
)
_MESSAGE = _Shape("role content", "", {"content": _CONTENT})
_TOOL = _Shape(
    "name input_schema",
    """allowed_callers cache_control defer_loading description eager_input_streaming input_examples
    strict type""",
    {"name": (str,), "description": (str,)},
)
_BLOCKS = {
    "text": _Shape("text", "type cache_control citations", {"text": (str,)}),
    "tool_use": _Shape(
        "id name input", "type cache_control caller toolset_name", {"id": (str,), "name": (str,)}
    ),
    "tool_result": _Shape(
        "tool_use_id",
        "type cache_control content is_error status toolset_name",
        {"tool_use_id": (str,)},
    ),
    "thinking": _Shape("thinking", "type signature", {"thinking": (str,)}),
    "redacted_thinking": _Shape("data", "type", {"data": (str,)}),
}
_CHOICES = ("auto", "any", "tool", "none")
_IS_ID = re.compile(r"[a-zA-Z0-9_-]+").fullmatch


def _objects(view: View) -> list[tuple[str, dict[str, Any], _Shape]]:
    """Each object whose shape we know, after the path that leads to its keys."""
    if "objects" not in view.memo:
        view.memo["objects"] = [
            ("", view.body, _REQUEST),
            *((f"messages.{i}.", raw, _MESSAGE) for i, raw in view.messages if _is_turn(raw)),
            *((f"{path}.", tool, _TOOL) for path, tool in view.own_tools),
            *(
                (f"{placed.path}.{kind}.", placed.block, shape)
                for kind, shape in _BLOCKS.items()
                for placed in view.blocks(kind)
            ),
        ]
    found: list[tuple[str, dict[str, Any], _Shape]] = view.memo["objects"]
    return found


def _is_turn(message: dict[str, Any]) -> bool:
    """The system's messages are new, and gain keys."""
    return message.get("role") != "system"


def _lists_of_blocks(view: View) -> Iterator[tuple[str, Any]]:
    yield "system", view.body.get("system")
    for i, message in view.messages:
        yield f"messages.{i}.content", message.get("content")
    for placed in view.blocks("tool_result"):
        yield f"{placed.path}.tool_result.content", placed.block.get("content")


def _invalid(path: str, kind: type) -> ApiError:
    return ApiError(f"{path}: Input should be a valid {_KINDS[kind]}")


@rule(
    "A message has a role that the API lacks, such as `tool`.",
    "Send results as `tool_result` blocks in a `user` message.",
)
def unknown_role(view: View) -> Errors:
    for turn in view.turns:
        if turn.role not in ("user", "assistant", ""):
            yield ApiError(
                f'messages: Unexpected role "{turn.role}". Allowed roles are "user" or "assistant"'
            )


@rule("A required field is missing.", "Add the field that the message names.")
def missing_field(view: View) -> Errors:
    for path, raw, shape in _objects(view):
        for key in shape.required:
            if key not in raw:
                yield ApiError(f"{path}{key}: Field required")
    for path, blocks in _lists_of_blocks(view):
        for j, block in numbered(blocks):
            if "type" not in block:
                yield ApiError(f"{path}.{j}.type: Field required")


@rule(
    "A field has the wrong type.",
    "Send the type that the message names. `tool_choice` is an object, and `content` never null.",
)
def wrong_type(view: View) -> Errors:
    for path, raw, shape in _objects(view):
        for key, types in shape.types.items():
            value = raw.get(key)
            absent = value is None and (key not in raw or key not in shape.required)
            if not absent and type(value) not in types:
                yield _invalid(path + key, types[0])
    listed = [(key, view.body.get(key)) for key in ("messages", "tools")]
    for path, items in (*listed, *_lists_of_blocks(view)):
        for j, item in enumerate(as_list(items)):
            if not isinstance(item, dict):
                yield _invalid(f"{path}.{j}", dict)


@rule(
    "A tool has OpenAI's shape.",
    "Give each tool `name`, `description` and `input_schema`, with no `function` round them.",
)
def invalid_tool(view: View) -> Errors:
    for k, tool in numbered(view.body.get("tools")):
        if tool.get("type") == "function":
            yield ApiError(
                f"tools.{k}: Input tag 'function' found using 'type' does not match any of the "
                "expected tags: 'custom'"
            )


@rule(
    "`tool_choice` is of no known type, or does not name its tool.",
    'Use {"type": "auto"}, "any" or "none", or {"type": "tool", "name": …}.',
)
def invalid_choice(view: View) -> Errors:
    choice = as_dict(view.body.get("tool_choice"))
    if "type" in choice and choice["type"] not in _CHOICES:
        yield ApiError(
            f"tool_choice: Input tag '{choice['type']}' found using 'type' does not match any of "
            f"the expected tags: {', '.join(map(repr, _CHOICES))}"
        )
    elif choice.get("type") == "tool" and "name" not in choice:
        yield ApiError("tool_choice.tool.name: Field required")


@rule("`temperature` is not between 0 and 1.", "Anthropic's range is half of OpenAI's.")
def temperature_range(view: View) -> Errors:
    temperature = view.body.get("temperature")
    if isinstance(temperature, _NUMBER) and not 0 <= temperature <= 1:
        yield ApiError("temperature: range: 0..1")


@rule(
    "A call's id has other characters than letters, digits, `_` and `-`.",
    "Send each id back as it came. Rewrite those of another provider.",
)
def invalid_call_id(view: View) -> Errors:
    for placed in view.blocks("tool_use"):
        if not _IS_ID(as_str(placed.block.get("id"))):
            yield ApiError(
                f"{placed.path}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            )


@rule(
    "A call's `input` is not an object.",
    "Parse the joined `partial_json` before you send it back. Send {} where it is empty or broken.",
)
def input_not_object(view: View) -> Errors:
    for placed in view.blocks("tool_use"):
        if not isinstance(placed.block.get("input", {}), dict):
            yield _invalid(f"{placed.path}.tool_use.input", dict)


@rule(
    "A result's `content` is neither a string nor a list of blocks.",
    "Turn the result into text, for example with json.dumps(result, default=str).",
)
def content_not_string(view: View) -> Errors:
    found = {dict: "an object", int: "a number", float: "a number", bool: "a boolean"}
    for placed in view.blocks("tool_result"):
        if kind := found.get(type(placed.block.get("content"))):
            yield ApiError(
                f"{placed.path}.tool_result.content: Found {kind}, but `tool_result` content must "
                "either be a string or a list of content blocks."
            )


@rule(
    "A key is not one that we know. The real API refuses those that it does not.",
    "Send only the API's own keys, without any that a library added to a block.",
    refuses=False,
)
def unknown_parameter(view: View) -> Errors:
    for path, raw, shape in _objects(view):
        for key in sorted(raw.keys() - shape.known):
            yield ApiError(f"{path}{key}: Extra inputs are not permitted")
