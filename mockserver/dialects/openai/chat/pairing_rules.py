"""In chat, each call is followed by exactly one result."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tooldrill.mockserver.dialects.openai.rules.rule import rule
from tooldrill.mockserver.dialects.openai.rules.view import View
from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_dict, as_list, as_str

_LOOP = (
    "Append the assistant's message once, then one `tool` message for each of its calls, with "
    "that call's id, and nothing between them."
)


def _scan(view: View) -> Iterator[tuple[str, ApiError]]:
    """Walk the history once, and report each breach with the name of its rule."""
    called: list[str] = []
    answered: dict[str, int] = {}
    if view.odd_roles and "invalid_messages" not in view.context.off:
        return
    for i, message in enumerate(map(as_dict, view.messages) if view.odd_roles else view.messages):
        role = message.get("role")
        if role != "tool":
            if len(answered) < len(called) and (owed := _owed(called, answered)):
                yield "unanswered_call", ApiError(owed, f"messages.[{i}].role")
            calls = message.get("tool_calls") if role == "assistant" else None
            if calls or called:
                called, answered = _ids(calls, view) if calls else [], {}
            if role == "function" and not message.get("name"):
                text = "Missing parameter 'name': messages with role 'function' must have a 'name'."
                yield "missing_function_name", ApiError(text, f"messages.[{i}].name")
            continue
        call_id = message.get("tool_call_id")
        if call_id in called and call_id not in answered:
            answered[call_id] = i
        elif called.count(as_str(call_id)) < 2:  # other providers do issue one id twice
            yield _stray(i, call_id, called, answered)
            if call_id is None:  # a server that takes such a result pairs it by its place
                answered.update([(owing, i) for owing in called if owing not in answered][:1])
    if owed := _owed(called, answered):
        yield "unanswered_call", ApiError(owed, "messages")


def _ids(calls: Any, view: View) -> list[str]:
    if not view.odd_callers and not view.odd_roles:
        return [calls[0]["id"]]
    return [as_str(call.get("id")) for call in as_list(calls) if isinstance(call, dict)]


def _owed(called: list[str], answered: dict[str, int]) -> str:
    ids = ", ".join(call_id for call_id in called if call_id not in answered)
    return ids and (
        "An assistant message with 'tool_calls' must be followed by tool messages responding to "
        f"each 'tool_call_id'. The following tool_call_ids did not have response messages: {ids}"
    )


def _stray(
    i: int, call_id: object, called: list[str], answered: dict[str, int]
) -> tuple[str, ApiError]:
    param = f"messages.[{i}].tool_call_id"
    if not isinstance(call_id, str):
        name, text = (
            "missing_call_id",
            (
                "Missing parameter 'tool_call_id': messages with role 'tool' must have a "
                "'tool_call_id'."
            ),
        )
    elif not called:
        param = f"messages.[{i}].role"
        name, text = (
            "orphan_result",
            (
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                "message with 'tool_calls'."  # the real API's spelling
            ),
        )
    elif call_id in answered:
        name, text = (
            "duplicate_result",
            (
                f"Invalid parameter: Duplicate value for 'tool_call_id' of '{call_id}', in "
                f"messages[{answered[call_id]}] and messages[{i}]."
            ),
        )
    else:
        name, text = (
            "unknown_call_id",
            (
                f"Invalid parameter: 'tool_call_id' of '{call_id}' not found in 'tool_calls' of "
                "previous message."
            ),
        )
    return name, ApiError(text, param)


def _first(view: View, name: str) -> Errors:
    if "pairing" not in view.memo:
        # Like the real API, report only the first break, of those whose rule is on.
        breaks = (found for found in _scan(view) if found[0] not in view.context.off)
        view.memo["pairing"] = next(breaks, ("", None))
    broken, error = view.memo["pairing"]
    return [error] if broken == name else ()


@rule("chat", "A tool message has no `tool_call_id`.", "Set `tool_call_id` to the call's `id`.")
def missing_call_id(view: View) -> Errors:
    return _first(view, "missing_call_id")


@rule("chat", "A `function` message has no `name`.", "Set `name` to the function's name.")
def missing_function_name(view: View) -> Errors:
    return _first(view, "missing_function_name")


@rule(
    "chat",
    "A tool message follows no assistant message with calls.",
    "Append the assistant's message before its results. When you trim the history, never cut "
    "between a call and its results.",
)
def orphan_result(view: View) -> Errors:
    return _first(view, "orphan_result")


@rule("chat", "A tool message has an id that the message before did not call.", _LOOP)
def unknown_call_id(view: View) -> Errors:
    return _first(view, "unknown_call_id")


@rule("chat", "Two tool messages have the same id.", _LOOP)
def duplicate_result(view: View) -> Errors:
    return _first(view, "duplicate_result")


@rule("chat", "A call has no tool message after it.", f"A reply may hold several calls. {_LOOP}")
def unanswered_call(view: View) -> Errors:
    return _first(view, "unanswered_call")


@rule(
    "chat",
    "The history has `tool_calls`, but the request offers legacy `functions`.",
    "Use `tools` throughout.",
)
def tool_calls_with_functions(view: View) -> Errors:
    for i, message in enumerate(view.messages if view.body.get("functions") else ()):
        if as_dict(message).get("tool_calls") is not None:
            yield ApiError(
                "Invalid parameter: 'tool_calls' cannot be used when 'functions' are present. "
                "Please use 'tools' instead of 'functions'.",
                f"messages.[{i}].tool_calls",
            )
