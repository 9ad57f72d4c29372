"""The shape of each chat message."""

from __future__ import annotations

from tooldrill.mockserver.dialects.openai.rules.rule import (
    bad_name,
    empty,
    missing,
    rule,
    too_long,
    wrong_type,
)
from tooldrill.mockserver.dialects.openai.rules.view import (
    LONG_CONTENT,
    ROLES,
    View,
    is_name,
    name_of,
)
from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dicts

_WHOLE = "Append the assistant's message as it came."


@rule("chat", "`messages` is not a list of messages.", "Give each message a role that the API has.")
def invalid_messages(view: View) -> Errors:
    messages = view.body.get("messages")
    if not isinstance(messages, list):
        yield (
            missing("messages")
            if messages is None
            else (wrong_type("messages", "an array of objects", messages))
        )
        return
    for i, message in view.odd_roles:
        if not isinstance(message, dict):
            yield wrong_type(f"messages[{i}]", "an object", message)
        elif (role := message.get("role")) is None:
            yield missing(f"messages[{i}].role")
        else:
            listed = ", ".join(f"'{name}'" for name in ROLES[:-1])
            text = f"Invalid value: '{role}'. Supported values are: {listed}, and 'developer'."
            yield ApiError(text, f"messages[{i}].role", "invalid_value")


@rule("chat", "`messages` is empty.", "Send at least the user's message.")
def empty_messages(view: View) -> Errors:
    if view.body.get("messages") == []:
        yield empty("messages", "array")


@rule(
    "chat",
    "An assistant message has `tool_calls: []`.",
    "Leave `tool_calls` out of a message that has no calls.",
)
def empty_tool_calls(view: View) -> Errors:
    for i, message in view.odd_callers:
        if message["tool_calls"] == [] and message.get("role") == "assistant":
            yield empty(f"messages[{i}].tool_calls", "array")


@rule(
    "chat",
    "An assistant message has more than 128 calls.",
    "Echo and answer at most 128 calls of one reply.",
)
def too_many_calls(view: View) -> Errors:
    for i, message in view.odd_callers:
        if len(as_list(message["tool_calls"])) > 128:
            yield too_long(f"messages[{i}].tool_calls", 128, message["tool_calls"])


@rule("chat", "An echoed call lacks its `type`, `id` or `function`.", _WHOLE)
def incomplete_call(view: View) -> Errors:
    for i, message in view.odd_callers:
        if not isinstance(calls := message["tool_calls"], list):
            yield wrong_type(f"messages[{i}].tool_calls", "an array of objects", calls)
    for path, call in view.odd_calls:
        if not isinstance(call, dict):
            yield wrong_type(path, "an object", call)
            continue
        kind = "custom" if call.get("type") == "custom" else "function"
        absent = [key for key in ("type", "id", kind) if call.get(key) is None]
        if kind == "function":
            function = as_dict(call.get(kind))
            absent += [f"function.{key}" for key in ("name", "arguments") if key not in function]
        yield from (missing(f"{path}.{key}") for key in absent[:1])


@rule(
    "chat",
    "A call's arguments are echoed as something other than a string.",
    "Echo `arguments` as the string that came; parse a copy.",
)
def arguments_not_string(view: View) -> Errors:
    for path, call in view.odd_calls:
        arguments = as_dict(as_dict(call).get("function")).get("arguments", "")
        if not isinstance(arguments, str):
            yield wrong_type(f"{path}.function.arguments", "a string", arguments)


@rule(
    "chat",
    "An echoed call has no name.",
    "In a stream the name comes only with a call's first fragment: keep it.",
)
def empty_call_name(view: View) -> Errors:
    for path, call in view.odd_calls:
        if "name" in as_dict(as_dict(call).get("function")) and not name_of(call):
            yield empty(f"{path}.function.name", "string")


@rule(
    "chat",
    "An echoed call's name has a character that the API refuses.",
    "Models do invent such names. Replace all but letters, digits, _ and - before you echo one.",
)
def invalid_call_name(view: View) -> Errors:
    for path, call in view.odd_calls:
        if name_of(call) and not is_name(name_of(call)):
            yield bad_name(f"{path}.function.name")


@rule(
    "chat",
    "A call's id is longer than 40 characters, a limit that may have been lifted.",
    "Shorten other providers' ids, in the call and in its result alike.",
    refuses=False,
)
def long_call_id(view: View) -> Errors:
    for path, call in view.odd_calls:
        if len(call_id := as_str(as_dict(call).get("id"))) > 40:
            yield too_long(f"{path}.id", 40, call_id)


@rule(
    "chat",
    "A message's content is neither text nor a list of parts.",
    "Give the message that it names a string: json.dumps(result) for a tool's result, and only "
    "the `content` of a reply.",
)
def content_not_string(view: View) -> Errors:
    for i, message in view.odd_contents:
        if not isinstance(content := message.get("content"), str | list | None):
            expected = "one of a string or array of objects"
            yield wrong_type(f"messages[{i}].content", expected, content)


@rule(
    "chat",
    "A message's content is a list of things that are not content parts.",
    "Turn a result that is a list into a string, for example with json.dumps(result).",
)
def content_not_parts(view: View) -> Errors:
    for i, message in view.odd_contents:
        for j, part in enumerate(as_list(message.get("content"))):
            if not isinstance(part, dict):
                yield wrong_type(f"messages[{i}].content[{j}]", "an object", part)
            elif "type" not in part:
                yield missing(f"messages[{i}].content[{j}].type")


@rule("chat", "A message's content is over 10 MiB.", "Cut long tool results short.")
def content_too_long(view: View) -> Errors:
    for i, message in view.odd_contents:
        if len(content := as_str(message.get("content"))) > 10 * LONG_CONTENT:
            yield too_long(f"messages[{i}].content", 10 * LONG_CONTENT, content)


@rule(
    "chat",
    "A message's content is over 1 MiB, which some models refuse.",
    "Cut long tool results short.",
    refuses=False,
)
def long_content(view: View) -> Errors:
    for i, message in view.odd_contents:
        if LONG_CONTENT < len(content := as_str(message.get("content"))) <= 10 * LONG_CONTENT:
            yield too_long(f"messages[{i}].content", LONG_CONTENT, content)


@rule(
    "chat",
    "A message has no content.",
    'Send "null" or "" for a tool that returns nothing, and leave an empty reply out of the '
    "history.",
)
def null_content(view: View) -> Errors:
    for i, message in view.odd_contents:
        speaks = any(message.get(key) for key in ("function_call", "refusal", "audio"))
        if message.get("content") is None and message.get("role") != "function" and not speaks:
            text = "Invalid value for 'content': expected a string, got null."
            yield ApiError(text, f"messages.[{i}].content")


@rule(
    "chat",
    "A tool's or the assistant's message holds an image.",
    "Answer the call with text, and send the image in a user message after the results.",
)
def misplaced_image(view: View) -> Errors:
    for i, message in view.odd_contents:
        role, parts = message.get("role"), dicts(message.get("content"))
        if role in ("tool", "assistant") and any(p.get("type") == "image_url" for p in parts):
            yield ApiError(
                f"Invalid 'messages[{i}]'. Image URLs are only allowed for messages with role "
                f"'user', but this message with role '{role}' contains an image URL.",
                f"messages[{i}]",
                "invalid_value",
            )
