"""The tools that a request offers, and its choice among them."""

from __future__ import annotations

import graphlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tooldrill.mockserver.dialects.rules import Errors, rule
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.schema import meta
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dicts

from . import models
from .view import View

_Schema = dict[str, Any]
_IS_NAME = re.compile(r"[a-zA-Z0-9_-]+").fullmatch
_IS_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}").fullmatch
_NAME_LENGTH, _STRICT_TOOLS, _STRICT_OPTIONAL, _STRICT_UNIONS = 128, 20, 24, 16
_COMBINATORS = ("oneOf", "allOf", "anyOf")


def _schemas(view: View) -> Iterator[tuple[str, _Schema]]:
    for path, tool in view.own_tools:
        if isinstance(schema := tool.get("input_schema"), dict):
            yield f"{path}.input_schema", schema


def _strict_schemas(view: View) -> list[tuple[str, _Schema]]:
    """List the strict tools' schemas. Deferred tools are not known to count against limits."""
    return [
        (path, as_dict(tool.get("input_schema")))
        for path, tool in view.own_tools
        if tool.get("strict") is True and not tool.get("defer_loading")
    ]


def _parts(schema: _Schema) -> Iterator[_Schema]:
    """Yield a schema and those inside it, without following references."""
    yield schema
    inner = [*as_dict(schema.get("properties")).values(), schema.get("items")]
    inner += [member for key in _COMBINATORS for member in as_list(schema.get(key))]
    for part in dicts(inner):
        yield from _parts(part)


@rule(
    "A tool's name is over 128 characters, or has others than letters, digits, `_` and `-`.",
    "Rename the tool. Names from MCP servers often hold a dot or a slash.",
)
def invalid_tool_name(view: View) -> Errors:
    for path, tool in view.own_tools:
        name = as_str(tool.get("name"))
        if len(name) > _NAME_LENGTH:
            yield ApiError(f"{path}.name: String should have at most {_NAME_LENGTH} characters")
        elif not _IS_NAME(name):
            yield ApiError(f"{path}.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'")


@rule("Two tools have one name.", "Offer each tool once. Built-in tools count too.")
def duplicate_tool(view: View) -> Errors:
    names = list(filter(None, (as_str(t.get("name")) for t in dicts(view.body.get("tools")))))
    if len(set(names)) < len(names):
        yield ApiError("tools: Tool names must be unique.")


@rule(
    "An `input_schema` is not of the type `object`.",
    'Give it "type": "object", also for a tool with no arguments.',
)
def schema_not_object(view: View) -> Errors:
    for path, tool in view.own_tools:
        schema = tool.get("input_schema")
        if not isinstance(schema, dict):
            yield ApiError(f"{path}.input_schema: Input does not match the expected shape.")
        elif "type" not in schema:
            yield ApiError(f"{path}.input_schema.type: Field required")
        elif schema["type"] != "object":
            yield ApiError(f"{path}.input_schema.type: Input should be 'object'")


@rule(
    "An `input_schema` has `oneOf`, `allOf` or `anyOf` at its root.",
    "Move the union into a property.",
)
def schema_root_union(view: View) -> Errors:
    for path, schema in _schemas(view):
        if any(map(schema.get, _COMBINATORS)):
            yield ApiError(
                f"{path}: input_schema does not support oneOf, allOf, or anyOf at the top level"
            )


@rule(
    "An argument's name is over 64 characters, or has others than letters, digits and `_.-`.",
    "Rename the argument.",
)
def invalid_property_name(view: View) -> Errors:
    for path, schema in _schemas(view):
        if not all(map(_IS_PROPERTY, as_dict(schema.get("properties")))):
            yield ApiError(
                f"{path}.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{{1,64}}$'"
            )


@lru_cache(maxsize=512)
def _problem(schema: str) -> str | None:
    """Validate a schema. This is cached, since an app sends the same tools again and again."""
    return meta.problem(values.read(schema))


@rule(
    "An `input_schema` breaks draft 2020-12 of JSON Schema.",
    "Correct the part that the message names.",
    refuses=False,
)
def schema_not_2020_12(view: View) -> Errors:
    for path, schema in _schemas(view):
        if problem := _problem(values.dumps(schema)):
            must = "It must match JSON Schema draft 2020-12."
            yield ApiError(f"{path}: JSON schema is invalid. {must} {problem}")


@rule(
    "The strict tools are over 20, or have over 24 optional parameters or 16 with unions.",
    "Mark fewer tools `strict`, or make their parameters required and of one type.",
)
def strict_limits(view: View) -> Errors:
    schemas = _strict_schemas(view)
    optional = unions = 0
    for part in (part for _, schema in schemas for part in _parts(schema)):
        for name, parameter in as_dict(part.get("properties")).items():
            declared = as_dict(parameter)
            optional += name not in as_list(part.get("required"))
            unions += len(as_list(declared.get("anyOf") or declared.get("type"))) > 1
    if len(schemas) > _STRICT_TOOLS:
        yield ApiError(
            f"Too many strict tools ({len(schemas)}). The maximum number of strict tools supported "
            f"is {_STRICT_TOOLS}. Try reducing the number of tools marked as strict."
        )
    if optional > _STRICT_OPTIONAL:
        yield ApiError(
            f"Schemas contains too many optional parameters ({optional}), which would make grammar "
            "compilation inefficient. Reduce the number of optional parameters in your tool "
            f"schemas (limit: {_STRICT_OPTIONAL})."
        )
    if unions > _STRICT_UNIONS:
        yield ApiError(
            f"Schemas contains too many parameters with union types ({unions} parameters with type "
            "arrays or anyOf). This causes exponential compilation cost. Reduce the number of "
            f"nullable or union-typed parameters (limit: {_STRICT_UNIONS} parameters with unions)."
        )


@rule(
    "A strict tool's schema has a definition that refers to itself.",
    "Unroll the definition to a fixed depth, or leave `strict` off.",
)
def strict_recursion(view: View) -> Errors:
    for path, schema in _strict_schemas(view):
        refers_to = {
            name: [as_str(p["$ref"]).rpartition("/")[2] for p in _parts(as_dict(d)) if "$ref" in p]
            for name, d in as_dict(schema.get("$defs")).items()
        }
        try:
            graphlib.TopologicalSorter(refers_to).prepare()
        except graphlib.CycleError as error:
            yield ApiError(
                f"{path}: Invalid schema: Circular reference detected in schema definitions: "
                f"{' -> '.join(error.args[1][::-1])}. Self-referencing or mutually-referencing "
                "definitions are not supported."
            )


@rule(
    "A call is forced on Fable or Mythos from 5.1, or on Opus from 5.5.",
    "Leave `tool_choice` at `auto`, and ask for the call in the prompt.",
)
def forced_choice_unsupported(view: View) -> Errors:
    request = view.request
    if request.choice in ("required", "named") and models.refuses_forced_calls(request.model):
        yield ApiError('tool_choice: type "tool" and "any" are not supported for this model.')


@rule(
    "`tool_choice` forces a tool that is not offered.",
    "Offer the tool, or leave `tool_choice` out.",
    refuses=False,
)
def chosen_tool_missing(view: View) -> Errors:
    request, tools = view.request, dicts(view.body.get("tools"))
    if not request.tools_known:
        return
    if request.chosen and all(tool.get("name") != request.chosen for tool in tools):
        yield ApiError(f"`tool_choice` names {request.chosen}, which is not in `tools`.")
    elif request.choice == "required" and not tools:
        yield ApiError("`tool_choice` forces a call, and there are no `tools`.")
