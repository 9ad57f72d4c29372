"""A request's `contents`, as the turns that the real API makes of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import proto


class Part(NamedTuple):
    content: int  # the index of the content that holds it
    position: int  # its own there
    fields: dict[str, Any]
    function: dict[str, Any]  # the fields of its call or its response

    @property
    def path(self) -> str:
        return f"contents[{self.content}].parts[{self.position}]"


@dataclass(slots=True)
class Turn:
    """Neighbouring contents of one side count as one."""

    by_model: bool
    parts: list[Part] = field(default_factory=list)
    functions: list[Part] = field(default_factory=list)  # the model's calls, or the responses


def turns_of(contents: Any) -> list[Turn]:
    turns: list[Turn] = []
    for i, content in enumerate(proto.repeated(contents)):
        if not isinstance(content, dict):
            continue
        for j, raw in enumerate(proto.repeated(content.get("parts"))):
            fields = proto.fields(raw)
            # A call or a response shows whose it is, and clients give those all sorts of roles.
            function = fields.get("function_call")
            by_model = function is not None
            if not by_model and (function := fields.get("function_response")) is None:
                by_model = content.get("role") in ("model", "assistant", "MODEL")
            if not turns or turns[-1].by_model != by_model:
                turns.append(Turn(by_model))
            turns[-1].parts.append(part := Part(i, j, fields, proto.fields(function)))
            if function is not None:
                turns[-1].functions.append(part)
    return turns


def rounds_of(turns: list[Turn]) -> Iterator[tuple[list[Part], list[Part]]]:
    """Yield the calls of each model turn with the responses after them. Either may be empty."""
    calls: list[Part] = []
    for turn in turns:
        if turn.by_model:
            calls = turn.functions
        elif calls or turn.functions:
            yield calls, turn.functions
            calls = []
    if calls:
        yield calls, []


def paired(calls: list[Part], responses: list[Part]) -> list[tuple[Part, Part | None]]:
    """Pair each response with its call: by id if both have one, else by name and then order."""
    waiting = list(calls)
    found: list[Part | None] = [None] * len(responses)
    for keys in (("id", "name"), ("id",), ("name",)):
        for at, response in enumerate(responses if waiting else ()):
            wanted = [response.function.get(key) for key in keys]
            if found[at] is None and all(wanted):
                fitting = (c for c in waiting if [c.function.get(key) for key in keys] == wanted)
                if call := next(fitting, None):
                    waiting.remove(call)
                    found[at] = call
    return list(zip(responses, found, strict=True))
