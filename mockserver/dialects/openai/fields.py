"""What chat completions and the Responses API spell alike."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.model import CallIds, Form, Request, Tool
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

_CALL_IDS = CallIds("call_", 24)
TOOLS = Form("tools", "chat completions", _CALL_IDS)
LEGACY = Form("functions", "legacy functions")
ITEMS = Form("responses", "the Responses API", _CALL_IDS)


def text_of(content: Any) -> str:
    """Return a message's content as text. Images and files are left out."""
    if isinstance(content, str):
        return content
    if isinstance(content, list) and all(as_dict(part).get("type") for part in content):
        return "\n".join(filter(None, (as_str(part.get("text")) for part in content)))
    return "" if content is None else values.dumps(content)


def arguments_of(arguments: Any) -> str:
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else values.dumps(arguments)


def offer(request: Request, spec: dict[str, Any], *, custom: bool, strict: bool) -> None:
    if name := as_str(spec.get("name")):
        parameters = as_dict(spec.get("parameters")) or None
        description = as_str(spec.get("description"))
        request.tools[name] = Tool(name, parameters, description, strict, custom)


def _name(choice: dict[str, Any]) -> str:
    return as_str(as_dict(choice.get("function") or choice.get("custom") or choice).get("name"))


def choose(request: Request, choice: Any) -> None:
    """Apply tool_choice or function_call."""
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        allowed = as_dict(choice.get("allowed_tools")) or choice
        names = set(map(_name, dicts(allowed.get("tools"))))
        request.tools = {name: tool for name, tool in request.tools.items() if name in names}
        choice = allowed.get("mode")
    if choice in ("none", "required"):
        request.choice = choice
    elif choice == "any":  # Mistral's word for it
        request.choice = "required"
    elif isinstance(choice, dict) and (name := _name(choice)):
        request.choice, request.chosen = "named", name


def output_schema(form: Any) -> dict[str, Any] | None:
    form = as_dict(form)
    if form.get("type") == "json_schema":
        return as_dict((as_dict(form.get("json_schema")) or form).get("schema"))
    return {} if form.get("type") == "json_object" else None


def output_name(form: Any) -> str:
    form = as_dict(form)
    return as_str((as_dict(form.get("json_schema")) or form).get("name"))
