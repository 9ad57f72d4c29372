"""The list of tools, and the options that go with it."""

from __future__ import annotations

from collections import Counter

from tooldrill.mockserver.dialects.openai import models
from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_dict, as_list, as_str

from .rule import bad_name, empty, missing, rule, too_long, unknown, wrong_type
from .shapes import parameters
from .view import LONG_CONTENT, View, is_name

_TOGETHER = "Send it only together with the tools, also in a last request that has none."


def _only_with(view: View, key: str, needed: str) -> Errors:
    if view.given(key) and not view.body.get(needed):
        text = f"Invalid value for '{key}': '{key}' is only allowed when '{needed}' are specified."
        yield ApiError(text, key)


@rule("both", "The request names no model.", "Set `model`.")
def missing_model(view: View) -> Errors:
    if not view.request.model and not view.given("prompt"):
        chat = view.request.dialect == "chat"
        yield ApiError("you must provide a model parameter") if chat else missing("model")


@rule(
    "both",
    "A tool's definition lacks a part, or has the other API's shape.",
    'Chat takes {"type": "function", "function": {"name": …}}, and the Responses API takes '
    '{"type": "function", "name": …}.',
)
def invalid_tool(view: View) -> Errors:
    tools = view.body.get("tools")
    if not isinstance(tools, list | None):
        yield wrong_type("tools", "an array of objects", tools)
    for i, tool in enumerate(as_list(tools)):
        if not isinstance(tool, dict):
            yield wrong_type(f"tools[{i}]", "an object", tool)
        elif "type" not in tool:
            yield missing(f"tools[{i}].type")
        elif (
            view.request.dialect == "chat" and tool["type"] == "function" and "function" not in tool
        ):
            yield missing(f"tools[{i}].function")
    for path, function in view.functions:
        if function.get("name") is None:
            yield missing(f"{path}.name")


@rule("chat", "`tools` is an empty list.", "Leave `tools` out when there are none.")
def empty_tools(view: View) -> Errors:
    if view.body.get("tools") == []:
        yield empty("tools", "array")


@rule(
    "chat",
    "More than 128 tools are offered.",
    "Offer fewer, and check that the list does not grow with each request.",
)
def too_many_tools(view: View) -> Errors:
    if len(view.tools) > 128:
        yield too_long("tools", 128, view.body["tools"])


@rule("chat", "A tool's name is longer than 64 characters.", "Shorten the name.")
def long_tool_name(view: View) -> Errors:
    for path, function in view.functions:
        if len(name := as_str(function.get("name"))) > 64:
            yield too_long(f"{path}.name", 64, name)


@rule(
    "both",
    "A tool's name has a character that the API refuses.",
    "Use only letters, digits, _ and -.",
)
def invalid_tool_name(view: View) -> Errors:
    for path, function in view.functions:
        if function.get("name") is not None and not is_name(as_str(function["name"])):
            yield bad_name(f"{path}.name")


@rule(
    "chat",
    "A tool's description is over 1 MiB, which some models refuse in a message.",
    "Shorten it, or move the details to the system prompt.",
    refuses=False,
)
def long_description(view: View) -> Errors:
    for path, function in view.functions:
        if len(description := as_str(function.get("description"))) > LONG_CONTENT:
            yield too_long(f"{path}.description", LONG_CONTENT, description)


@rule(
    "both",
    "Two tools have the same name.",
    "Build the list of tools once; do not append to it on each request.",
    refuses=False,
)
def duplicate_tool(view: View) -> Errors:
    if len(view.functions) > len(view.request.tools):
        # Each namespace has names of its own.
        names = Counter(
            (path.rpartition(".tools")[0], as_str(function.get("name")))
            for path, function in view.functions
        )
        for name in (name for (_, name), count in names.items() if count > 1):
            yield ApiError(f"The tool '{name}' is offered more than once.", "tools")


@rule("chat", "Both `functions` and `tools` are sent.", "Send only `tools`.")
def functions_with_tools(view: View) -> Errors:
    if view.body.get("functions") and view.body.get("tools"):
        yield ApiError(
            "Invalid request: 'functions' and 'tools' cannot both be provided. 'functions' are "
            "deprecated; use the 'tools' parameter instead."
        )


@rule("chat", "`tool_choice` is sent without `tools`.", _TOGETHER)
def choice_without_tools(view: View) -> Errors:
    return _only_with(view, "tool_choice", "tools")


@rule("chat", "`parallel_tool_calls` is sent without `tools`.", _TOGETHER)
def parallel_without_tools(view: View) -> Errors:
    return _only_with(view, "parallel_tool_calls", "tools")


@rule("chat", "`function_call` is sent without `functions`.", _TOGETHER)
def choice_without_functions(view: View) -> Errors:
    return _only_with(view, "function_call", "functions")


@rule(
    "chat",
    "`tool_choice` is an object with no `type`.",
    'Write {"type": "function", "function": {"name": …}}.',
)
def invalid_choice(view: View) -> Errors:
    if isinstance(choice := view.body.get("tool_choice"), dict) and "type" not in choice:
        yield ApiError(
            "'$.tool_choice' is invalid. Please check the API reference: "
            "https://platform.openai.com/docs/api-reference."
        )


@rule(
    "chat",
    "`tool_choice` names a tool that is not offered.",
    "Name one of the tools in this request.",
    refuses=False,
)
def chosen_tool_missing(view: View) -> Errors:
    request = view.request
    if request.chosen and view.tools and request.chosen not in request.tools:
        yield ApiError(
            f"Invalid value for 'tool_choice': no function named '{request.chosen}' was specified "
            "in the 'tools' parameter.",
            "tool_choice",
        )


@rule("responses", "`tool_choice` asks for a tool that is not offered.", _TOGETHER)
def choice_not_in_tools(view: View) -> Errors:
    request = view.request
    if not request.tools_known or not request.history_known or request.kept["tools_updated"]:
        return
    kind = as_dict(view.body.get("tool_choice")).get("type")
    if kind in ("function", "custom") and request.chosen not in request.tools:
        text = f"Tool choice '{request.chosen or kind}' not found in 'tools' parameter."
        yield ApiError(text, "tool_choice")
    elif request.choice == "required" and not view.tools and not request.tools:
        text = "Tool choice 'required' must be specified with 'tools' parameter."
        yield ApiError(text, "tool_choice")


@rule("chat", "`stream_options` is sent without `stream`.", "Send it only when you stream.")
def stream_options_without_stream(view: View) -> Errors:
    if view.given("stream_options") and not view.body.get("stream"):
        text = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        yield ApiError(text, "stream_options")


@rule(
    "both",
    "The request has a parameter that the API did not know when this release was made.",
    "Check its spelling, and that it belongs to this endpoint.",
    refuses=False,
)
def unknown_parameter(view: View) -> Errors:
    return map(unknown, sorted(view.body.keys() - parameters(view.request.dialect).keys()))


@rule(
    "chat",
    "Tools are sent with reasoning on, which gpt-5.4 and later refuse on this endpoint.",
    'Use the Responses API, or set reasoning_effort to "none". From gpt-5.6 on, reasoning is on '
    "unless you do.",
)
def tools_with_reasoning(view: View) -> Errors:
    model, effort = view.request.model, view.body.get("reasoning_effort")
    offers_functions = any(tool.get("type") == "function" for _, tool in view.tools)
    if offers_functions and models.refuses_tools_on_chat(model, effort):
        yield ApiError(
            f"Function tools with reasoning_effort are not supported for {model} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'.",
            "reasoning_effort",
        )


@rule(
    "responses",
    "Both `conversation` and `previous_response_id` are sent.",
    "Keep the history in one of the two.",
)
def two_histories(view: View) -> Errors:
    if view.given("conversation") and view.given("previous_response_id"):
        yield ApiError(
            "Mutually exclusive parameters: ''. Ensure you are only providing one of: "
            "'previous_response_id' or 'conversation'.",
            code="mutually_exclusive_parameters",
        )
