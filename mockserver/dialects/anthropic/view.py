"""A request sorted once into the parts that rules ask about."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tooldrill.mockserver.dialects import rules
from tooldrill.mockserver.dialects.rules import Context
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.support.values import as_list, as_str

from .reading import Block, is_own_tool


class Placed(NamedTuple):
    message: int
    place: int
    kind: str
    block: Block

    @property
    def path(self) -> str:
        return f"messages.{self.message}.content.{self.place}"

    @property
    def call_id(self) -> str:
        return as_str(self.block.get("tool_use_id" if self.kind == "tool_result" else "id"))


@dataclass(slots=True)
class Turn:
    """Neighbouring messages of one role, which the real API takes as one."""

    role: str
    start: int  # the index of its first message
    blocks: list[Placed] = field(default_factory=list)

    def of(self, *kinds: str) -> list[Placed]:
        return [placed for placed in self.blocks if placed.kind in kinds]


def numbered(value: Any) -> list[tuple[int, dict[str, Any]]]:
    return [(index, item) for index, item in enumerate(as_list(value)) if isinstance(item, dict)]


class View(rules.View):
    def __init__(self, request: Request, context: Context) -> None:
        super().__init__(request, context)
        self.messages = numbered(self.body.get("messages"))
        tools = numbered(self.body.get("tools"))
        self.own_tools = [(f"tools.{k}.custom", tool) for k, tool in tools if is_own_tool(tool)]
        self.turns: list[Turn] = []  # less the system's messages, which may stand anywhere
        self._by_kind: dict[str, list[Placed]] = {}
        for i, message in self.messages:
            if (role := as_str(message.get("role"))) != "system":
                self._add(i, role, message.get("content"))

    def _add(self, i: int, role: str, content: Any) -> None:
        if not self.turns or self.turns[-1].role != role:
            self.turns.append(Turn(role, i))
        if content and isinstance(content, str):
            content = [{"type": "text", "text": content}]
        for j, block in numbered(content):
            placed = Placed(i, j, as_str(block.get("type")), block)
            self.turns[-1].blocks.append(placed)
            self._by_kind.setdefault(placed.kind, []).append(placed)

    def blocks(self, kind: str) -> list[Placed]:
        return self._by_kind.get(kind, [])
