"""Finding a secret in any text by what stands before it, such as `api_key=`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from . import secrets
from .secrets import Span

_URL_USER = re.compile(r""":(?://|\\/\\/)([^\s:/?#@"'<>\\]*)(?::(?!\d+[?#,])([^\s/"<>\\]+))?@""")
_TEMPLATE = re.compile(r"[{\[(].*|\$[{(A-Z].*|%s|%\(.*|[*xX.]+|(?i:pass|password|passwd|pwd?)")
_LABELLED = re.compile(
    r"""(?:key|token|secret|passw(?:or)?d|passphrase|pwd|authorization|signature|sig|appid)"""
    r"""(\\*["']?[ \t]?[:=][ \t]?\\*["']?)(?:(?:bearer|basic|token)[ ])?"""
    r"""((?:[\w.~+/%!@#$*^-]|\\/)+=*)""",
    re.IGNORECASE | re.ASCII,
)
# Between quotes, a password may hold any punctuation.
_QUOTED_PASSWORD = re.compile(
    r"""(?:passw(?:or)?d|pwd)(\\*["']?[ \t]?[:=][ \t]?)(\\*["'])([^\s"'\\<{\[][^\s"'\\]*)\2""",
    re.IGNORECASE,
)
# A label in words, and then prose, Markdown, XML or the other half of a name and value pair.
_DESCRIBED = re.compile(
    r"(key|token|secret|password|passphrase)"
    r"""(?:[*`\\"' ]{0,4}(?:[:=>]| is:?)|(?:[\s,\\"']|(?<=\\)n){0,30}value[\\"']{0,8}:)"""
    r"""[*`\\"' ]{0,6}(?P<value>[\w.~+/-]{16,}=*)""",
    re.ASCII,
)
_COOKIES = re.compile(r"""cookie\\*["']?: ?\\*["']?([^\n"'\\]{1,4000})""")
_LABEL_WORDS = ("key", "token", "secret", "passw", "passphrase", "pwd", "authoriz", "sig", "appid")
_NAME_BEFORE = re.compile(r"([?&]|&amp;|\\u0026)?([\w-]*)$", re.ASCII)
_QUERY_NAME = re.compile(r"(key|token|sig|appid|(x-amz-|x-goog-)?signature)")
_CODE = re.compile(r"\$.*|[A-Za-z_]\w*(\.[A-Za-z_]+\d?)+")  # `$NAME`, or `self.apiKeyForProd`


def in_text(text: str) -> list[str]:
    """Return the values that `labelled` finds, also with their escapes undone."""
    found = [text[start:end].replace("\\/", "/") for start, end in labelled(text)]
    return [*found, *(unquote(value) for value in found if "%" in value)]


def labelled(text: str) -> Iterator[Span]:
    """Find the passwords in URLs, and random values after a label such as `api_key=`."""
    if "@" in text:
        for url in _URL_USER.finditer(text):
            if url[2] and not _TEMPLATE.fullmatch(url[2]):
                yield url.span(2)
            if secrets.is_random(url[1]) and secrets.is_token(url[1]):
                yield url.span(1)
    # Searching this is much quicker than ignoring case. Only İ would change its length.
    lowered = text.replace("İ", "I").lower()
    if any(word in lowered for word in _LABEL_WORDS):
        yield from dict.fromkeys([*_assigned(text), *_described(text, lowered)])
    for header in _COOKIES.finditer(lowered):
        yield from _in_cookies(text, *header.span(1))


def _assigned(text: str) -> Iterator[Span]:
    for found in _LABELLED.finditer(text):
        value = found[2].rstrip(".")
        before = text[max(0, found.start() - 40) : found.start(1)]
        is_variable = found[1] == "=" and before.endswith(("PASSWORD", "PASSWD"))
        is_filled_in = not (_TEMPLATE.fullmatch(value) or _CODE.fullmatch(value))
        if (is_variable and value and is_filled_in) or _is_labelled_secret(before, value):
            yield found.start(2), found.start(2) + len(value)
    for found in _QUOTED_PASSWORD.finditer(text):
        if _is_labelled_secret(text[max(0, found.start() - 40) : found.start(1)], found[3]):
            yield found.span(3)


def _described(text: str, lowered: str) -> Iterator[Span]:
    for found in _DESCRIBED.finditer(lowered):
        label = re.sub(r"[ _]", "-", lowered[max(0, found.start() - 20) : found.end(1)])
        start, end = found.span("value")
        value = text[start:end].rstrip(".")
        if secrets.CERTAIN_NAME.search(label) and _is_generated(value):
            yield start, start + len(value)


def _in_cookies(text: str, start: int, end: int) -> Iterator[Span]:
    for cookie in re.compile(r"=([^\s;,]+)").finditer(text, start, end):
        if _is_generated(unquote(cookie[1])):
            yield cookie.span(1)


def _is_generated(value: str) -> bool:
    is_name = secrets.is_path(value) or _CODE.fullmatch(value) or not re.search(r"\d", value)
    return secrets.is_random(value) and not is_name


def _is_labelled_secret(before: str, value: str) -> bool:
    label = _NAME_BEFORE.search(before)
    assert label is not None
    name, in_query = secrets.dashed(label[2]), bool(label[1])
    if secrets.is_slug(value) or _CODE.fullmatch(value) or secrets.is_path(value):
        return False
    if name.endswith(("password", "passwd", "-pwd")) or name == "pwd":
        return not secrets.is_placeholder(value) and not value.replace("_", "").isalpha()
    named = secrets.CERTAIN_NAME.search(name) or (in_query and _QUERY_NAME.fullmatch(name))
    return bool(named) and secrets.is_random(value) and not value.replace("_", "").isalpha()
