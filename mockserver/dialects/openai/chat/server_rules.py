"""Rules that only compatible servers have. A server's row says whether it does, in which words."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import replace

from tooldrill.mockserver.dialects.openai.compatible import COMPATIBLE, ROWS, carried
from tooldrill.mockserver.dialects.openai.rules.view import Raw, View
from tooldrill.mockserver.dialects.rules import Errors, Rule
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

_Find = Callable[[View], Iterator[object]]  # gives what fills the `{}` of the server's message
_REPAIR = "Tell the model what was wrong in the result, and echo the call with `{}` for arguments."
_OFF = 'send "thinking": {"type": "disabled"}'

TABLE: list[Rule] = []


def _rule(summary: str, hint: str) -> Callable[[_Find], None]:
    def add(find: _Find) -> None:
        name = find.__name__

        def test(view: View) -> Errors:
            if added := COMPATIBLE[view.request.provider].added(name, view.request.model):
                for found in find(view):
                    yield replace(added.error, message=added.error.message.format(found))

        refuses = any(a.rule == name and a.evidence != "thin" for row in ROWS for a in row.adds)
        TABLE.append(Rule(name, summary, hint, test, refuses))

    return add


def _callers(view: View) -> Iterator[tuple[int, Raw]]:
    numbered = enumerate(map(as_dict, view.messages))
    return ((i, m) for i, m in numbered if m.get("role") == "assistant" and m.get("tool_calls"))


def _roles(view: View) -> list[object]:
    return [as_dict(message).get("role") for message in view.messages]


@_rule(
    "Thinking is on, and a message with calls comes back without its `reasoning_content`.",
    "Append the assistant's message with all its keys. In a stream, join `reasoning_content` as "
    f"you join `content`. For a model that does not think, {_OFF}.",
)
def reasoning_content_dropped(view: View) -> Iterator[int]:
    for i, message in _callers(view) if carried(view.request) else ():
        if not isinstance(message.get("reasoning_content"), str):
            yield i


@_rule(
    "Thinking is on, and `tool_choice` forces a call.", f'Leave `tool_choice` at "auto", or {_OFF}.'
)
def choice_while_thinking(view: View) -> Iterator[str]:
    if view.request.choice in ("required", "named") and carried(view.request):
        yield view.request.choice


@_rule(
    "A message with calls comes back without its `reasoning_details`.",
    "Append the assistant's message with all its keys. In a stream, gather `reasoning_details` "
    "from the deltas.",
)
def reasoning_details_dropped(view: View) -> Iterator[int]:
    request = view.request
    added = COMPATIBLE[request.provider].added("reasoning_details_dropped", request.model)
    if not (added and carried(request)):
        return
    turn = max((i for i, role in enumerate(_roles(view)) if role == "user"), default=0)
    for i, message in _callers(view):
        if i > turn and not message.get("reasoning_details"):
            # Where the model does not demand them, only our own replies are known to have had any.
            called = (as_str(call.get("id")) for call in dicts(message["tool_calls"]))
            if added.models or any(map(request.form.is_our_id, called)):
                yield i


@_rule(
    "The last message is the assistant's.",
    'End the history with a user\'s message or a result, or mark a prefill with "prefix": true.',
)
def assistant_last(view: View) -> Iterator[int]:
    last = as_dict(view.messages[-1]) if view.messages else {}
    if last.get("role") == "assistant" and not last.get("prefix") and not last.get("tool_calls"):
        yield len(view.messages) - 1


@_rule(
    "A user's message follows a tool's result.",
    "Let the model answer the results first, or put an assistant's message between the two.",
)
def user_after_result(view: View) -> Iterator[int]:
    said = _roles(view)
    return (i for i in range(1, len(said)) if said[i - 1 : i + 1] == ["tool", "user"])


def _arguments(view: View) -> Iterator[str]:
    return (c.arguments for m in view.request.messages for c in m.calls if c.id and not c.custom)


@_rule("A call is echoed with arguments that are not JSON.", _REPAIR)
def broken_arguments_echoed(view: View) -> Iterator[object]:
    for arguments in filter(None, _arguments(view)):
        try:
            values.loads(values.encode(arguments))
        except json.JSONDecodeError as error:
            yield error
        except ValueError:  # a number that is too long for Python is JSON all the same
            continue


@_rule("A call is echoed with an empty string for arguments.", "Echo `{}` in its place.")
def empty_arguments_echoed(view: View) -> Iterator[str]:
    return ("the input is empty" for arguments in _arguments(view) if not arguments)
