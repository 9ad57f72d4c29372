"""ReAct agents, whose calls and results are lines of text in any dialect's messages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from tooldrill.mockserver.model import Call, Form, Message, Reply, Request, Tool

FORM = Form("react", "ReAct text", in_text=True)
_THOUGHT = "I need a tool for this."
_ANSWER = "Final Answer:"
_ACTION = re.compile(r"^[ \t]*Action:[ \t]*(\S[^\n]{0,80})\n\s*Action Input:[ \t]*", re.MULTILINE)
_OBSERVATION = re.compile(r"^[ \t]*Observation:[ \t]*", re.MULTILINE)
_NAMES = re.compile(r"one (?:name )?of \[([^\]\n]{1,2000})\]")


def convert(request: Request) -> None:
    """Read the scratchpad in a request's text as calls and results."""
    request.form, request.parallel, request.tools_known = FORM, False, False
    request.prefilled = request.messages[-1].text.rstrip().endswith("Thought:")
    for message in request.messages[:3]:
        for names in _NAMES.findall(message.text)[:1]:
            bare = (name.strip(" '\"") for name in names.split(","))
            request.tools.update((name, Tool(name)) for name in bare if name)
    messages: list[Message] = []
    for message in request.messages:
        if messages and messages[-1].calls and message.role != "assistant":
            observed = _OBSERVATION.sub("", message.text, count=1)
            messages.append(Message("tool", _before_thought(observed)))
        elif message.role == "system" and _THOUGHT not in message.text:
            messages.append(message)
        else:
            messages += _unpack(message)
    request.messages = messages


def _before_thought(text: str) -> str:
    return text.rstrip().removesuffix("Thought:").strip()


def _scratchpad_at(message: Message) -> int:
    """Find where the turns begin. The text before that is the format's template and examples."""
    text = message.text
    if message.role == "assistant":
        return 0
    if _THOUGHT in text:
        return text.index(_THOUGHT)
    asked = max(text.rfind("\nQuestion:"), text.rfind("Begin!"))
    return asked if asked >= 0 else len(text)


def _unpack(message: Message) -> Iterator[Message]:
    text = message.text
    actions = list(_ACTION.finditer(text, _scratchpad_at(message)))
    if not actions:
        said = text.rpartition(_ANSWER)[2] if message.role == "assistant" else text
        yield Message(message.role, _before_thought(said))
        return
    if message.role == "assistant":
        del actions[1:]  # an observation may quote the format, but a turn has one action
    else:
        yield Message(message.role, _before_turn(text[: actions[0].start()]))
    for action, following in zip(actions, [*actions[1:], None], strict=True):
        rest = text[action.end() : following and following.start()]
        arguments, *observed = _OBSERVATION.split(rest, maxsplit=1)
        yield Message("assistant", calls=[Call("", action[1].strip(), arguments.strip())])
        for result in observed:
            yield Message("tool", _before_turn(result) if following else _before_thought(result))


def _before_turn(text: str) -> str:
    """Return the text without the thought that opens the next turn."""
    for opening in (_THOUGHT, "Thought:"):
        if opening in text:
            return _before_thought(_before_thought(text.rpartition(opening)[0]))
    return text.strip()


def write(request: Request, reply: Reply) -> Reply:
    """Write the reply as the text that a ReAct agent parses."""
    lead = " " if request.prefilled else "Thought: "
    if reply.calls:
        call = reply.calls[0]
        thought = f"{_THOUGHT} {reply.text or ''}".strip()
        text = f"{lead}{thought}\nAction: {call.name}\nAction Input: {call.arguments}"
    elif reply.text:
        text = f"{lead}I now know the final answer.\n{_ANSWER} {reply.text}"
    else:
        return reply
    return replace(reply, text=text, calls=())


def read(reply: Reply) -> Reply:
    """Find the call or the answer in a model's text."""
    first = next(_unpack(Message("assistant", reply.text or "")))
    return replace(reply, text=first.text or None, calls=first.calls)
