"""Writing the Responses API's replies and events, in the real API's order."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.openai import frames, models
from tooldrill.mockserver.model import Call, Reply, Request, Usage, Wire
from tooldrill.mockserver.support import ids, sse
from tooldrill.mockserver.support.values import as_dict, dicts

from .store import Item, Store
from .tool_search import Catalogue

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_NO_TOKENS = {"image_tokens": 0, "text_tokens": 0}
_TOOL_USAGE = {
    "image_gen": {
        "input_tokens": 0,
        "input_tokens_details": _NO_TOKENS,
        "output_tokens": 0,
        "output_tokens_details": _NO_TOKENS,
        "total_tokens": 0,
    },
    "web_search": {"num_requests": 0},
}
_Event = tuple[str, dict[str, Any]]


def render(request: Request, reply: Reply, store: Store) -> Wire:
    output = _output(request, reply, store)
    response = _response(request, reply, output)
    store.keep(request.body, response["id"], output, response)
    if not request.stream:
        return frames.plain(response)
    del response["billing"]
    return frames.stream(
        [
            frames.frame(
                {
                    "type": f"response.{kind}",
                    **dict(sorted({**fields, "sequence_number": number}.items())),
                }
            )
            for number, (kind, fields) in enumerate(_events(response, reply))
        ]
    )


def _output(request: Request, reply: Reply, store: Store) -> list[Item]:
    output: list[Item] = []
    if reply.calls:
        tools = Catalogue(request, store)
        output += tools.search_for(reply.calls)
        output += [_call(call, tools.namespace(call.name)) for call in reply.calls]
    if reply.text is not None or reply.refusal is not None or not output:
        part: Item = {"type": "output_text", "annotations": [], "logprobs": []}
        part["text"] = reply.text or ""
        if reply.refusal is not None:
            part = {"type": "refusal", "refusal": reply.refusal}
        message: Item = {"id": _id("msg"), "type": "message", "status": "completed"}
        message["content"] = [part]
        if models.has_phases(request.model):
            message["phase"] = "commentary" if reply.calls else "final_answer"
        place = len(output) if reply.text_last else 0
        output.insert(place, {**message, "role": "assistant"})
    if reply.finish in _INCOMPLETE:
        output[-1]["status"] = "incomplete"
    if reply.reasoning or _effort(request) not in (None, "none"):
        thought: Item = {"id": _id("rs"), "type": "reasoning", "content": []}
        thought["encrypted_content"] = f"gAAAAAB{ids.letters(93)}"
        output.insert(0, {**thought, "summary": []})
    return output


def _effort(request: Request) -> Any:
    return as_dict(request.body.get("reasoning")).get("effort") or models.usual_effort(
        request.model
    )


def _call(call: Call, namespace: str) -> Item:
    return {
        "id": _id("ctc" if call.custom else "fc"),
        "type": "custom_tool_call" if call.custom else "function_call",
        "status": "completed",
        "input" if call.custom else "arguments": call.arguments,
        "call_id": call.id,
        "name": call.name,
        **({"namespace": namespace} if namespace else {}),
    }


def _echo(tool: dict[str, Any]) -> dict[str, Any]:
    if tool.get("type") != "function":
        return tool
    known = {"type": "function", "description": None, "name": "", "parameters": None}
    return {**known, **tool, "strict": tool.get("strict") is not False}


def _response(request: Request, reply: Reply, output: list[Item]) -> dict[str, Any]:
    def asked(key: str, default: Any = None) -> Any:
        value = request.body.get(key)
        return default if value is None else value

    now, reason = int(time.time()), _INCOMPLETE.get(reply.finish or "")
    used, held = tokens.usage(request, reply), asked("conversation")
    return {
        "id": _id("resp"),
        "object": "response",
        "created_at": now,
        "status": "incomplete" if reason else "completed",
        "background": asked("background", False),
        "billing": {"payer": "developer"},
        "completed_at": None if reason else now,
        **({"conversation": {"id": held} if isinstance(held, str) else held} if held else {}),
        "error": None,
        "frequency_penalty": 0.0,
        "incomplete_details": reason and {"reason": reason},
        "instructions": asked("instructions"),
        "max_output_tokens": asked("max_output_tokens"),
        "max_tool_calls": asked("max_tool_calls"),
        "model": request.model,
        "moderation": None,
        "output": output,
        "parallel_tool_calls": request.parallel,
        "presence_penalty": 0.0,
        "previous_response_id": asked("previous_response_id"),
        "prompt_cache_key": asked("prompt_cache_key"),
        "prompt_cache_retention": asked("prompt_cache_retention"),
        "reasoning": {"summary": None, **as_dict(asked("reasoning")), "effort": _effort(request)},
        "safety_identifier": asked("safety_identifier"),
        "service_tier": "default",
        "store": asked("store", True),
        "temperature": asked("temperature", 1.0),
        "text": {"format": {"type": "text"}, "verbosity": "medium", **as_dict(asked("text"))},
        "tool_choice": asked("tool_choice", "auto"),
        "tool_usage": _TOOL_USAGE,
        "tools": list(map(_echo, dicts(asked("tools")))),
        "top_logprobs": asked("top_logprobs", 0),
        "top_p": asked("top_p", 1.0),
        "truncation": asked("truncation", "disabled"),
        "usage": usage(used),
        "user": asked("user"),
        "metadata": asked("metadata", {}),
    }


def usage(used: Usage) -> dict[str, Any]:
    return {
        "input_tokens": used.input,
        "input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": used.cached},
        "output_tokens": used.output,
        "output_tokens_details": {"reasoning_tokens": used.reasoning},
        "total_tokens": used.input + used.output,
    }


def _events(response: dict[str, Any], reply: Reply) -> Iterator[_Event]:
    begun = {**response, "status": "in_progress", "output": []}
    begun.update(completed_at=None, incomplete_details=None, usage=None)
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(response["output"]):
        at = {"item_id": item["id"], "output_index": index}
        if item["type"] in ("reasoning", "tool_search_call", "tool_search_output"):
            yield "output_item.added", {"item": item, "output_index": index}
        else:
            key = next(key for key in ("arguments", "input", "content") if key in item)
            empty = {**item, "status": "in_progress", key: type(item[key])()}
            yield "output_item.added", {"item": empty, "output_index": index}
            if key == "content":
                yield from _part(item[key][0], {**at, "content_index": 0}, reply)
            else:
                kind = f"{item['type']}_{key}"
                yield from _fragments(kind, item[key], at, reply)
                yield f"{kind}.done", {**at, key: item[key]}
        yield "output_item.done", {"item": item, "output_index": index}
    yield response["status"], {"response": response}


def _part(part: Item, at: dict[str, Any], reply: Reply) -> Iterator[_Event]:
    kind = part["type"]
    key, more = ("text", {**at, "logprobs": []}) if kind == "output_text" else ("refusal", at)
    yield "content_part.added", {**at, "part": {**part, key: ""}}
    yield from _fragments(kind, part[key], more, reply)
    yield f"{kind}.done", {**more, key: part[key]}
    yield "content_part.done", {**at, "part": part}


def _fragments(kind: str, text: str, at: dict[str, Any], reply: Reply) -> Iterator[_Event]:
    padding = ids.letters(15)
    for piece in sse.pieces(text, reply.cuts):
        yield f"{kind}.delta", {**at, "delta": piece, "obfuscation": padding[: -len(piece) % 16]}


def _id(prefix: str) -> str:
    return f"{prefix}_{ids.hexadecimal(50)}"
