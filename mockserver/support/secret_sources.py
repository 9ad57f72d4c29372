"""Where an app keeps its secrets: variables, arguments, a request's body, and labels in a text."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from . import secrets
from .secrets import Span

# These match a name after `secrets.dashed`. Such a name holds nothing but a secret.
_CERTAIN = (
    r"(api|access|secret|private|master|subscription|account|signing|encryption)-?key"
    r"|(api|access|auth|authorization|bearer|refresh|security|secret|session)-?token"
    r"|secret|password|passwd|passphrase|authorization"
)
_CERTAIN_NAME = re.compile(rf"({_CERTAIN})$")
_SECRET_VARIABLE = re.compile(rf"({_CERTAIN})s?(-|$)|(^|-)(token|pass|pw|(?<=-)pwd)(-\d+)?$")
_DOUBTFUL_VARIABLE = re.compile(
    r"(key|token)s?(-|$)|(^|-)(auth|bearer|credentials?|creds|pat|jwt|cookie|salt|appid)(-|$)"
)
# As in SECRET_NAME or PUBLIC_KEY: the variable says something about a secret, and is none.
_ABOUT_A_SECRET = re.compile(
    r"(^|-)(public|publishable|gpg|idempotency|cache|page|cursor|routing|partition|sort|primary"
    r"|foreign|object|s3)-(key|token)"
    r"|-(file|path|dir|url|uri|endpoint|host|domain|name|id|arn|type|header|prefix|field|param"
    r"|env|var|sock|version|region|provider|method|mode|model|algorithm|scope|length|limit|ttl)s?$"
)
_SECRET_URL_VARIABLE = re.compile(r"(^|-)(webhook|dsn)(-|$)")
_PATH = re.compile(r"(\.{0,2}/|~|[A-Za-z]:\\).*")
_ASSIGNMENT = re.compile(r"(?:--)?([A-Za-z_][\w.-]*)(?:=|: )(.+)", re.DOTALL)

# The conversation and its schemas. A field in there belongs to the app's own data.
_NOT_SETTINGS = frozenset(
    """
    messages contents content system systemInstruction system_instruction arguments output
    function functions input_schema input_examples functionDeclarations function_declarations
    properties schema json_schema response_format responseSchema response_schema
    """.split()
)
_AUTHENTICATION = re.compile(r"(^|-)(auth|authentication|authorization|credentials?|secrets?)(-|$)")
_DEEPEST = 20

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
_LABEL_WORDS = ("key", "token", "secret", "passw", "passphrase", "pwd", "authoriz", "sig", "appid")
_NAME_BEFORE = re.compile(r"([?&]|&amp;|\\u0026)?([\w-]*)$", re.ASCII)
_QUERY_NAME = re.compile(r"(key|token|sig|appid|(x-amz-|x-goog-)?signature)")
_CODE = re.compile(r"\$.*|[A-Za-z_]\w*(\.[A-Za-z_]+\d?)+")  # `$NAME`, or `self.apiKeyForProd`


def in_variable(name: str, value: str) -> tuple[str, ...]:
    """Return the secrets in a variable, an option or a header."""
    return _in_variable(name, value.strip()) if value else ()


@lru_cache(maxsize=1024)  # every run reads the whole environment
def _in_variable(name: str, value: str) -> tuple[str, ...]:
    name, found = secrets.dashed(name), in_text(value)
    if re.match(r"\w[\w+]*://", value):
        if _SECRET_URL_VARIABLE.search(name):  # whoever knows such a URL can use it
            found += [part for part in re.split(r"[/?&=@]", value) if _is_token(part)]
    elif value.startswith("{"):  # such as a cloud's service account
        found += in_body(_json(value))
    elif not _ABOUT_A_SECRET.search(name) and not _is_path(value):
        bare = re.sub(r"(?i)^(bearer|basic|token) ", "", value)
        several = re.split(r",\s*|\r?\n", bare)
        if _SECRET_VARIABLE.search(name) and not re.fullmatch(r"<.*>|\[.*\]|\$\{.*\}", bare):
            found += [bare, *filter(secrets.is_random, several)]
        elif _DOUBTFUL_VARIABLE.search(name):
            found += filter(_is_token, several)
    return tuple(found)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _is_path(value: str) -> bool:
    """Say whether it is a path. A base64 key may start with a slash too, but has no words."""
    parts = re.split(r"[/\\]", value)
    return bool(_PATH.fullmatch(value)) and ("." in value or all(map(secrets.is_slug, parts[:3])))


def _is_token(value: str) -> bool:
    """Say whether a value looks generated, unlike a name that a person chose."""
    has_digit = len(value) >= 10 and bool(re.search(r"\d", value))
    plain = bool(re.fullmatch(r"[\w+/=:~-]+|[\w-]+(\.[\w-]{6,})+", value))
    return plain and (secrets.is_random(value) or (has_digit and not secrets.is_slug(value)))


def in_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """Yield the secrets in a command: `--api-key X`, `--token=X`, `NAME_KEY=X`, or in a URL.

    An argument may be a command itself, as after `sh -c`.
    """
    for before, argument in zip(["", *arguments], arguments, strict=False):
        yield from in_text(argument)
        if before.startswith("-") and "=" not in before and not argument.startswith("-"):
            yield from _in_option(before.lstrip("-"), argument)
        while assigned := _ASSIGNMENT.fullmatch(argument):  # again for `--env=API_KEY=X`
            if " " not in assigned[2] or ": " in argument[: assigned.start(2)]:
                yield from _in_option(assigned[1], assigned[2])
            argument = assigned[2]
            if len(argument) > 10_000:
                break
    for argument in arguments:
        if len(words := _words(argument)) > 1:
            yield from in_arguments(words)


def _in_option(name: str, value: str) -> Iterator[str]:
    yield from in_variable(name, value)
    if name in ("u", "user", "auth") and ":" in value:  # curl's form
        yield value.partition(":")[2]


def _words(argument: str) -> list[str]:
    try:
        return shlex.split(argument) if " " in argument and len(argument) < 10_000 else []
    except ValueError:
        return argument.split()


def in_body(value: Any, parent: str = "", depth: int = 0) -> Iterator[str]:
    """Yield the credentials among a request's settings, such as the token of an MCP server."""
    if depth > _DEEPEST:
        return
    if isinstance(value, list):
        for item in value:
            if isinstance(item, dict | list):
                yield from in_body(item, parent, depth + 1)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _NOT_SETTINGS:
                continue
            if isinstance(item, str):
                yield from _in_field(parent, key, item)
            elif isinstance(item, dict | list):
                yield from in_body(item, key, depth + 1)


def _in_field(parent: str, key: str, value: str) -> Sequence[str]:
    if key in ("type", "name", "role", "model", "description", "input", "instructions", "id"):
        return ()
    name, place = secrets.dashed(key), secrets.dashed(parent)
    if place.endswith(("headers", "env")):
        return in_variable(key, value)
    found = in_text(value) if len(value) < 2000 else []
    if _CERTAIN_NAME.search(name.removesuffix("-string")):
        return [*found, value.rpartition(" ")[2] if name == "authorization" else value]
    if _AUTHENTICATION.search(place) and name in ("key", "token", "value", "encoded-api-key"):
        return [*found, value]
    if name.endswith("url"):  # an MCP server often has its key in its path
        found += [part for part in value.split("/")[3:] if key == "server_url" and _is_token(part)]
    return found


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
            if secrets.is_random(url[1]) and _is_token(url[1]):
                yield url.span(1)
    if "=" in text or ":" in text:
        lowered = text.lower()
        if any(word in lowered for word in _LABEL_WORDS):
            for found in _LABELLED.finditer(text):
                value = found[2].rstrip(".")
                if _is_labelled_secret(text[max(0, found.start() - 40) : found.start(1)], value):
                    yield found.start(2), found.start(2) + len(value)
            for found in _QUOTED_PASSWORD.finditer(text):
                if _is_labelled_secret(text[max(0, found.start() - 40) : found.start(1)], found[3]):
                    yield found.span(3)


def _is_labelled_secret(before: str, value: str) -> bool:
    label = _NAME_BEFORE.search(before)
    assert label is not None
    name, in_query = secrets.dashed(label[2]), bool(label[1])
    if secrets.is_slug(value) or _CODE.fullmatch(value) or _is_path(value):
        return False
    if name.endswith(("password", "passwd", "-pwd")) or name == "pwd":
        return not secrets.is_placeholder(value) and not value.replace("_", "").isalpha()
    named = _CERTAIN_NAME.search(name) or (in_query and _QUERY_NAME.fullmatch(name))
    return bool(named) and secrets.is_random(value) and not value.replace("_", "").isalpha()
