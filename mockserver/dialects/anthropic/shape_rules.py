"""Fields that are missing, unknown or of the wrong type."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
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
    "image": _Shape("source", "type cache_control transformations", {"source": (dict,)}),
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
_IN_RESULTS = ("browser_state", "document", "image", "search_result", "text", "tool_reference")
# A message may hold many kinds of block, and gains more. These are OpenAI's and MCP's.
_OF_OTHER_APIS = ("image_url", "input_image", "input_text", "output_text", "resource")
_CHOICES = ("auto", "any", "tool", "none")
_IS_ID = re.compile(r"[a-zA-Z0-9_-]+").fullmatch


def _objects(view: View) -> list[tuple[str, dict[str, Any], _Shape]]:
    """List each object whose shape we know, with the path that leads to its keys."""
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
            *(
                (f"{path}.{block['type']}.", block, _BLOCKS[block["type"]])
                for path, block in _blocks_in_results(view)
                if block.get("type") in ("text", "image")
            ),
        ]
    found: list[tuple[str, dict[str, Any], _Shape]] = view.memo["objects"]
    return found


def _blocks_in_results(view: View) -> Iterator[tuple[str, dict[str, Any]]]:
    for placed in view.blocks("tool_result"):
        for k, block in numbered(placed.block.get("content")):
            yield f"{placed.path}.tool_result.content.{k}", block


def _is_turn(message: dict[str, Any]) -> bool:
    """Leave out system messages, since the API still adds keys to those."""
    return message.get("role") != "system"


def _lists_of_blocks(view: View) -> Iterator[tuple[str, Any]]:
    yield "system", view.body.get("system")
    for i, message in view.messages:
        yield f"messages.{i}.content", message.get("content")
    for placed in view.blocks("tool_result"):
        yield f"{placed.path}.tool_result.content", placed.block.get("content")


def _invalid(path: str, kind: type) -> ApiError:
    return ApiError(f"{path}: Input should be a valid {_KINDS[kind]}")


def _unknown_tag(path: str, tag: Any, expected: Iterable[str]) -> ApiError:
    return ApiError(
        f"{path}: Input tag '{tag}' found using 'type' does not match any of the expected tags: "
        f"{', '.join(map(repr, expected))}"
    )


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


@rule(
    "A required field is missing.",
    "Add the field that the message names. An image from an MCP server needs its data moved into "
    "`source`.",
)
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
            yield _unknown_tag(f"tools.{k}", "function", ["custom"])


@rule(
    "A block is of a type that the API lacks in that place, such as MCP's `resource` or OpenAI's "
    "`image_url`.",
    "Convert it to a `text`, `image` or `document` block. Content from an MCP server cannot be "
    "passed on as it came.",
)
def invalid_block(view: View) -> Errors:
    for path, block in _blocks_in_results(view):
        if "type" in block and block["type"] not in _IN_RESULTS:
            yield _unknown_tag(path, block["type"], _IN_RESULTS)
    for kind in _OF_OTHER_APIS:
        for placed in view.blocks(kind):
            yield _unknown_tag(placed.path, kind, sorted(["document", *_BLOCKS]))


@rule(
    "A text block has the key `annotations`, as those of MCP and OpenAI do.",
    'Build the block anew, as {"type": "text", "text": …}.',
)
def foreign_key(view: View) -> Errors:
    for path, raw, shape in _objects(view):
        if "annotations" in raw and shape is _BLOCKS["text"]:
            yield ApiError(f"{path}annotations: Extra inputs are not permitted")


@rule(
    "`tool_choice` is of no known type, or does not name its tool.",
    'Use {"type": "auto"}, "any" or "none", or {"type": "tool", "name": …}.',
)
def invalid_choice(view: View) -> Errors:
    choice = as_dict(view.body.get("tool_choice"))
    if "type" in choice and choice["type"] not in _CHOICES:
        yield _unknown_tag("tool_choice", choice["type"], _CHOICES)
    elif choice.get("type") == "tool" and "name" not in choice:
        yield ApiError("tool_choice.tool.name: Field required")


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
