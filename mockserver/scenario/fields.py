"""Checking the single values of a scenario. Each mistake is raised with its place and cause."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any, NoReturn

from tooldrill.mockserver import dialects
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.support import limits, values
from tooldrill.mockserver.support.errors import FileError, nearest
from tooldrill.mockserver.support.yamlfile import Document, Where

from . import keys, references
from .matcher import Matcher
from .script import FaultSpec

# What people write for a key when they know the API, or another tool, better than this format.
_SYNONYMS = {
    "arguments": "args",
    "tool": "call",
    "function": "call",
    "tool_calls": "calls",
    "content": "say",
    "text": "say",
    "result": "returns",
    "prompt_tokens": "input",
    "completion_tokens": "output",
    "finish_reason": "finish",
}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
_FRAMING = ("content-length", "transfer-encoding")


class Fields:
    def __init__(self, name: str, document: Document | None) -> None:
        self._name, self._document = name, document
        self._vars: dict[str, Any] = {}

    def _line(self, where: Where) -> int | None:
        return self._document.line(where) if self._document else None

    def _fail(self, where: Where, cause: str) -> NoReturn:
        line = self._line(where)
        numbers = [part + 1 for part in where if isinstance(part, int)]
        nouns = ["`others` entry", "step"] if "others" in where[:1] else ["step"]
        if numbers and not line:
            place = ", ".join(f"{noun} {n}" for noun, n in zip(nouns, numbers, strict=False))
            cause = f"{place}: {cause}"
        raise FileError(self._name, cause, line)

    def _mapping(self, value: Any, where: Where, known: keys.Keys, what: str) -> dict[str, Any]:
        if not isinstance(value, dict) or not value:
            advice = (
                " Follow a key with a plain colon and a space." if isinstance(value, str) else ""
            )
            self._fail(where, f"expected {what}, got {_shown(value or None)}.{advice}")
        for key in value:
            if key not in known:
                advice = nearest(_SYNONYMS.get(key, str(key)), known)
                if key in keys.STEP or key in keys.TOP:
                    advice = "It belongs on another level: check the indentation."
                self._fail([*where, key], f"unknown key {key!r}. {advice}")
        return value

    def _text(self, holder: dict[str, Any], key: str, where: Where) -> str | None:
        if key not in holder or isinstance(value := holder[key], str):
            return holder.get(key)
        if not isinstance(value, int | float):
            cause = f"`{key}` must be text, got {_shown(value)}. Put it in quotes."
            self._fail([*where, key], cause)
        return (self._document and self._document.spelling([*where, key])) or str(value)

    def _plain_text(self, holder: dict[str, Any], key: str, where: Where) -> str | None:
        """Read a text that may refer to `vars`, but not to a result."""
        text = self._text(holder, key, where)
        return text and values.text_or_json(self._bound(text, [*where, key], escaped=False))

    def _bound(self, value: Any, where: Where, *, escaped: bool) -> Any:
        """Check that a value is JSON data, and fill in its references to `vars`."""
        try:
            json.dumps(value, allow_nan=False)
            return references.bind(value, self._vars, escaped=escaped) if self._vars else value
        except references.BadReference as error:
            self._fail(where, str(error))
        except (TypeError, ValueError, RecursionError) as error:
            self._fail(where, f"`{where[-1]}` must be JSON data: {error}")

    def _names(
        self, holder: dict[str, Any], key: str, known: Collection[str] = (), where: Where = ()
    ) -> tuple[str, ...]:
        given = holder.get(key) or []
        names = [given] if isinstance(given, str) else given
        if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
            self._fail([*where, key], f"`{key}` must be a list of names")
        for name in names if known else ():
            if name not in known:
                self._fail([*where, key], f"there is no rule {name!r}. {nearest(name, known)}")
        return tuple(names)

    def _flag(self, holder: dict[str, Any], key: str, where: Where) -> bool:
        if not isinstance(flag := holder.get(key, False), bool):
            self._fail([*where, key], f"`{key}` must be true or false, got {_shown(flag)}")
        return flag

    def _seconds(self, holder: dict[str, Any], key: str, where: Where) -> float:
        seconds: float = holder.get(key, 0)
        if type(seconds) not in (int, float) or not 0 <= seconds <= limits.DELAY_SECONDS:
            cause = f"`{key}` must be a number of seconds, from 0 to {limits.DELAY_SECONDS}"
            self._fail([*where, key], f"{cause}, got {seconds!r}")
        return seconds

    def _times(self, holder: dict[str, Any], key: str, where: Where) -> int | None:
        count = holder.get(key, 1)
        if count == "forever":
            return None
        if type(count) is not int or not 1 <= count <= limits.REPEAT:
            cause = f"`{key}` must be `forever`, or a whole number from 1 to {limits.REPEAT:,}"
            self._fail([*where, key], f"{cause}, got {values.clip(repr(count), 60)}")
        return count

    def _matcher(self, holder: dict[str, Any], key: str, where: Where) -> Matcher | None:
        if key not in holder:
            return None
        where = [*where, key]
        given = self._mapping(holder[key], where, keys.MATCHER, "a matcher such as {system: TEXT}")
        if given.get("tools", []) is None:
            self._fail([*where, "tools"], "`tools` must be a list of names, or [] for no tools")
        texts = {name: self._plain_text(given, name, where) for name in given if name != "tools"}
        tools = self._names(given, "tools", where=where) if "tools" in given else None
        return Matcher(tools=tools, **texts)

    def _usage(self, step: dict[str, Any], where: Where) -> dict[str, int] | None:
        if "usage" not in step:
            return None
        where = [*where, "usage"]
        usage = self._mapping(step["usage"], where, keys.USAGE, "counts such as {input: 1000}")
        for key, count in usage.items():
            if type(count) is not int or not 0 <= count <= limits.TOKENS:
                cause = f"`{key}` must be a whole number of tokens, got {_shown(count)}"
                self._fail([*where, key], cause)
        for part, whole in (("cached", "input"), ("reasoning", "output")):
            if whole in usage and usage.get(part, 0) > usage[whole]:
                self._fail([*where, part], f"`{part}` is a part of `{whole}`, so it cannot be more")
        return dict(usage)

    def _routes(self, top: dict[str, Any]) -> dict[str, Any]:
        given = top.get("routes", {})
        if not isinstance(given, dict):
            self._fail(["routes"], '`routes` must be a mapping, as in "POST /v1/moderations": {…}')
        for route in given:
            if not isinstance(route, str) or not re.fullmatch(keys.ROUTE, route):
                cause = f"{route!r} is not a route. Write a method in capitals, a space and a path"
                self._fail(["routes", route], f'{cause} with no query: "POST /v1/moderations".')
            method, path = route.split(" ")
            if dialects.claiming(Incoming(method, path)):
                self._fail(["routes", route], f"{route} is the model's, so `steps` answer it")
        return {k: self._bound(v, ["routes", k], escaped=False) for k, v in given.items()}

    def _fault(self, holder: dict[str, Any], where: Where, calls: int) -> FaultSpec | None:
        if "fault" not in holder:
            return None
        where, given = [*where, "fault"], holder["fault"]
        given = {"name": given} if isinstance(given, str) else given
        name = str(self._mapping(given, where, keys.FAULT, "a fault's name").get("name"))
        if (fault := dialects.FAULTS.get(name)) is None:
            advice = nearest(name, dialects.FAULTS, "`tooldrill faults` lists them.")
            self._fail(where, f"there is no fault {name!r}. {advice}")
        if calls < (needed := fault.needs_calls) and not (fault.on_text and "say" in holder):
            what = "a `call`" if needed == 1 else f"`calls` with at least {needed} calls"
            self._fail(where, f"the fault {name} needs {what} in its step")
        times = self._times(given, "times", where)
        if times not in (1, None) and not fault.counts_attempts:
            self._fail(where, f"{name} is not retried, so use the step's `repeat`, not `times`")
        return FaultSpec(name, times, self._fault_options(name, given, where))

    def _fault_options(self, name: str, given: dict[str, Any], where: Where) -> dict[str, Any]:
        for key, owner in keys.FAULT_OF_OPTION.items():
            if key in given and name != owner:
                self._fail([*where, key], f"`{key}` is only for the fault {owner}")
        options: dict[str, Any] = {}
        if "status" in given:
            options["status"] = status = given["status"]
            if type(status) is not int or not 400 <= status <= 599:
                cause = f"`status` must be a number from 400 to 599, got {_shown(status)}"
                self._fail([*where, "status"], cause)
        if "message" in given:
            options["message"] = self._plain_text(given, "message", where)
        if "headers" in given:
            options["headers"] = self._headers(given["headers"], [*where, "headers"])
        if "seconds" in given:
            options["seconds"] = self._seconds(given, "seconds", where)
        return options

    def _headers(self, given: Any, where: Where) -> dict[str, str]:
        if not isinstance(given, dict):
            self._fail(where, "`headers` must be a mapping, as in {retry-after: 2}")
        headers = {}
        for name in given:
            if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
                self._fail([*where, name], f"{name!r} cannot be the name of a header")
            if name.lower() in _FRAMING:
                self._fail([*where, name], f"the server sets {name} itself")
            text = self._plain_text(given, name, where) or ""
            if not _HEADER_VALUE.fullmatch(text):
                self._fail([*where, name], f"the header {name} must be one line of ASCII")
            headers[name] = text.lower() if isinstance(given[name], bool) else text.strip()
        return headers


def _shown(value: Any) -> str:
    return "nothing" if value is None else values.clip(repr(value), 60)
