"""Strings for a schema's `pattern`, of a given length and as plausible as it allows.

They are only candidates: lookarounds are left to chance, and the validator has the last word.
"""

from __future__ import annotations

import random
import re
import string
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]  # the only parser of patterns at hand
from typing import Any

from . import validation

_TRIES = 120
_PLAIN = string.ascii_lowercase + string.digits + string.ascii_uppercase
_SIGNS = "-_.@!#%+=:/ "
# Something of each common script and category, for classes such as \p{Greek} and [^\x00-\x7f].
_OTHERS = "éÉßαΩжЖאبकกあア漢한٣ǅʰ\u0301Ⅳ½(),«»$^©€🌧\t\n"
_CATEGORIES = {"DIGIT": "[0-9]", "WORD": "[0-9A-Za-z_]", "SPACE": r"\s"}
_PROPERTY = r"\\[pP](?:\{[^}]*\}|[A-Z])"
_TOKEN = re.compile(rf"{_PROPERTY}|\\[ux]\{{\w+\}}|\\k<\w+>|\\.|\(\?<(?![=!])|.", re.DOTALL)


def in_python(pattern: str) -> str:
    """JavaScript's and Rust's spellings in Python's. A Unicode class keeps only some members."""
    parts, in_class = [], False
    for token in _TOKEN.findall(validation.respelt(pattern).replace("[^]", r"[\s\S]")):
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
    return "".join(c for c in _PLAIN + _SIGNS + _OTHERS if not validation.problems(schema, c))


@lru_cache(maxsize=256)
def _parsed(pattern: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # about what a later Python may do
            return _parser.parse(in_python(pattern))
    except (re.error, OverflowError):
        return None


def candidates(pattern: str, shortest: int, fillers: Sequence[str], seed: int) -> Iterator[str]:
    """`fillers` are texts to put in where the pattern leaves room, the best first."""
    if (tree := _parsed(pattern)) is None:
        return
    for attempt in range(_TRIES):
        # First with the fillers, then as short as can be, then by chance.
        choices = fillers if attempt < 4 else (), attempt >= 8, f"{seed} {attempt}"
        text = _Writer(*choices, 0).whole(tree)
        yield text if len(text) >= shortest else _Writer(*choices, shortest - len(text)).whole(tree)


class _Writer:
    def __init__(self, fillers: Sequence[str], wild: bool, seed: str, missing: int) -> None:
        self._fillers, self._wild = fillers, wild
        self._missing = missing  # characters that the repeats must add
        self._shape, self._letters = random.Random(seed), random.Random(seed)
        self._groups: dict[int, str] = {}
        self._text = ""

    def whole(self, tree: Any) -> str:
        self._write(tree)
        return self._text

    def _write(self, tree: Any) -> None:
        for operation, value in tree:
            match operation.name:
                case "LITERAL":
                    self._text += chr(value)
                case "IN" | "ANY" | "NOT_LITERAL":
                    self._text += self._pick(_allowed(operation.name, value))
                case "BRANCH":
                    self._write(self._shape.choice(value[1]))
                case "SUBPATTERN":
                    start = len(self._text)
                    self._write(value[3])
                    self._groups[value[0]] = self._text[start:]
                case "ATOMIC_GROUP":
                    self._write(value)
                case "GROUPREF":
                    self._text += self._groups.get(value, "")
                case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                    self._repeat(*value)

    def _pick(self, allowed: str) -> str:
        plain = "" if self._wild else "".join(c for c in allowed if c in _PLAIN)
        usual = plain or "".join(c for c in allowed if c in _PLAIN + _SIGNS)
        return self._letters.choice(usual or allowed or " ")

    def _repeat(self, least: int, most: int, body: Any) -> None:
        if len(self._text) + least > 10_000:
            raise ValueError("its pattern asks for too long a string")
        filler = self._filler(most, body)
        self._text += filler
        count = len(filler)
        wanted = least + (self._shape.randint(0, 3) if self._wild else 0)
        while count < most and (count < wanted or self._missing > 0):
            start, missing = len(self._text), self._missing
            self._write(body)
            count += 1
            if count > wanted:
                self._missing = missing - max(1, len(self._text) - start)

    def _filler(self, most: int, body: Any) -> str:
        if len(body) != 1 or body[0][0].name not in ("IN", "ANY", "NOT_LITERAL"):
            return ""
        allowed = set(_allowed(body[0][0].name, body[0][1]))
        hosts = ["example.invalid/", "example.invalid", "example"]
        words = [f for f in self._fillers if not (self._text and "://" in f)]
        fillers = hosts if self._text.endswith(("://", "@")) else words
        fillers = ["invalid"] if self._text.endswith("example.") else fillers
        return next((f for f in fillers if len(f) <= most and set(f) <= allowed), "")


def _allowed(operation: str, value: Any) -> str:
    """Some of the characters that may stand in one place."""
    pool = _PLAIN + _SIGNS + _OTHERS
    if operation != "IN":
        return pool.replace(chr(value) if operation == "NOT_LITERAL" else "\n", "")
    members, negated = "", False
    for kind, item in value:
        if kind.name == "NEGATE":
            negated = True
        elif kind.name == "LITERAL":
            members += chr(item)
        elif kind.name == "RANGE":
            members += "".join(c for c in pool if item[0] <= ord(c) <= item[1])
            members += "".join(map(chr, range(item[0], min(item[1], item[0] + 30) + 1)))
        else:
            known = re.compile(_CATEGORIES[item.name.rpartition("_")[2]])
            members += "".join(c for c in pool if bool(known.match(c)) != ("NOT" in item.name))
    return "".join(c for c in pool if c not in members) if negated else members
