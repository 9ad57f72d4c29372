"""Each piece of a pattern's syntax is read, so that a text can be written for it."""

import re

import pytest

from tooldrill.mockserver.schema import pattern_tree, patterns


@pytest.mark.parametrize(
    "pattern",
    [
        r"^[A-Z]{2}-\d{3,}x{,2}y{1,2}?$",
        r"^(a|bc)(?:d|e)(?P<n>\d)(?P=n)\1$",
        r"^[]a][^\x00-\x7f][\]\\][|)(]$",
        r"^\u4e00[\u0400-\u04ff]\x41\.\n\r\t$",
        r"^a{}b{x}c}]$",
        r"(?i)^(?#note)(?>ab)++(?i:c)\b$",
        r"(?x) ^ a \  [ ] b $",
        r"^(?=(a))a(b)\2(?<!c)$",
        r"^(|a)+$",
    ],
)
def test_every_candidate_matches(pattern):
    found = list(patterns.candidates(pattern, 0, ["filler"], 1))
    assert found and [text for text in found if not re.search(pattern, text)] == []


def test_a_broken_pattern_has_no_tree():
    assert pattern_tree.parse("(a") is None
