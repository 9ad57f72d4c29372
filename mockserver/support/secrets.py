"""Telling a secret from an ordinary word: by its field's name, by its shape, and by its place."""

from __future__ import annotations

import base64
import contextlib
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlsplit

Span = tuple[int, int]

_SHORTEST = 8  # a "key" such as `test` or `ollama` is a placeholder, and also a word
_SHORTEST_PHRASE = 12  # a password of this length is seldom an ordinary word
# These match a name after `dashed`. Such a name holds nothing but a secret.
CERTAIN = (
    r"(api|access|secret|private|master|subscription|account|signing|encryption)-?key"
    r"|(api|access|auth|authorization|bearer|refresh|security|secret|session)-?token"
    r"|secret|password|passwd|passphrase|authorization"
)
CERTAIN_NAME = re.compile(rf"({CERTAIN})$")
_CREDENTIAL = re.compile(
    r"(^|-)(authorization|authentication|auth|secret|password|passwd|jwt|credentials?)$"
    r"|^(x-)?(key|token|sig|signature)$|-signature$"
    r"|(api|access|auth|secret|subscription|virtual|private|security|session|refresh|bearer)"
    r"-?(key|token)$"
)
# A field with such a name may as well hold a label, so its value decides.
_DOUBTFUL = re.compile(r"(^|-)(key|token|secret|auth|organization|project|code)(-|$)")
_BOOKKEEPING = re.compile(r"idempotency|cache|page|cursor|routing|partition")
_PATH = re.compile(r"(\.{0,2}/|~|[A-Za-z]:\\).*")
_WORD = re.compile(r"[A-Z]?[a-z]{1,20}|[A-Z]{1,20}")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{6}", re.IGNORECASE)
# The prefixes of keys, and what follows them.
_KEY_SHAPED = {
    "sk- sk_live_ rk_live_ xoxb- xoxp-": r"[\w*-]{16,}",
    "gsk_ xai- hf_ ghp_ gho_ ghs_ github_pat_ pplx- nvapi-": r"[A-Za-z0-9]{20}[\w-]*",
    "org- proj_": r"[A-Za-z0-9]{24}\b",
    "AIza": r"[\w-]{35}",
    "AKIA ASIA": r"[0-9A-Z]{16}\b",
    "eyJ": r"[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    "Bearer": r" [\w.~+/-]{20,}=*",
    "-----BEGIN": r"[A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?",
}
_SHAPES = {prefix: rest for prefixes, rest in _KEY_SHAPED.items() for prefix in prefixes.split()}
_ALSO_WORDS = ("sk-", "Bearer")  # as in the slug `sk-hynix-earnings`
# A word also starts after an escape: in JSON inside JSON, and in a URL.
_START = r"(?:(?<![A-Za-z0-9]{0})|(?<=\\[nrtbf]{0})|(?<=\\u....{0})|(?<=%[0-9A-F]{{2}}{0}))"
_BASE64_CHARS = 100  # a shorter run may be a name or a path
_BASE64 = [
    rf"(?<![{alphabet}])[{alphabet}]{{{_BASE64_CHARS},}}"
    for alphabet in ("A-Za-z0-9+/", "A-Za-z0-9_-")
]


class Password(str):
    """A value whose name says that it is a password. Unlike keys, those may be made of words."""


def _is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text)) and not _UNSPEAKABLE.search(text)


def is_slug(text: str) -> bool:
    """Say whether it is made of words, numbers and short labels. Names are, and keys are not."""
    parts = re.split(r"[-_./ :]", text)
    return all(len(part) <= 5 or _is_word(part) or _is_count(part) for part in parts)


def _is_count(text: str) -> bool:
    return text.isdigit() and len(text) <= 12


def is_random(text: str) -> bool:
    """Say whether it is long enough for a key, and is not made of words."""
    return len(text) >= 16 and text.isascii() and not is_slug(text)


def is_path(value: str) -> bool:
    """Say whether it is a path. A base64 key may start with a slash too, but has no words."""
    parts = re.split(r"[/\\]", value)
    return bool(_PATH.fullmatch(value)) and ("." in value or all(map(is_slug, parts[:3])))


def is_token(value: str) -> bool:
    """Say whether a value looks generated, unlike a name that a person chose."""
    has_digit = len(value) >= 10 and bool(re.search(r"\d", value))
    plain = bool(re.fullmatch(r"[\w+/=:~-]+|[\w-]+(\.[\w-]{6,})+", value))
    return plain and (is_random(value) or (has_digit and not is_slug(value)))


def is_placeholder(key: str) -> bool:
    """Say whether a credential is only a word or two, such as `anything` or `not-needed`."""
    if len(key) < _SHORTEST:  # but `hunter2` is nobody's ordinary word
        return not (len(key) >= 6 and re.fullmatch(r"(?=.*[A-Za-z])(?=.*\d)[^\s._-]+", key))
    if isinstance(key, Password) and len(key) >= _SHORTEST_PHRASE:
        return False
    words = re.split(r"[-_. ]", key)
    return len(key) <= 20 and all(len(word) <= 15 and _is_word(word) for word in words)


@lru_cache(maxsize=1024)
def dashed(name: str) -> str:
    """Return `api-key` for `API_KEY`, `apiKey` and `api.key`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", "-", name).lower()


@lru_cache(maxsize=256)
def _names_credential(name: str) -> bool | None:
    """Say whether this is the name of a credential, or None if the value must decide."""
    name = dashed(name)
    if _CREDENTIAL.search(name):
        return True
    return None if _DOUBTFUL.search(name) and not _BOOKKEEPING.search(name) else False


def is_credential(name: str, value: str) -> bool:
    """Say whether a header or a query's field carries a credential."""
    named = _names_credential(name)
    return is_random(value) if named is None else named


def credentials(headers: Mapping[str, str], query: str) -> list[str]:
    """Return the secrets in a request's headers and query."""
    fields = [*headers.items(), *parse_qsl(query)] if query else headers.items()
    found = [value.rpartition(" ")[2] for name, value in fields if is_credential(name, value)]
    if cookies := headers.get("cookie"):
        found += filter(is_random, (each.partition("=")[2] for each in cookies.split("; ")))
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    if scheme == "Basic":
        with contextlib.suppress(ValueError):
            user, _, password = base64.b64decode(encoded).decode().partition(":")
            found.append(password or user)
    return found


def in_url(url: str) -> list[str]:
    """Return the secrets in a base URL. A gateway may take its key in any part of it."""
    parts = urlsplit(url)
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    found = [password or user]
    if user or password:  # as the server gets them
        found.append(base64.b64encode(f"{user}:{password}".encode()).decode())
    fields = [(name, unquote(value)) for name, value in re.findall("([^&=]+)=([^&]*)", parts.query)]
    found += [value for name, value in fields if is_credential(name, value)]
    unnamed = [user, *unquote(parts.path).split("/"), *(value for _, value in fields)]
    return [*filter(None, found), *filter(is_random, unnamed)]


@lru_cache
def _shape(prefix: str) -> re.Pattern[str]:
    # The prefix comes first, since `re` finds a literal a hundred times faster than a look-behind.
    return re.compile(prefix + _START.format(prefix) + _SHAPES[prefix], re.ASCII)


def key_shaped(text: str) -> Iterator[Span]:
    """Find the parts of a text that have the shape of a well-known key."""
    for prefix in _SHAPES:
        if prefix in text:
            for found in _shape(prefix).finditer(text):
                if prefix not in _ALSO_WORDS or not is_slug(found[0]):
                    yield found.span()


def outside_base64(text: str, spans: list[Span]) -> list[Span]:
    """Drop the matches inside base64, since enough of it holds any pattern by chance."""
    if not spans or len(text) < _BASE64_CHARS and ";base64," not in text:
        return spans
    for pattern in (r";base64,[A-Za-z0-9+/]+", *_BASE64):
        runs = [found.span() for found in re.finditer(pattern, text) if _is_encoded(found[0])]
        spans = [span for span in spans if not _lost_in(span, runs, text)]
    return spans


def _is_encoded(run: str) -> bool:
    sample = run[:1000]
    capitals = sum(map(str.isupper, sample))
    return run[0] == ";" or (len(set(sample)) >= 16 and capitals > len(sample) / 5)


def _lost_in(span: Span, runs: list[Span], text: str) -> bool:
    """Say whether a match is a small part of one of the runs. A long key is a run by itself."""
    before = bisect_right(runs, span[0], key=lambda run: run[0])
    if not before or span[0] >= runs[before - 1][1]:
        return False
    start, end = runs[before - 1]
    return text[start] == ";" or (span[0] - start) + (end - span[1]) >= _BASE64_CHARS * 3 // 4
