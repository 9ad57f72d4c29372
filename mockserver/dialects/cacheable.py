"""A request as a provider's prompt cache sees it: tools, then the system prompt, then messages."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from tooldrill.mockserver.support import values

# The opening is what the user says before the model's first reply. All that follows is history.
Section = Literal["tools", "system", "opening", "history"]
_MARK_KEYS = frozenset(("cache_control", "prompt_cache_breakpoint"))
# The model does not read these as text, and clients add or drop some of them at will.
_NOT_READ = _MARK_KEYS.union(
    """
    annotations encrypted_content id logprobs role signature status thought_signature
    thoughtSignature type
    """.split()
)
_USUAL_KEYS = frozenset(("role", "content", "tool_calls", "tool_call_id"))
_LETTERS = str.maketrans("0123456789", "ghijklmnop")  # a word with digits would pass for a clock


@dataclass(slots=True, eq=False)
class Part:
    """One tool, one block of the system prompt, or one piece of a message."""

    section: Section
    index: int  # of the tool or the message in the request's own list
    value: Any  # as the request has it
    _text: str | None = None

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = " ".join(_texts(self.value, ""))
        return self._text

    def reads_as(self, other: Part) -> bool:
        return self.value == other.value or self.text == other.text


@dataclass(slots=True, eq=False)
class Prompt:
    minimum: int  # tokens. A shorter prefix is not cached
    automatic: bool = True  # any prefix is cached. Otherwise only one that ends at a mark
    parts: list[Part] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)  # each as the number of parts before it

    def add(self, section: Section, index: int, value: Any) -> None:
        is_marked = _has_mark(value)
        if section == "tools":  # the order of a schema's keys reaches the model
            value = values.dumps({key: value[key] for key in value if key not in _MARK_KEYS})
        self.parts.append(Part(section, index, value))
        if is_marked:
            self.marks.append(len(self.parts))

    def section_for(self, role: object) -> Section:
        """Return the section that a message with this role would be in, if it came next."""
        last = self.parts[-1].section if self.parts else "tools"
        if last == "history" or role not in ("system", "developer", "user"):
            return "history"
        return "opening" if role == "user" or last == "opening" else "system"

    def add_message(self, index: int, message: dict[str, Any]) -> None:
        """Add each block of its content, and then its other keys, which may hold calls."""
        section, content = self.section_for(message.get("role")), message.get("content")
        if (content is None or type(content) is str) and _USUAL_KEYS.issuperset(message):
            # A history has hundreds of these, and none can hold a mark.
            if content:
                self.parts.append(Part(section, index, content))
            if message.get("tool_calls") or message.get("tool_call_id"):
                self.parts.append(Part(section, index, {**message, "content": None}))
            return
        for block in content if isinstance(content, list) else filter(None, [content]):
            self.add(section, index, block)
        if any(message[key] for key in message.keys() - _NOT_READ - {"content"}):
            self.add(section, index, {**message, "content": None})
        elif _has_mark(message):
            self.marks.append(len(self.parts))


def _has_mark(value: Any) -> bool:
    return isinstance(value, dict) and any(map(value.get, _MARK_KEYS))


def _texts(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name in sorted(value.keys() - _NOT_READ):
            yield from _texts(value[name], name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, str) and (key == "data" or value.startswith("data:")):
        # The length of an encoded file says nothing of its tokens.
        yield f"[file {hashlib.sha256(values.encode(value)).hexdigest()[:8].translate(_LETTERS)}]"
    elif value is not None and value != "":
        yield str(value)
