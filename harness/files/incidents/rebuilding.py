"""Rebuilding the exchanges that a log or a trace tells of, so that they read as a cassette.

Whichever API was used, they are written as chat completions. That keeps the conversation, but not
the wire, so only the rules on calls and results are applied to them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any
from zlib import crc32

from tooldrill.mockserver import dialects
from tooldrill.mockserver.cassette.interactions import Cassette, Interaction
from tooldrill.mockserver.dialects.rules import Context, Memory, Violation
from tooldrill.mockserver.model import Call, Message, Request, Tool
from tooldrill.mockserver.support import limits, values
from tooldrill.mockserver.transcript import Exchange

from .model_call import ModelCall, Unreadable, as_one_reply

# The rules that need nothing but the messages, in any API's form.
_PAIRING = frozenset(
    """
    missing_call_id orphan_result unknown_call_id duplicate_result unanswered_call orphan_output
    unanswered_function_call response_count response_mismatch text_before_results
    """.split()
)
_OWN_MODEL = re.compile(r"gpt-\d|o\d|claude-|gemini")
_STATUS = re.compile(r"(?i)(?:code|status|error)\W{1,3}([45]\d\d)\b|^([45]\d\d)\b")
_MOST_MESSAGES = 500_000  # in all the requests together, since each has the history again


@dataclass(slots=True)
class Incident(Cassette):
    """A log or a trace, rebuilt as a cassette. It can be judged and converted, but not played."""

    kind: str = "a trace"  # or "a log", for a sentence
    notes: list[str] = field(default_factory=list)  # on what could not be read
    has_tools: bool = True  # false where it does not say which tools were offered
    last_request: Request | None = None  # as it was logged, where no reply to it is known
    is_whole_body: bool = False  # that request has its settings, and not only its messages

    def keep_real_violations(self, exchanges: Sequence[Exchange], rules_off: Sequence[str]) -> None:
        """Keep the violations that the file shows, and drop those that rebuilding it has caused."""
        for exchange in exchanges:
            exchange.violations = [v for v in exchange.violations if v.rule.name in _PAIRING]
        if not (request := self.last_request) or not exchanges:
            return
        found = dialects.check(request, Context(Memory(partial=True), off=rules_off))
        # What an earlier request got past is something that this app's server accepts.
        passed = {v.rule.name for each in exchanges[:-1] for v in each.violations}
        if not self.is_whole_body:
            found = [v for v in found if v.rule.name in _PAIRING]
            passed.add("orphan_output")  # its call may be in a history that the server keeps
        # Nothing in a body says where it went, but a provider's own model is a good sign.
        is_direct = bool(_OWN_MODEL.match(request.model))
        exchanges[-1].violations = [
            v
            if v.rule.name not in passed and (is_direct or v.rule.name in _PAIRING)
            else _as_warning(v)
            for v in found
        ]
        exchanges[-1].refused = any(v.rule.refuses for v in exchanges[-1].violations)


def _as_warning(violation: Violation) -> Violation:
    if not violation.rule.refuses:
        return violation
    message = f"A strict API may refuse this request: {violation.error.message}"
    return Violation(
        replace(violation.rule, refuses=False), replace(violation.error, message=message)
    )


def incident(name: str, calls: Sequence[ModelCall], kind: str) -> Incident:
    whole = list(_with_histories(_once_each(calls), of_log=kind == "a log"))
    called = [c for call in calls for m in (*call.messages, call.reply) if m for c in m.calls]
    has_tools = any(call.tools for call in calls)
    names = {call.name: call.custom for call in called}
    assumed = [Tool(name, custom=custom) for name, custom in names.items() if not has_tools]
    writer = _Writer(assumed)
    exchanges = [writer.exchange(call) for call in whole]
    return Incident(name, exchanges, kind=kind, has_tools=has_tools)


def _key(reply: Message | None) -> tuple[Any, ...]:
    """Return what a reply has in common with its echo in a later request."""
    if reply is None:
        return ()
    return tuple(call.id or call.name for call in reply.calls) or (reply.text.strip(),)


def _once_each(calls: Sequence[ModelCall]) -> Iterator[ModelCall]:
    """Drop the second span that a request has when both a framework and its SDK are traced."""
    under_way: list[ModelCall] = []
    for call in calls:
        under_way = [each for each in under_way[-50:] if each.end > call.start]
        if not any(
            _key(each.reply) == _key(call.reply) and _asks_same(each, call) for each in under_way
        ):
            under_way.append(call)
            yield call


def _asks_same(one: ModelCall, other: ModelCall) -> bool:
    asked = [[m.text for m in call.messages if m.role == "user"] for call in (one, other)]
    return asked[0] == asked[1]


def _with_histories(calls: Iterator[ModelCall], *, of_log: bool) -> Iterator[ModelCall]:
    """Give each call its whole history, and add the earlier calls that only a history shows."""
    by_id: dict[str, ModelCall] = {}  # by the id of its reply, and of each call in that
    seen: set[tuple[Any, ...]] = set()
    count = 0
    for call in calls:
        messages = _with_replies_joined(call.messages)
        if before := _continued(call, messages, by_id):
            assert before.reply is not None
            new = [message for message in messages if message.role != "system"]
            messages = [*before.messages, before.reply, *new]
            call = replace(call, tools=call.tools or before.tools)
        messages = _with_ids([*messages, call.reply] if call.reply else messages)
        call = replace(call, reply=messages.pop() if call.reply else None, messages=messages)
        replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
        is_unseen = not any(_key(messages[at]) in seen for at in replies)
        # In a trace, earlier answers with no call may be examples in the prompt.
        if not (of_log or (is_unseen and any(messages[at].calls for at in replies))):
            replies = []
        count += sum(replies) + len(messages)
        if count > _MOST_MESSAGES:
            raise Unreadable("is too long to rebuild. Keep only the conversation that went wrong")
        for at in filter(None, replies):
            seen.add(_key(messages[at]))
            yield replace(call, messages=messages[:at], reply=messages[at], error="")
        if call.reply:
            seen.add(_key(call.reply))
            by_id.update(dict.fromkeys([call.reply_id, *(c.id for c in call.reply.calls)], call))
        yield call


def _continued(
    call: ModelCall, messages: list[Message], by_id: dict[str, ModelCall]
) -> ModelCall | None:
    """Return the earlier call that this one goes on from, if it does not repeat the history."""
    if call.follows:
        return by_id.get(call.follows)
    first = next((message for message in messages if message.role != "system"), None)
    return by_id.get(first.call_id) if first and first.call_id else None


def _with_replies_joined(messages: list[Message]) -> list[Message]:
    joined: list[Message] = []
    for _, group in groupby(messages, key=lambda message: message.role):
        alike = list(group)
        joined += [reply] if (reply := as_one_reply(alike)) else alike
    return joined


def _with_ids(messages: list[Message]) -> list[Message]:
    """Make up the ids that some APIs lack. They are the same wherever a history comes again."""
    result: list[Message] = []
    waiting: list[Call] = []
    seed = 0
    for message in messages:
        if message.role == "user":
            seed = crc32(values.encode(message.text), seed)
        elif message.calls:
            waiting = []
            for call in message.calls:
                seed = crc32(values.encode(call.name), seed)
                waiting.append(replace(call, id=call.id or f"call_{seed:08x}"))
            message = replace(message, calls=list(waiting))
        elif message.role == "tool" and not message.call_id:
            fitting = [call for call in waiting if message.name in ("", call.name)]
            if fitting:
                waiting.remove(fitting[0])
                message = replace(message, call_id=fitting[0].id)
        result.append(message)
    return result


class _Writer:
    def __init__(self, assumed_tools: list[Tool]) -> None:
        self._assumed, self._room = assumed_tools, limits.CASSETTE_BYTES

    def exchange(self, call: ModelCall) -> Interaction:
        body: dict[str, Any] = {"model": call.model or "unknown"}
        body["messages"] = list(map(_message, call.messages))
        uses_tools = any(message and message.calls for message in (*call.messages, call.reply))
        if tools := call.tools or self._assumed * uses_tools:
            body["tools"] = list(map(_tool, tools))
        status = 200
        reply: dict[str, Any] = {}
        if call.reply:
            reply = {"choices": [{"index": 0, "message": _message(call.reply)}]}
        elif call.error:
            found = _STATUS.search(call.error)
            status = int(found[1] or found[2]) if found else 500
            reply = {"error": {"message": call.error}}
        request, response = (values.encode(values.dumps(side)) for side in (body, reply))
        self._room -= len(request)
        if self._room < 0:
            raise Unreadable("is too long to rebuild. Keep only the conversation that went wrong")
        return Interaction("POST", "/v1/chat/completions", request, status, response)


def _message(message: Message) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.calls:
        written["tool_calls"] = list(map(_call, message.calls))
    if message.role == "tool":
        written["tool_call_id"] = message.call_id
    return written


def _call(call: Call) -> dict[str, Any]:
    kind, key = ("custom", "input") if call.custom else ("function", "arguments")
    return {"id": call.id, "type": kind, kind: {"name": call.name, key: call.arguments}}


def _tool(tool: Tool) -> dict[str, Any]:
    spec = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    kind = "custom" if tool.custom else "function"
    return {"type": kind, kind: {key: value for key, value in spec.items() if value}}
