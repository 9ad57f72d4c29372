"""Where an app keeps its secrets: variables, arguments and a request's body."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from . import secrets
from .secret_labels import in_text

# These match a name after `secrets.dashed`.
_SECRET_VARIABLE = re.compile(rf"({secrets.CERTAIN})s?(-|$)|(^|-)(token|pass|pw|(?<=-)pwd)(-\d+)?$")
_PASSWORD_VARIABLE = re.compile(r"(password|passwd|passphrase|secret|-pass|-pw|-pwd)(-\d+)?$")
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


def in_variable(name: str, value: str) -> tuple[str, ...]:
    """Return the secrets in a variable, an option or a header."""
    return _in_variable(name, value.strip()) if value else ()


@lru_cache(maxsize=1024)  # every run reads the whole environment
def _in_variable(name: str, value: str) -> tuple[str, ...]:
    name, found = secrets.dashed(name), in_text(value)
    if re.match(r"\w[\w+]*://", value):
        if _SECRET_URL_VARIABLE.search(name):  # whoever knows such a URL can use it
            found += [part for part in re.split(r"[/?&=@]", value) if secrets.is_token(part)]
    elif value.startswith("{"):  # such as a cloud's service account
        found += in_body(_json(value))
    elif not _ABOUT_A_SECRET.search(name) and not secrets.is_path(value):
        bare = re.sub(r"(?i)^(bearer|basic|token) ", "", value)
        several = re.split(r",\s*|\r?\n", bare)
        if _SECRET_VARIABLE.search(name) and not re.fullmatch(r"<.*>|\[.*\]|\$\{.*\}", bare):
            whole = secrets.Password(bare) if _PASSWORD_VARIABLE.search(name) else bare
            found += [whole, *filter(secrets.is_random, several)]
        elif _DOUBTFUL_VARIABLE.search(name):
            found += filter(secrets.is_token, several)
    return tuple(found)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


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
    if secrets.CERTAIN_NAME.search(name.removesuffix("-string")):
        return [*found, value.rpartition(" ")[2] if name == "authorization" else value]
    if _AUTHENTICATION.search(place) and name in ("key", "token", "value", "encoded-api-key"):
        return [*found, value]
    if name.endswith("url"):  # an MCP server often has its key in its path
        found += [
            part for part in value.split("/")[3:] if key == "server_url" and secrets.is_token(part)
        ]
    return found
