"""Rules about the shape of `contents`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.dialects.rules import Errors, rule
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_dict

from . import models, proto, signatures
from .refusals import STRUCT, View, invalid_value, listed, message_type, not_repeating, unparsed
from .turns import Part


def _contents(view: View) -> Iterator[tuple[int, Any]]:
    return enumerate(proto.repeated(view.fields.get("contents")))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _bare_values(view: View) -> Iterator[str]:
    if _is_scalar(instruction := view.fields.get("system_instruction")):
        yield invalid_value("system_instruction", message_type("Content"), instruction)
    for i, content in _contents(view):
        if _is_scalar(content):
            yield invalid_value(f"contents[{i}]", message_type("Content"), content)
        for j, part in enumerate(proto.repeated(as_dict(content).get("parts"))):
            if _is_scalar(part):
                yield invalid_value(f"contents[{i}].parts[{j}]", message_type("Part"), part)


@rule(
    "A content, a part or `systemInstruction` is a bare value.",
    'Write a content as {"role": "user", "parts": [{"text": "…"}]}.',
)
def content_not_object(view: View) -> Errors:
    return unparsed(_bare_values(view))


def _not_structs(parts: list[Part], holder: str, name: str) -> Iterator[str]:
    for part in parts:
        if isinstance(value := part.function.get(name), list):
            yield not_repeating(name, f"{part.path}.{holder}")
        elif _is_scalar(value):
            yield invalid_value(f"{part.path}.{holder}.{name}", STRUCT, value)


@rule(
    "The `response` of a `functionResponse` is not an object.",
    'Wrap the value, as in {"result": value}, and do not turn it into JSON text.',
)
def response_not_object(view: View) -> Errors:
    responses = [part for _, answers in view.rounds for part in answers]
    return unparsed(_not_structs(responses, "function_response", "response"))


def _references(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            if isinstance(each.get("$ref"), str):
                yield each["$ref"]
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


def _file_names(response: Part) -> list[Any]:
    parts = map(proto.fields, proto.repeated(response.function.get("parts")))
    files = (proto.fields(part.get("inline_data") or part.get("file_data")) for part in parts)
    return [file.get("display_name") for file in files]


@rule(
    "The `response` of a `functionResponse` has a `$ref` key, on Gemini 3 or later. The API takes "
    "that for the name of an attached file.",
    'Send a result that holds a JSON Schema as text, as in {"result": json.dumps(value)}.',
)
def response_reference(view: View) -> Errors:
    for _, responses in view.rounds if models.reads_references(view.request.model) else ():
        for part in responses:
            for name in _references(part.function.get("response")):
                if name not in _file_names(part):
                    yield ApiError(
                        f"The referenced name `{name}` in function_response.response does not "
                        "match to a display_name in the function_response.parts."
                    )


@rule(
    "The `args` of a `functionCall` are not an object.",
    "Echo the call as it came. Its `args` are an object, not JSON text.",
)
def args_not_object(view: View) -> Errors:
    calls = [part for asked, _ in view.rounds for part in asked]
    return unparsed(_not_structs(calls, "function_call", "args"))


@rule(
    "A `thoughtSignature` is not base64.",
    "Send the signature back as it came. Where the SDK gives bytes, store them as base64.",
)
def signature_not_base64(view: View) -> Errors:
    return unparsed(
        invalid_value(f"{part.path}.thought_signature", "TYPE_BYTES", signature).replace(
            "), ", "), Base64 decoding failed for ", 1
        )
        for part in view.parts
        if (signature := part.fields.get("thought_signature")) is not None
        if not signatures.is_base64(signature)
    )


@rule("The request has no `contents`.", "Send the user's message, even with a system instruction.")
def empty_contents(view: View) -> Errors:
    if view.fields.get("contents") or view.fields.get("cached_content"):
        return ()
    return listed(["contents: contents is not specified"])


@rule(
    "A content has no parts.",
    "A reply may come with no parts. Leave such a content out of the history.",
)
def empty_parts(view: View) -> Errors:
    return listed(
        f"contents[{i}].parts: contents.parts must not be empty."
        for i, content in _contents(view)
        if isinstance(content, dict) and not proto.repeated(content.get("parts"))
    )


@rule("A part holds nothing.", "Leave out a part that has no text, call, response or file.")
def empty_part(view: View) -> Errors:
    return listed(
        f"{part.path}.data: required oneof field 'data' must have one initialized field"
        for part in view.parts
        if not part.fields
    )


@rule("A `functionResponse` has no `name`.", "Set `name` to that of the call which it answers.")
def missing_function_name(view: View) -> Errors:
    return listed(
        f"{part.path}.function_response.name: Name cannot be empty."
        for _, responses in view.rounds
        for part in responses
        if not part.function.get("name")
    )


@rule(
    "A content has another role than `user` or `model`.",
    "Give responses the role `user`, and put the system prompt in `systemInstruction`.",
    refuses=False,
)
def unknown_role(view: View) -> Errors:
    for i, content in _contents(view):
        role = as_dict(content).get("role")
        if role and proto.enum(role) not in ("USER", "MODEL"):
            yield ApiError(f"contents[{i}] has the role {role!r}, which some models refuse.")
