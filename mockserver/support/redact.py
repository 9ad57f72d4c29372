"""Removing secrets from text. A run has one redactor, for all that it writes or shows."""

from __future__ import annotations

import base64
import copy
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from os.path import commonprefix
from typing import Any
from urllib.parse import quote, quote_plus

from . import secret_labels, secret_sources, secrets
from .edits import Edit, applied, merged
from .secrets import Span, credentials

__all__ = ["DUMMY", "IN_USE", "MARK", "Redactor", "Relay", "credentials", "flags"]

MARK = "[REDACTED]"
DUMMY = "sk-tooldrill-"  # how the keys start that we give an app
# The redactor of the run that this thread or task works for. Messages are clipped wherever they
# are made, and half a secret can no longer be found, so `values.clip` asks this one first.
IN_USE: ContextVar[Redactor | None] = ContextVar("redactor", default=None)

CREDENTIAL, SHAPED, MATCHED = "credential", "key-shaped string", "match of a redact pattern"
_MOST_LEARNT = 1000  # from traffic, since a server that stands alone may see any number
_WHOLE_WORD_BELOW = 8  # a shorter secret may be a part of an id by chance
_SHORTEST_PART = 6  # of a secret that was shortened
_ELLIPSES = ("...", "…")
_SHORTEST_IN_BASE64 = 8  # an image could hold fewer characters by chance
_JSON_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|(-?\d+)[\d.eE+-]*')
_JSON_CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.")
_GENERAL = re.compile(r"(?<!\\)(\\[dwsDWS]|[\[*+{])")  # in a pattern that is no secret spelt out


def flags(patterns: Iterable[str]) -> list[str]:
    """For a printed command. A pattern that spells its secret out is not shown."""
    return [f"--redact={each if _GENERAL.search(each) else MARK}" for each in patterns]


class Redactor:
    def __init__(
        self,
        known: Iterable[str] = (),
        patterns: Iterable[str] = (),
        current: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        """`current` gives the secrets that may change during a run. `look_again` asks it."""
        self.patterns = [re.compile(pattern) for pattern in patterns]
        self.known: list[str] = []  # in the order in which they were learnt
        self._forms: dict[str, str] = {}  # each way to write a known secret, and that secret
        self._exempt = flags(each.pattern for each in self.patterns)
        self._removed: dict[str, str] | None = None
        self._current = current
        self._add(known)
        self._most_known = len(self.known) + _MOST_LEARNT

    def learn(self, known: Iterable[str]) -> None:
        """Remove these secrets from now on, wherever they appear."""
        if len(self.known) < self._most_known:
            self._add(known)

    def learn_from_body(self, document: Any) -> None:
        self.learn(secret_sources.in_body(document))

    def look_again(self) -> None:
        """Learn the secrets that the app has put into the environment since the run began."""
        self._add(self._current())

    def _add(self, known: Iterable[str]) -> None:
        for secret in known:
            if secret in self._forms or MARK in secret or secrets.is_placeholder(secret):
                continue
            self.known.append(secret)
            self._forms.update(dict.fromkeys(_spellings(secret), secret))

    def exempt(self, text: str) -> None:
        """Keep the user's patterns from matching this text of ours, such as a command to run."""
        self._exempt.insert(0, text)

    def counting(self, removed: dict[str, str]) -> Redactor:
        """Return the same redactor, which also notes each removed value and its kind."""
        counter = copy.copy(self)
        counter._removed = removed
        return counter

    def without_patterns(self) -> Redactor:
        plain = copy.copy(self)
        plain.patterns = []
        return plain

    def text(self, text: str) -> str:
        return applied(text, self.edits(text))

    def edits(self, text: str, shortest: int = 1) -> list[Edit]:
        """Return the edits that remove a text's secrets. JSON stays well-formed."""
        found = [each for each in self._find(text) if each[0][1] - each[0][0] >= shortest]
        if (found or (self.patterns and "\\" in text)) and _is_json(text):
            return merged(self._json_edits(text, found))
        return merged(self._edit(text, span, kind) for span, kind in found)

    def finds_any(self, text: str) -> bool:
        return bool(self._find(text))

    def hides_number(self, number: float) -> bool:
        """Say whether a number is to be redacted. Digits after the point match only by chance."""
        text = repr(number)
        found = [each for each in self._find(text) if "." not in text[: each[0][0]]]
        return bool([self._edit(text, span, kind) for span, kind in found])

    def unfinished(self, text: str) -> int:
        """Count the characters at a text's end that may be the start of a known secret."""
        sizes = (
            size
            for form in list(self._forms)
            if form[:3] in text[-len(form) :]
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
        labelled = list(secret_labels.labelled(text))
        if labelled:  # the same value may come again without its label
            self.learn(filter(secrets.is_random, secret_labels.in_text(text)))
        known = [
            match.span()
            for form in list(self._forms)  # the server's thread may learn more meanwhile
            if form in text
            for match in re.finditer(_pattern_of(form), text)
        ]
        if any(dots in text for dots in _ELLIPSES):
            known += [span for secret in list(self.known) for span in _shortened(secret, text)]
        found = [(span, CREDENTIAL) for span in (*known, *labelled)]
        if shaped := list(secrets.key_shaped(text)):
            found += [(span, SHAPED) for span in secrets.outside_base64(text, shaped)]
        if self.patterns and (matched := self._matches(text)):
            found += [(span, MATCHED) for span in secrets.outside_base64(text, matched)]
        return found

    def _matches(self, text: str) -> list[Span]:
        """Find the matches of the user's patterns, outside the exempt texts."""
        exempt = next((each for each in (*self._exempt, MARK) if each in text), None)
        if exempt is None:
            return [m.span() for each in self.patterns for m in each.finditer(text) if m[0]]
        found, at = [], 0
        for part in text.split(exempt):
            found += [(at + start, at + end) for start, end in self._matches(part)]
            at += len(part) + len(exempt)
        return found

    def _json_edits(self, text: str, found: list[tuple[Span, str]]) -> Iterator[Edit]:
        """Redact JSON value by value. A match that spans several values removes each of them."""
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
        """Return the edits for a JSON string's value, with positions in its escaped form."""
        if not (edits := self.edits(json.loads(token[1]))):
            return []
        first, last = token.start() + 1, token.end(1) - 1
        places = [found.start() for found in _JSON_CHARACTER.finditer(token.string, first, last)]
        places.append(last)
        return [Edit(places[e.start], places[e.end], json.dumps(e.text)[1:-1]) for e in edits]


class Relay:
    """Redacts output as it is passed on, even where a secret is split between two reads."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor, self._held = redactor, ""

    def feed(self, data: bytes) -> bytes:
        """Return what may be shown now. Empty data means that the output has ended."""
        text = self._held + data.decode("utf-8", "surrogateescape")
        cut = len(text) - (self._redactor.unfinished(text) if data else 0)
        self._held = text[cut:]
        return self._redactor.text(text[:cut]).encode("utf-8", "surrogateescape")


def _spellings(secret: str) -> list[str]:
    """Return a secret as it appears in text, a URL, JSON, Python, a shell and base64."""
    in_url = [quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")]
    in_json = [json.dumps(secret)[1:-1], secret.replace("/", "\\/")]
    in_code = [repr(secret)[1:-1], secret.replace("'", "'\"'\"'")]
    return [secret, *in_url, *in_json, *in_code, *_in_base64(secret)]


def _in_base64(secret: str) -> Iterator[str]:
    """Yield the characters that a secret always has in base64, whatever is encoded around it.

    There is one spelling for each of its three possible positions in a group of three bytes.
    """
    data = secret.encode("utf-8", "replace")
    for offset in range(3):
        first, last = -(-offset * 4 // 3), (offset + len(data)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            if len(form := encode(bytes(offset) + data)[first:last]) >= _SHORTEST_IN_BASE64:
                yield form.decode()


def _shortened(secret: str, text: str) -> Iterator[Span]:
    """Find a secret's start before an ellipsis, and its end after one, as pytest shows them."""
    head, tail = secret[:_SHORTEST_PART], secret[-_SHORTEST_PART:]
    spans = []
    for found in re.finditer(re.escape(head), text) if head in text else ():
        start = found.start()
        end = start + len(commonprefix([secret, text[start : start + len(secret)]]))
        if any(dots in text[end - 1 : end + 3] for dots in _ELLIPSES):
            spans.append((start, end))
    for found in re.finditer(re.escape(tail), text) if tail in text else ():
        end = found.end()
        start = end - len(commonprefix([secret[::-1], text[max(0, end - len(secret)) : end][::-1]]))
        if any(dots in text[max(0, start - 3) : start + 1] for dots in _ELLIPSES):
            spans.append((start, end))
    # A start such as `sk-ant-api03-` is no secret.
    return (span for span in spans if not secrets.is_slug(text[span[0] : span[1]]))


def _pattern_of(form: str) -> str:
    if len(form) < _WHOLE_WORD_BELOW:
        return rf"(?:(?<![\w-])|(?<=\\[nrt])){re.escape(form)}(?![\w-])"
    return re.escape(form)


def _covered(token: re.Match[str], span: Span) -> Edit | None:
    """Return the edit for the part of a JSON token that a longer match covers."""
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
