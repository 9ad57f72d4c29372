"""Reading a model call from a span: OpenTelemetry GenAI, OpenInference or Langfuse."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tooldrill.mockserver.model import Call, Message
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dicts

from . import logs
from .model_call import ModelCall, Unreadable, as_one_reply
from .spans import Span

_HIDDEN = "__REDACTED__"  # OpenInference writes it for what it was told to hide
_CHATS = ("chat", "generate_content", "text_completion")


def calls_in(spans: Sequence[Span]) -> tuple[list[ModelCall], list[str]]:
    """Return the model calls in the order of their start, and notes on what was left out."""
    calls: list[ModelCall] = []
    empty: list[tuple[Span, _Convention]] = []
    for span in sorted(spans, key=lambda span: span.start):
        conventions = [each for each in _CONVENTIONS if each.is_model_call(span.attributes)]
        if call := next(filter(None, (each.read(span) for each in conventions)), None):
            call.start, call.end = span.start, span.end
            call.error = span.error if call.reply is None else ""
            calls.append(call)
        elif conventions:
            empty.append((span, conventions[0]))
    if not calls and any("gen_ai.prompt.0.role" in span.attributes for span in spans):
        raise Unreadable(
            "has its messages in the retired attributes `gen_ai.prompt.N`, which tooldrill does "
            "not read. Use an instrumentation that writes `gen_ai.input.messages`, or log the "
            "request's body"
        )
    if not calls and not empty:
        raise Unreadable(
            "is a trace, but no span in it is a call to a model. It must follow OpenTelemetry's "
            "conventions for GenAI, or OpenInference's, or be an export from Langfuse"
        )
    if not calls:
        raise Unreadable(f"is a trace without the contents of messages. {empty[0][1].switch}")
    # An SDK may have a span of its own inside the instrumentation's.
    lost = [each for span, each in empty if not any(c.start <= span.start <= c.end for c in calls)]
    if not lost:
        return calls, []
    total = len(lost) + len(calls)
    return calls, [f"{len(lost)} of its {total} model calls have no messages. {lost[0].switch}"]


def _json(span: Span, key: str) -> Any:
    """Return an attribute that is structured, or is JSON text."""
    value = span.attributes.get(key)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise Unreadable(
            f"`{key}` in the span {values.clip(span.name)!r} is not valid JSON. If it was cut "
            "short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and record the trace again"
        ) from None


def _genai(span: Span) -> ModelCall | None:
    asked = dicts(_json(span, "gen_ai.input.messages"))
    parts = [part for message in asked for part in dicts(message.get("parts"))]
    if not any(part.keys() & {"content", "arguments", "response", "result"} for part in parts):
        return None
    given = span.attributes.get("gen_ai.system_instructions")
    system = values.read(given) if isinstance(given, str) else given
    instructions = logs.of_parts([{"role": "system", "parts": system}] if dicts(system) else [])
    choices = dicts(_json(span, "gen_ai.output.messages"))
    return ModelCall(
        instructions + logs.of_parts(asked),
        as_one_reply(logs.of_parts([{**choice, "role": "assistant"} for choice in choices[:1]])),
        logs.tools_of(as_list(_json(span, "gen_ai.tool.definitions"))),
        as_str(span.attributes.get("gen_ai.request.model")),
    )


def _openinference(span: Span) -> ModelCall | None:
    llm = as_dict(_nested(span.attributes).get("llm"))
    numbered = _numbered(llm.get("input_messages"))
    messages = [_message(entry) for entry in numbered.values()]
    if not messages or any(message.text == _HIDDEN for message in messages):
        return None
    has_roles = all("role" in as_dict(entry.get("message")) for entry in numbered.values())
    if not has_roles or list(numbered) != list(range(len(numbered))):
        # A span keeps only its last 128 attributes. The call before it has the earlier messages.
        replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
        messages = messages[max(replies, default=0) + 1 :]
    replied = [_message(entry) for entry in _numbered(llm.get("output_messages")).values()]
    if any(message.text == _HIDDEN for message in replied):
        return None
    schemas = [
        as_dict(e.get("tool")).get("json_schema") for e in _numbered(llm.get("tools")).values()
    ]
    options = as_dict(_read(llm.get("invocation_parameters")))
    earlier = as_dict(options.get("thread")).get("previous_message_id")
    return ModelCall(
        messages,
        as_one_reply(replied),
        logs.tools_of(list(map(_read, schemas))),
        as_str(llm.get("model_name")),
        reply_id=as_str(as_dict(_read(span.attributes.get("output.value"))).get("id")),
        follows=as_str(options.get("previous_response_id") or earlier),
    )


def _read(value: Any) -> Any:
    return values.read(value) if isinstance(value, str) else value


def _nested(attributes: dict[str, Any]) -> dict[str, Any]:
    """Turn {"a.0.b": 1} into {"a": {"0": {"b": 1}}}. Phoenix's exports are nested in part."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        *path, last = key.split(".")
        branch = tree
        for name in path:
            if not isinstance(branch.get(name), dict):
                branch[name] = {}
            branch = branch[name]
        branch[last] = value
    return tree


def _numbered(entries: Any) -> dict[int, dict[str, Any]]:
    if isinstance(entries, list):
        return dict(enumerate(map(_nested, dicts(entries))))
    pairs = [(int(key[:9]), entry) for key, entry in as_dict(entries).items() if key.isdecimal()]
    return {number: as_dict(entry) for number, entry in sorted(pairs, key=lambda pair: pair[0])}


def _message(entry: dict[str, Any]) -> Message:
    message = as_dict(entry.get("message"))
    contents = list(_numbered(message.get("contents")).values())
    parts = [as_dict(each.get("message_content")) for each in contents]
    said = "\n".join(as_str(part.get("text")) for part in parts if part.get("type") == "text")
    text = logs.text_of(message.get("content")) or said
    # The calls may be listed among the contents too.
    listed = _numbered(message.get("tool_calls")).values() or contents
    calls = [_call(as_dict(each["tool_call"])) for each in listed if "tool_call" in each]
    if name := as_str(message.get("function_call_name")):
        calls.append(Call("", name, logs.text_of(message.get("function_call_arguments_json"))))
    call_id = as_str(message.get("tool_call_id"))
    role = logs.role_of("tool" if call_id else message.get("role"))
    return Message(role, text, calls, call_id, as_str(message.get("name")))


def _call(call: dict[str, Any]) -> Call:
    function = as_dict(call.get("function"))
    arguments = logs.text_of(function.get("arguments"))
    return Call(as_str(call.get("id")), as_str(function.get("name")), arguments)


def _langfuse(span: Span) -> ModelCall | None:
    given = _read(span.attributes.get("langfuse.observation.input"))
    if isinstance(given, str) and given.startswith(("{", "[")):
        _json(span, "langfuse.observation.input")
    if isinstance(given, str) and given:
        given = [{"role": "user", "content": given}]
    if not (logs.is_messages(given) or logs.is_body(given)):
        return None
    definitions = [item for item in dicts(given) if _defines_tool(item)]
    request = logs.request_of([x for x in given if x not in definitions] if definitions else given)
    output = span.attributes.get("langfuse.observation.output")
    parsed = _read(output)
    return ModelCall(
        request.messages,
        None
        if span.error
        else logs.reply_of(parsed if isinstance(parsed, dict | list) else output),
        [*request.tools.values(), *logs.tools_of([each["content"] for each in definitions])],
        as_str(span.attributes.get("langfuse.observation.model.name")),
    )


def _defines_tool(message: dict[str, Any]) -> bool:
    """For LangChain, Langfuse lists each tool's definition as if it were a result."""
    is_answer = message.get("role") != "tool" or message.get("tool_call_id")
    return not is_answer and bool(logs.tools_of([message.get("content")]))


class _Convention(NamedTuple):
    is_model_call: Callable[[dict[str, Any]], bool]
    read: Callable[[Span], ModelCall | None]  # None where the span has no messages
    switch: str  # how to have them recorded


_CONVENTIONS = (
    _Convention(
        lambda attributes: (
            "LLM"
            in (
                attributes.get("openinference.span.kind"),
                as_dict(as_dict(attributes.get("openinference")).get("span")).get("kind"),
            )
        ),
        _openinference,
        "To record them, unset OPENINFERENCE_HIDE_INPUTS and any other OPENINFERENCE_HIDE_ setting",
    ),
    _Convention(
        lambda attributes: attributes.get("langfuse.observation.type") == "generation",
        _langfuse,
        "To get them from Langfuse, add `io` to `fields`, or export the trace by its id",
    ),
    _Convention(
        lambda attributes: (
            attributes.get(
                "gen_ai.operation.name", "chat" if "gen_ai.input.messages" in attributes else ""
            )
            in _CHATS
        ),
        _genai,
        "To record them, set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only and "
        "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental",
    ),
)
