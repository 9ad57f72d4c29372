"""Removing secrets from text. A run has one redactor, for all that it writes or shows."""

from __future__ import annotations

import copy
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from urllib.parse import quote

from . import secrets
from .edits import Edit, applied, merged
from .secrets import Span, credentials

__all__ = ["DUMMY", "IN_USE", "MARK", "Redactor", "Relay", "credentials", "flags"]

MARK = "[REDACTED]"
DUMMY = "sk-tooldrill-"  # how the keys start that we give an app
# The redactor of the run that this thread or task works for. Messages are clipped wherever they
# are made, and half a secret can no longer be found, so `values.clip` asks this one first.
IN_USE: ContextVar[Redactor | None] = ContextVar("redactor", default=None)

CREDENTIAL, SHAPED, MATCHED = "credential", "key-shaped string", "match of a redact pattern"
_MOST_SECRETS = 300  # a server that stands alone may see any number
_JSON_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|(-?\d+)[\d.eE+-]*')
_JSON_CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.")
_GENERAL = re.compile(r"(?<!\\)(\\[dwsDWS]|[\[*+{])")  # in a pattern that is no secret spelt out


def flags(patterns: Iterable[str]) -> list[str]:
    """For a printed command. A pattern that spells its secret out is not shown."""
    return [f"--redact={each if _GENERAL.search(each) else MARK}" for each in patterns]


class Redactor:
    def __init__(self, known: Iterable[str] = (), patterns: Iterable[str] = ()) -> None:
        self.patterns = [re.compile(pattern) for pattern in patterns]
        self._forms: dict[str, str] = {}  # each way to write a known secret, and that secret
        self._spared = [*flags(each.pattern for each in self.patterns), MARK]
        self._removed: dict[str, str] | None = None
        self.learn(known)

    def learn(self, known: Iterable[str]) -> None:
        for secret in known:
            if secret in self._forms or len(self._forms) > _MOST_SECRETS:
                continue
            if not secrets.is_placeholder(secret):
                quoted = quote(secret, safe="", errors="replace")
                forms = secret, quoted, secret.replace("/", "\\/"), json.dumps(secret)[1:-1]
                self._forms.update(dict.fromkeys(forms, secret))

    def spare(self, text: str) -> None:
        """Leave these words of our own as they are, such as a command that must run as printed."""
        self._spared.insert(0, text)

    def counting(self, removed: dict[str, str]) -> Redactor:
        """The same redactor, which also notes there each value that it removes, with its kind."""
        twin = copy.copy(self)
        twin._removed = removed
        return twin

    def without_patterns(self) -> Redactor:
        twin = copy.copy(self)
        twin.patterns = []
        return twin

    def text(self, text: str) -> str:
        return applied(text, self.edits(text))

    def edits(self, text: str, shortest: int = 1) -> list[Edit]:
        """What removes a text's secrets. If the text is JSON, it stays well-formed."""
        found = [each for each in self._find(text) if each[0][1] - each[0][0] >= shortest]
        if (found or (self.patterns and "\\" in text)) and _is_json(text):
            return merged(self._json_edits(text, found))
        return merged(self._edit(text, span, kind) for span, kind in found)

    def finds_any(self, text: str) -> bool:
        return bool(self._find(text))

    def hides_number(self, number: float) -> bool:
        """The digits after a point hold any pattern by chance."""
        text = repr(number)
        found = [each for each in self._find(text) if "." not in text[: each[0][0]]]
        return bool([self._edit(text, span, kind) for span, kind in found])

    def unfinished(self, text: str) -> int:
        """How many characters at a text's end may be the start of a known secret."""
        sizes = (
            size
            for form in list(self._forms)
            for size in range(3, len(form))
            if text.endswith(form[:size])
        )
        return max(sizes, default=0)

    def _edit(self, text: str, span: Span, kind: str) -> Edit:
        if self._removed is not None:
            value = text[span[0] : span[1]]
            self._removed.setdefault(self._forms.get(value, value), kind)
        return Edit(*span, MARK)

    def _find(self, text: str) -> list[tuple[Span, str]]:
        for spared in self._spared:
            if spared in text:
                return self._find_around(spared, text)
        found = [
            (match.span(), CREDENTIAL)
            for form in list(self._forms)  # the server's thread may learn more meanwhile
            if form in text
            for match in re.finditer(re.escape(form), text)
        ]
        if shaped := list(secrets.key_shaped(text)):
            found += [(span, SHAPED) for span in secrets.outside_base64(text, shaped)]
        if matched := [m.span() for each in self.patterns for m in each.finditer(text) if m[0]]:
            found += [(span, MATCHED) for span in secrets.outside_base64(text, matched)]
        return found

    def _find_around(self, spared: str, text: str) -> list[tuple[Span, str]]:
        found, at = [], 0
        for part in text.split(spared):
            found += [((at + start, at + end), kind) for (start, end), kind in self._find(part)]
            at += len(part) + len(spared)
        return found

    def _json_edits(self, text: str, found: list[tuple[Span, str]]) -> Iterator[Edit]:
        """Value by value. A match that needs its surroundings takes the values that it covers."""
        waiting = deque(sorted(found))
        settled: set[Span] = set()  # those that a value has by itself, however far they ran on
        for token in _JSON_TOKEN.finditer(text):
            start, end = token.span(1 if token[1] else 3)
            near = []
            while waiting and waiting[0][0][0] < end:
                near.append(waiting.popleft())
            waiting.extendleft(each for each in reversed(near) if each[0][1] > end)
            near = [each for each in near if each[0][1] > start]
            if token[1] and (near or "\\" in token[1]) and (own := self._string_edits(token)):
                settled.update(span for span, _ in near if span[0] >= start)
                yield from own
            elif not token[1] and near and self.hides_number(json.loads(token[0])):
                settled.update(span for span, _ in near if span[0] >= start)
                yield Edit(*token.span(), f'"{MARK}"')
            else:
                for span, kind in near:
                    if span not in settled and (edit := _covered(token, span)):
                        self._edit(text, span, kind)
                        yield edit

    def _string_edits(self, token: re.Match[str]) -> list[Edit]:
        """Those of a JSON string's value, at their places among its escapes."""
        if not (edits := self.edits(json.loads(token[1]))):
            return []
        first, last = token.start() + 1, token.end(1) - 1
        places = [found.start() for found in _JSON_CHARACTER.finditer(token.string, first, last)]
        places.append(last)
        return [Edit(places[e.start], places[e.end], json.dumps(e.text)[1:-1]) for e in edits]


class Relay:
    """Redacts output that is passed on as it comes, so that a secret may come in two reads."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor, self._held = redactor, ""

    def feed(self, data: bytes) -> bytes:
        """Gives what may be shown now. No data means the end."""
        text = self._held + data.decode("utf-8", "surrogateescape")
        cut = len(text) - (self._redactor.unfinished(text) if data else 0)
        self._held = text[cut:]
        return self._redactor.text(text[:cut]).encode("utf-8", "surrogateescape")


def _covered(token: re.Match[str], span: Span) -> Edit | None:
    """The edit for the part of a JSON token that a match in the whole text covers."""
    if not token[1]:
        return Edit(*token.span(), f'"{MARK}"')
    first, last = token.start() + 1, token.end(1) - 1
    start, end = max(span[0], first), min(span[1], last)
    if start >= end or (token[2] and span[1] > last):  # a key that only leads to the secret
        return None
    if "\\" not in token[1]:
        return Edit(start, end, MARK)
    return Edit(first, last, MARK) if start == first else None  # else it matched an escape


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
