"""The keys of a scenario file. The loader and the editors' JSON Schema both read them here."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.dialects import FAULTS, RULES
from tooldrill.mockserver.support import limits

from .script import KILL_POINTS

VERSION = 1
Keys = dict[str, tuple[dict[str, Any], str]]  # each key's schema and meaning

_TEXT = {"type": ["string", "number", "boolean"]}
_NAME = {"type": "string", "minLength": 1}
_NAMES = {"type": ["array", "string"], "items": _NAME}
_TIMES = {
    "anyOf": [{"type": "integer", "minimum": 1, "maximum": limits.REPEAT}, {"const": "forever"}]
}
_SECONDS = {"type": "number", "minimum": 0, "maximum": limits.DELAY_SECONDS}
_TOKENS = {"type": "integer", "minimum": 0, "maximum": limits.TOKENS}
_MATCHER = {"$ref": "#/$defs/matcher"}
ROUTE = r"(GET|POST|PUT|PATCH|DELETE) /[^\s?]*"
FINISHES = ("length", "content_filter")
MCP_FAULTS = {
    "is_error": "The MCP tool's result has `isError`.",
    "several_blocks": "The MCP tool's result has three blocks of text.",
    "image": "The MCP tool's result is an image and its caption.",
    "no_content": "The MCP tool's result has no content.",
    "protocol_error": "The MCP server answers a call with a JSON-RPC error.",
    "server_dies": "The MCP server dies during a call.",
}

MATCHER: Keys = {
    "model": (_TEXT, "The model's whole name, in which `*` stands for any text."),
    "system": (_TEXT, "Text in the system prompt, a developer message or `instructions`."),
    "user": (_TEXT, "Text in the last user message."),
    "tools": (_NAMES, "Tools that are all offered. `[]` means that none is."),
    "format": (_TEXT, "The name of the structured output that is asked for."),
}
USAGE: Keys = {
    "input": (_TOKENS, "The request's tokens."),
    "cached": (_TOKENS, "How many of those were cached."),
    "output": (_TOKENS, "The reply's tokens."),
    "reasoning": (_TOKENS, "How many of those were reasoning."),
}
FAULT_OF_OPTION = {"status": "http", "message": "http", "headers": "http", "seconds": "stall"}
FAULT: Keys = {
    "name": ({"$ref": "#/$defs/faultName"}, "A name from `tooldrill faults`."),
    "times": (_TIMES, "How many attempts get an HTTP or stream fault. 1 by default."),
    "status": ({"type": "integer", "minimum": 400, "maximum": 599}, "For `http`: its status."),
    "message": (_TEXT, "For `http`: the error's text."),
    "headers": ({"type": "object", "additionalProperties": _TEXT}, "For `http`: further headers."),
    "seconds": (_SECONDS, "For `stall`: when the connection is dropped. By default, never."),
}
CALL: Keys = {
    "call": (_NAME, "The name of the tool that the model calls."),
    "args": ({}, "The call's arguments. ${tool.key} is a part of an earlier result."),
    "raw_args": ({"type": "string"}, "In place of `args`: a string that is sent byte for byte."),
    "as": (_NAME, "A label by which later steps can refer to this call's result."),
    "returns": ({}, "What the app must send back. Write `{contains: TEXT}` for a part of it."),
    "runs": (
        {"type": "integer", "minimum": 0},
        "How many times the watched tool must run for this call.",
    ),
    "fault": ({"$ref": "#/$defs/fault"}, "How the model or its server misbehaves here."),
    "mcp": (
        {"anyOf": [{"const": name, "description": text} for name, text in MCP_FAULTS.items()]},
        "How the tool's MCP server answers this call. The tool does not run.",
    ),
}
STEP: Keys = {
    "say": ({}, "What the model says. A mapping or a list is sent as JSON."),
    **CALL,
    "calls": (
        {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/call"}},
        "Calls that the model makes in parallel.",
    ),
    "repeat": (_TIMES, "How many times the step is played."),
    "delay": (_SECONDS, "Seconds to wait before the reply."),
    "pace": (_SECONDS, "Seconds between the chunks of a stream."),
    "expect": (_MATCHER, "A matcher that the request must fit."),
    "usage": ({"$ref": "#/$defs/usage"}, "Token counts. Those left out are estimated."),
    "finish": ({"enum": list(FINISHES)}, "`length` or `content_filter`: why the reply ended."),
    "kill": (
        {"enum": list(KILL_POINTS)},
        "End the app with SIGKILL: `in_tool`, `after_tool` or `mid_stream`.",
    ),
    "interrupt": ({"enum": list(KILL_POINTS)}, "The same with SIGINT, as Ctrl-C does."),
    "user": (_TEXT, "The user's next turn, which the next request must carry."),
}
SCRIPT: Keys = {
    "when": (_MATCHER, "A matcher for the requests that this script takes."),
    "sequence": (
        {"type": "boolean"},
        "The steps go to requests in the order of arrival, whatever their conversation.",
    ),
    "optional": ({"type": "boolean"}, "The script need not be played."),
    "steps": (
        {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/step"}},
        "The model's turns, in order.",
    ),
}
TOP: Keys = {
    "version": ({"const": VERSION}, "The format's version."),
    "prompt": (_TEXT, "What `run` hands the app, and what `serve` picks the scenario by."),
    "stdin": (_TEXT, "The app's standard input. By default `prompt` and each `user` turn."),
    "dialect": ({"const": "react"}, "For a ReAct agent whose prompt does not give that away."),
    "allow": (_NAMES, "Check ids or families that do not count here."),
    "otherwise": (_TEXT, "The answer to side requests, such as for a title or a summary."),
    "answer_tool": (_NAME, "The tool that carries what the model says, where it is offered."),
    "context_limit": (
        {"type": "integer", "minimum": 1},
        "Refuse requests of more estimated tokens than this.",
    ),
    "rules_off": (
        {"type": ["array", "string"], "items": {"$ref": "#/$defs/ruleName"}},
        "Rules that the app's provider does not have.",
    ),
    "vars": ({"type": "object"}, "Values for ${name}."),
    "routes": (
        {"type": "object", "propertyNames": {"pattern": f"^{ROUTE}$"}},
        "Fixed JSON replies for other endpoints, by method and path.",
    ),
    "others": (
        {"type": "array", "items": {"$ref": "#/$defs/other"}},
        "Scripts for the app's other callers of the model, each with `when`.",
    ),
    **SCRIPT,
    "$schema": ({"type": "string"}, "For editors."),
}


def _object(keys: Keys, *required: str) -> dict[str, Any]:
    described = {key: {**schema, "description": meaning} for key, (schema, meaning) in keys.items()}
    strict = {"required": list(required), "additionalProperties": False}
    return {"type": "object", "properties": described, **strict}


def json_schema() -> dict[str, Any]:
    names = [{"const": name, "description": fault.summary} for name, fault in FAULTS.items()]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "tooldrill scenario",
        **_object(TOP, "steps"),
        "$defs": {
            "step": {**_object(STEP), "minProperties": 1},
            "other": _object(SCRIPT, "when", "steps"),
            "matcher": {**_object(MATCHER), "minProperties": 1},
            "usage": {**_object(USAGE), "minProperties": 1},
            "call": _object(CALL, "call"),
            "fault": {"anyOf": [{"$ref": "#/$defs/faultName"}, _object(FAULT, "name")]},
            "faultName": {"anyOf": names},
            "ruleName": {"enum": list(RULES)},
        },
    }
