"""Parsing a schema's `pattern` into the few kinds of node that it takes to write a matching text.

Anchors, lookarounds and flags add no characters, so they are left out of the tree.
"""

from __future__ import annotations

import re
import string
import sys
import warnings
from dataclasses import dataclass
from functools import lru_cache

from . import validation

PLAIN = string.ascii_lowercase + string.digits + string.ascii_uppercase
SIGNS = "-_.@!#%+=:/ "
# Something of each common script and category, for classes such as \p{Greek} and [^\x00-\x7f].
_OTHERS = "éÉßαΩжЖאبकกあア漢한٣ǅʰ\u0301Ⅳ½(),«»$^©€🌧\t\n"
_PROPERTY = r"\\[pP](?:\{[^}]*\}|[A-Z])"
_FOREIGN_TOKEN = re.compile(rf"{_PROPERTY}|\\[ux]\{{\w+\}}|\\k<\w+>|\\.|\(\?<(?![=!])|.", re.DOTALL)
_CODE_POINT = r"\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})"
_TOKEN = re.compile(
    rf"""
      (?P<nothing> [$^] | \\[AZbB] | \(\?[a-zA-Z]+\) | \(\?\#[^)]*\) )
    | \\(?P<number> [1-9]\d? ) | \(\?P=(?P<name> \w+ )\)
    | (?P<lookaround> \(\?<?[=!] )
    | (?P<group> \( (?: \?P<\w+> | \?[-a-zA-Z]*: | \?> )? )
    | (?P<repeat> [*+?] | \{{ (?: \d+ | \d*,\d* ) \}} ) [?+]?
    | (?P<structure> [|)] )
    | (?P<character> \[ \^? \]? (?: \\. | [^]\\] )* \] | {_CODE_POINT} | \\0\d* | \\. | . )
    """,
    re.DOTALL | re.VERBOSE,
)
_REPEATS = {"*": "0,", "+": "1,", "?": "0,1"}


@dataclass(frozen=True, slots=True)
class Character:
    allowed: str  # some of the characters that may stand here


@dataclass(frozen=True, slots=True)
class Group:
    options: list[list[Node]]
    number: int | None = None  # if it captures


@dataclass(frozen=True, slots=True)
class BackReference:
    number: int


@dataclass(frozen=True, slots=True)
class Repeat:
    node: Node
    least: int
    most: int


Node = Character | Group | BackReference | Repeat


def in_python(pattern: str) -> str:
    """Respell a pattern of JavaScript or Rust. A Unicode class keeps only some of its members."""
    parts, in_class = [], False
    for token in _FOREIGN_TOKEN.findall(validation.respelt(pattern).replace("[^]", r"[\s\S]")):
        if re.fullmatch(_PROPERTY, token):
            members = re.escape(_members(token))
            token = members if in_class else f"[{members}]"
        elif token.startswith(("\\u{", "\\x{")):
            token = f"\\U{token[3:-1]:0>8}"
        elif token.startswith("\\k<"):
            token = f"(?P={token[3:-1]})"
        elif token == "[" and in_class:
            token = r"\["
        elif token in "[]":
            in_class = token == "["
        elif not in_class:
            token = {"(?<": "(?P<", r"\z": r"\Z"}.get(token, token)
        parts.append(token)
    return "".join(parts)


def _members(unicode_class: str) -> str:
    schema = {"pattern": f"^[{unicode_class}]$"}
    return "".join(c for c in PLAIN + SIGNS + _OTHERS if not validation.problems(schema, c))


@lru_cache(maxsize=256)
def parse(pattern: str) -> Group | None:
    """Return the pattern's tree, or None if Python cannot read the pattern."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about what a later Python may do
            return _Parser(re.compile(in_python(pattern))).group(None)
    except (re.error, OverflowError):
        return None


class _Parser:
    """Takes a compiled pattern, so it need not look for mistakes."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        tokens = _TOKEN.finditer(pattern.pattern)
        ignores_spaces = pattern.flags & re.VERBOSE
        self._tokens = (token for token in tokens if not (ignores_spaces and token[0].isspace()))
        self._numbers, self._captures = pattern.groupindex, 0

    def group(self, number: int | None) -> Group:
        """Read up to the bracket that closes the group, or to the end."""
        options: list[list[Node]] = [[]]
        for token in self._tokens:
            if token[0] == ")":
                break
            if token[0] == "|":
                options.append([])
            elif token["repeat"]:
                options[-1].append(_repeat(options[-1].pop(), token["repeat"]))
            else:
                options[-1].append(self._node(token))
        return Group(options, number)

    def _node(self, token: re.Match[str]) -> Node:
        if token["character"]:
            return Character(_allowed(token[0]))
        if token["number"] or token["name"]:
            return BackReference(int(token["number"] or self._numbers[token["name"]]))
        if token["group"]:
            captures = token[0] == "(" or token[0].startswith("(?P")
            self._captures += captures
            return self.group(self._captures if captures else None)
        if token["lookaround"]:
            self.group(None)
        return Group([[]])


def _repeat(node: Node, spelling: str) -> Repeat:
    least, comma, most = _REPEATS.get(spelling, spelling.strip("{}")).partition(",")
    return Repeat(node, int(least or 0), int(most or sys.maxsize) if comma else int(least))


@lru_cache(maxsize=1024)
def _allowed(spelling: str) -> str:
    """Try the usual characters on a class, and those near the ones that it names."""
    if len(spelling) == 1 and spelling != ".":
        return spelling
    named = [ord(character) for character in spelling]
    named += [int(escape[2:], 16) for escape in re.findall(_CODE_POINT, spelling)]
    near = (chr(min(point + step, sys.maxunicode)) for point in named for step in range(30))
    fits = re.compile(spelling, re.ASCII).fullmatch
    return "".join(filter(fits, dict.fromkeys([*PLAIN, *SIGNS, *_OTHERS, *near, *"\r\f\v\0"])))
