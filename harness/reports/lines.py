"""Styled lines: the one layout that the plain and the coloured output share."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

# Controls, surrogates, line separators, direction overrides, and what XML forbids.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]",
)
# What GitHub Actions and Azure Pipelines would take for a command, if it stood in their logs.
_LOG_COMMAND = re.compile(r"^[^\S\n]*::|##(?=(?:vso)?\[)", re.MULTILINE)
_ROW_CHARS = 160

Span = tuple[str, str]  # text, and its style in rich's words


class Line(NamedTuple):
    spans: list[Span]
    indent: int = 0
    fit: Literal["wrap", "clip", "keep"] = "wrap"  # "keep" is for what may be copied and pasted


BLANK = Line([])


def line(
    *spans: str | Span, indent: int = 0, fit: Literal["wrap", "clip", "keep"] = "wrap"
) -> Line:
    """Make a line. Control characters are escaped, so that no text can drive a terminal."""
    styled = [(span, "") if isinstance(span, str) else span for span in spans]
    return Line([(visible(text), style) for text, style in styled], indent, fit)


def visible(text: str) -> str:
    """Write control characters as their escapes."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def brief(text: str, width: int = _ROW_CHARS) -> str:
    """Fit a text on one line, and shorten it if need be."""
    words = " ".join(text.split())
    return words if len(words) <= width else words[: width - 3] + "..."


def plain(lines: Iterable[Line]) -> str:
    rows = (" " * each.indent + "".join(text for text, _ in each.spans) for each in lines)
    return inert("\n".join(row.rstrip() for row in rows))


def inert(text: str) -> str:
    """Put a backslash into anything that a CI server would obey as a command."""
    return _LOG_COMMAND.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
