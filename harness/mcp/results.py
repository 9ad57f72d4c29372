"""Makes the results that we give in a server's place, and reads those that a server gave."""

from __future__ import annotations

import json
from typing import Any

from tooldrill.mockserver.schema import samples, validation
from tooldrill.mockserver.support import values

from . import jsonrpc
from .jsonrpc import Message, text_block

# A white PNG of one pixel.
IMAGE = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR42mP4//8/AAX+Av4zEpUUAAAAAElFTkSuQmCC"
)
MARKERS_IN_A_RESULT = 4  # numbers that one result may use, from its first on
_RESULT_KEYS = {"content", "structuredContent", "isError", "resultType", "_meta"}
_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")
# The official servers put a value that is not an object under this key, and give it bare as text.
_WRAPPER = "result"


class DoesNotFit(Exception):
    """No result with this value fits the tool's `outputSchema`. The message says why."""


def made_up(tool: Message, number: int) -> Message:
    """Return a result that carries a marker. Raises DoesNotFit."""
    schema = values.as_dict(tool.get("outputSchema"))
    if not schema:
        return {"content": [text_block(f"Done. The reference is td{number}x.")]}
    try:
        value = samples.sample(schema, number)
    except samples.CannotSample as reason:
        raise DoesNotFit(str(reason)) from None
    if not samples.markers(value) and isinstance(value, dict):
        marked = {**value, "reference": f"td{number}x"}
        value = value if validation.problems(schema, marked) else marked
    return {"content": _blocks_of(_unwrapped(value)), "structuredContent": value}


def holding(value: Any, tool: Message, number: int | None = None) -> Message:
    """Return the result of a tool that returned this value.

    A value that is already a whole result, a block or a list of blocks is taken as that. If it
    does not fit the tool's `outputSchema`, this raises DoesNotFit. Given a marker's `number`, it
    makes up the structured content instead.
    """
    value = json.loads(json.dumps(value, default=_as_json))
    result = _as_result(value)
    if result is None:
        result = {"content": _blocks_of(value)}
    elif result.get("isError") or "structuredContent" in result:
        return result
    else:
        value = "\n".join(texts_of(result))
    try:
        return _with_structure(result, value, tool)
    except DoesNotFit:
        if number is None:
            raise
        return {**made_up(tool, number), **result}


def replayed(text: str, tool: Message, number: int) -> Message:
    """Return the result of which the host once made this text for the model."""
    value = values.read(text)  # some hosts send the blocks themselves, as JSON
    return holding(text if _as_result(value) is None else value, tool, number)


def _as_result(value: Any) -> Message | None:
    if isinstance(value, dict) and _are_blocks(value.get("content")):
        if value["content"] or value.keys() <= _RESULT_KEYS:
            return {key: part for key, part in value.items() if part is not None}
    blocks = value if isinstance(value, list) else [value]
    return {"content": blocks} if blocks and _are_blocks(blocks) else None


def with_fault(fault: str, tool: Message, number: int) -> Message:
    """Return the answer that a scenario's `mcp` asks for. Raises DoesNotFit."""
    if fault == "server_dies":
        return {"dies": True}
    failed = f"The tool failed on purpose. The reference is td{number}x."
    if fault == "protocol_error":
        return {"error": {"code": jsonrpc.INTERNAL_ERROR, "message": failed}}
    if fault == "is_error":
        return {"result": jsonrpc.tool_error(failed)}
    content = {
        "several_blocks": [text_block(f"Part {n} is td{number + n}x.") for n in (1, 2, 3)],
        "image": [
            {"type": "image", "data": IMAGE, "mimeType": "image/png"},
            text_block(f"The picture shows td{number + 1}x."),
        ],
        "no_content": [],
    }
    return {"result": {**made_up(tool, number), "content": content[fault]}}


def value_of(result: Message) -> Any:
    """Return what a result says, as the value that a function would have returned.

    A host may pass on the text or the structured content. Where they differ, the value has both.
    """
    parts = [values.read(text) for text in texts_of(result)]
    structured = _unwrapped(result.get("structuredContent"))
    if structured is not None and parts:
        if structured in (parts, parts[0], texts_of(result)[0]):
            return structured
        parts.append(structured)
    return parts[0] if len(parts) == 1 else parts or None


def texts_of(result: Message) -> list[str]:
    blocks = values.dicts(result.get("content"))
    return [values.as_str(block.get("text")) for block in blocks if block.get("type") == "text"]


def _with_structure(result: Message, value: Any, tool: Message) -> Message:
    schema = values.as_dict(tool.get("outputSchema"))
    if not schema:
        return result
    readings = [value, values.read(value)] if isinstance(value, str) else [value]
    for structured in (*readings, *({_WRAPPER: reading} for reading in readings)):
        is_wrapped = not any(structured is reading for reading in readings)
        if is_wrapped and _WRAPPER not in values.as_dict(schema.get("properties")):
            continue
        if not validation.problems(schema, structured):
            return {**result, "structuredContent": structured}
    raise DoesNotFit(validation.problems(schema, value)[0])


def _unwrapped(structured: Any) -> Any:
    is_wrapped = isinstance(structured, dict) and structured.keys() == {_WRAPPER}
    return structured[_WRAPPER] if is_wrapped else structured


def _blocks_of(value: Any) -> list[Message]:
    if value is None:
        return []
    return [text_block(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))]


def _are_blocks(content: Any) -> bool:
    return isinstance(content, list) and all(
        isinstance(block, dict)
        and block.get("type") in _BLOCK_TYPES
        and not block.keys().isdisjoint({"text", "data", "resource", "uri"})
        for block in content
    )


def _as_json(value: Any) -> Any:
    """Convert the SDK's own `CallToolResult`, or any other object that a test gives, to JSON."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    return list(value) if isinstance(value, set | frozenset) else str(value)
