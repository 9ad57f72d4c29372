"""Strings for a schema's `pattern`, of a given length and as plausible as it allows.

They are only candidates: lookarounds are ignored, so the caller must validate each one.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence

from . import pattern_tree
from .pattern_tree import PLAIN, SIGNS, BackReference, Character, Group, Node, Repeat

_TRIES = 120
_LONGEST = 10_000


def candidates(pattern: str, shortest: int, fillers: Sequence[str], seed: int) -> Iterator[str]:
    """Yield texts that may match. `fillers` go where the pattern leaves room, the best first."""
    if (tree := pattern_tree.parse(pattern)) is None:
        return
    for attempt in range(_TRIES):
        # First with the fillers, then as short as can be, then by chance.
        choices = fillers if attempt < 4 else (), attempt >= 8, f"{seed} {attempt}"
        text = _Writer(*choices, 0).whole(tree)
        yield text if len(text) >= shortest else _Writer(*choices, shortest - len(text)).whole(tree)


class _Writer:
    def __init__(self, fillers: Sequence[str], by_chance: bool, seed: str, missing: int) -> None:
        self._fillers, self._by_chance = fillers, by_chance
        self._missing = missing  # characters that the repeats must add
        self._shape, self._letters = random.Random(seed), random.Random(seed)
        self._groups: dict[int | None, str] = {}
        self._text = ""

    def whole(self, tree: Group) -> str:
        self._write(tree)
        return self._text

    def _write(self, node: Node) -> None:
        match node:
            case Character(allowed):
                self._text += self._pick(allowed)
            case Group(options, number):
                start = len(self._text)
                for inner in self._shape.choice(options) if len(options) > 1 else options[0]:
                    self._write(inner)
                self._groups[number] = self._text[start:]
            case BackReference(number):
                self._text += self._groups.get(number, "")
            case Repeat():
                self._repeat(node)

    def _pick(self, allowed: str) -> str:
        plain = "" if self._by_chance else "".join(c for c in allowed if c in PLAIN)
        usual = plain or "".join(c for c in allowed if c in PLAIN + SIGNS)
        return self._letters.choice(usual or allowed or " ")

    def _repeat(self, repeat: Repeat) -> None:
        if len(self._text) + repeat.least > _LONGEST:
            raise ValueError("its pattern asks for too long a string")
        filler = self._filler(repeat)
        self._text += filler
        count = len(filler)
        wanted = repeat.least + (self._shape.randint(0, 3) if self._by_chance else 0)
        while count < repeat.most and (count < wanted or self._missing > 0):
            start, missing = len(self._text), self._missing
            self._write(repeat.node)
            count += 1
            if count > wanted:
                self._missing = missing - max(1, len(self._text) - start)

    def _filler(self, repeat: Repeat) -> str:
        allowed = set(_single_characters(repeat.node))
        hosts = ["example.invalid/", "example.invalid", "example"]
        words = [f for f in self._fillers if not (self._text and "://" in f)]
        fillers = hosts if self._text.endswith(("://", "@")) else words
        fillers = ["invalid"] if self._text.endswith("example.") else fillers
        return next((f for f in fillers if len(f) <= repeat.most and set(f) <= allowed), "")


def _single_characters(node: Node) -> str:
    """Return the characters that match a node all by themselves, as in `[ab]` or `(?:a|b)`."""
    if isinstance(node, Group) and node.number is None:
        return "".join(_single_characters(option[0]) for option in node.options if len(option) == 1)
    return node.allowed if isinstance(node, Character) else ""
