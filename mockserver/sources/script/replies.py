"""What the model says for a step, given what the request allows it to say."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from tooldrill.mockserver.conversations import heuristics
from tooldrill.mockserver.model import Call, Reply, Request, Tool
from tooldrill.mockserver.scenario import CallSpec, fill
from tooldrill.mockserver.schema import samples, validation
from tooldrill.mockserver.support import values


def forces_call(request: Request) -> bool:
    return request.choice in ("required", "named") and bool(request.tools)


def answer_tool(request: Request, named: str | None) -> Tool | None:
    """Return the tool that the model must put its answer in, if there is one."""
    if named in request.tools and why_not(request, named) is None:
        return request.tools[named or ""]
    return heuristics.final_tool(request) if forces_call(request) else None


def not_chosen(name: str) -> str:
    return (
        f"the app forces a call to {name}, which was not chosen. If that carries the final answer, "
        "name it with --answer-tool or answer_tool="
    )


def why_not(request: Request, name: str | None) -> str | None:
    """Say why the model may not call this tool, or any tool if `name` is None."""
    if request.choice == "none":
        return 'sets tool_choice to "none"'
    if not request.tools_known:
        return None
    if not request.tools:
        return "offers no tools"
    if name is not None and name not in request.tools:
        return f"offers only {values.clip(', '.join(request.tools), 200)}"
    if name is not None and request.choice == "named" and request.chosen != name:
        return f"forces a call to {request.chosen}"
    return None


def text_of(say: Any, results: Mapping[str, Any]) -> str:
    filled = fill(say, results)
    return values.text_or_json(filled)


def call_of(
    spec: CallSpec, call_id: str, request: Request, results: Mapping[str, Any], *, alone: bool
) -> Call:
    tool = request.tools.get(spec.name) or Tool(spec.name)
    if spec.raw_args is not None:
        return Call(call_id, spec.name, spec.raw_args, tool.custom)
    args = fill(spec.args, results)
    declared = (tool.parameters or {}).get("properties")
    keys = list(declared) if isinstance(declared, dict) else []
    if isinstance(args, dict) and len(args) == 1 and (tool.custom or keys == ["__arg1"]):
        (args,) = args.values()
    if tool.custom or (isinstance(args, str) and request.form.in_text):
        text = values.text_or_json(args)
    else:
        if not isinstance(args, dict) and len(keys) == 1:
            args = {keys[0]: args}
        # The real API spaces the arguments of parallel calls, and of those only.
        text = values.dumps(args) if alone else json.dumps(args, ensure_ascii=False)
    return Call(call_id, spec.name, text, tool.custom)


def misfit(call: Call, request: Request) -> str | None:
    """Say how a scripted call's arguments break its tool's schema, if they do."""
    tool = request.tools.get(call.name)
    if tool is None or not tool.parameters or tool.custom or request.form.in_text:
        return None
    return next(iter(validation.problems(tool.parameters, values.read(call.arguments))), None)


def shaped(text: str, schema: dict[str, Any] | None) -> str:
    """Return the text, wrapped in JSON if the request asks for structured output."""
    if schema is None:
        return text
    if text.lstrip().startswith("{") and isinstance(values.read(text), dict):
        return text
    if not schema:
        return values.dumps({"answer": text})
    try:
        return values.dumps(samples.sample(schema, 0, text=text))
    except samples.CannotSample:
        return text


def answer_through(tool: Tool, text: str, call_id: str) -> Reply:
    schema = tool.parameters or {}
    declared = schema.get("properties")
    keys = list(declared) if isinstance(declared, dict) else []
    if len(keys) == 1 and not validation.problems(schema, {keys[0]: text}):
        arguments = values.dumps({keys[0]: text})
    else:
        arguments = text if tool.custom else shaped(text, schema)
    return Reply(calls=[Call(call_id, tool.name, arguments, tool.custom)])


def last_fitting(earlier: Iterable[Call], request: Request) -> Call | None:
    return next((c for c in earlier if not c.flaw and why_not(request, c.name) is None), None)
