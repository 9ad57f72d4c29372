"""Checking plain data, and making a scenario of it."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any, NoReturn

from tooldrill.mockserver.dialects import FAULTS, RULES
from tooldrill.mockserver.support import limits, values
from tooldrill.mockserver.support.errors import FileError, nearest
from tooldrill.mockserver.support.yamlfile import Document, Where

from . import keys, references
from .script import UNSET, CallSpec, FaultSpec, Scenario, Step

# What people write for a key when they know the API, or another tool, better than this format.
_SYNONYMS = {
    "arguments": "args",
    "tool": "call",
    "function": "call",
    "tool_calls": "calls",
    "content": "say",
    "text": "say",
    "result": "returns",
}


def build(data: Any, name: str = "scenario", document: Document | None = None) -> Scenario:
    """Raises FileError with the place and the cause of the first mistake."""
    if document and document.doubt:
        raise document.doubt
    return _Builder(name, document).scenario(data)


class _Builder:
    def __init__(self, name: str, document: Document | None) -> None:
        self._name, self._document = name, document
        self._results: set[str] = set()  # what a reference may name so far

    def _line(self, where: Where) -> int | None:
        return self._document.line(where) if self._document else None

    def _fail(self, where: Where, cause: str) -> NoReturn:
        line = self._line(where)
        steps = [part for part in where if isinstance(part, int)]
        if steps and not line:
            cause = f"step {steps[0] + 1}: {cause}"
        raise FileError(self._name, cause, line)

    def _mapping(self, value: Any, where: Where, known: keys.Keys, what: str) -> dict[str, Any]:
        if not isinstance(value, dict) or not value:
            got = values.clip(repr(value), 60) if value else "nothing"
            advice = (
                " Follow a key with a plain colon and a space." if isinstance(value, str) else ""
            )
            self._fail(where, f"expected {what}, got {got}.{advice}")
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
            got = "nothing" if value is None else values.clip(repr(value), 60)
            self._fail([*where, key], f"`{key}` must be text, got {got}. Put it in quotes.")
        return (self._document and self._document.spelling([*where, key])) or str(value)

    def _names(self, top: dict[str, Any], key: str, known: Collection[str] = ()) -> tuple[str, ...]:
        given = top.get(key) or []
        names = [given] if isinstance(given, str) else given
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            self._fail([key], f"`{key}` must be a list of names")
        for name in names if known else ():
            if name not in known:
                self._fail([key], f"there is no rule {name!r}. {nearest(name, known)}")
        return tuple(names)

    def scenario(self, data: Any) -> Scenario:
        where: Where = () if isinstance(data, list) else ("steps",)
        top = {"steps": data} if isinstance(data, list) else data
        version = values.as_dict(top).get("version", keys.VERSION)
        if version not in (keys.VERSION, str(keys.VERSION)):
            cause = f"this release reads format version {keys.VERSION}, not {version!r}"
            self._fail(["version"], cause)
        top = self._mapping(top, (), keys.TOP, "a scenario, with `steps:` at the top")
        if not isinstance(top.get("steps"), list) or not top["steps"]:
            self._fail(where, "`steps` must be a list of steps, each starting with a dash")
        if top.get("dialect", "react") != "react":
            self._fail(["dialect"], "`dialect` can only be `react`: the others need no naming")
        limit = top.get("context_limit")
        if limit is not None and (type(limit) is not int or limit < 1):
            self._fail(["context_limit"], "`context_limit` must be a number of tokens, above 0")
        steps: list[Step] = []
        for index, raw in enumerate(top["steps"]):
            if steps and steps[-1].repeat is None:
                self._fail([*where, index], "this step comes after one that repeats forever")
            steps += self._steps(raw, [*where, index])
        if steps[-1].user is not None:
            self._fail([*where, len(top["steps"]) - 1], "a `user` turn needs an answer after it")
        return Scenario(
            tuple(steps),
            self._name,
            self._text(top, "prompt", ()),
            self._text(top, "stdin", ()),
            top.get("dialect"),
            self._names(top, "allow"),
            self._text(top, "otherwise", ()),
            limit,
            self._names(top, "rules_off", RULES),
        )

    def _steps(self, raw: Any, where: Where) -> list[Step]:
        """A step, or two where the user's turn and the model's are written together."""
        raw = self._mapping(raw, where, keys.STEP, "a step such as `say: …` or `call: …`")
        if "user" not in raw:
            return [self._step(raw, where)]
        line = self._line(where)
        text = self._referring(self._text(raw, "user", where), [*where, "user"])
        rest = {key: value for key, value in raw.items() if key != "user"}
        turns = [Step(user=text, line=line), *([self._step(rest, where)] if rest else [])]
        return turns if next(iter(raw)) == "user" else turns[::-1]

    def _step(self, raw: dict[str, Any], where: Where) -> Step:
        say = raw.get("say")
        say = say if isinstance(say, dict | list) else self._text(raw, "say", where)
        self._referring(say, [*where, "say"])
        calls = self._calls(raw, where)
        fault = self._fault(raw, where, len(calls))
        if say is None and not calls and fault is None:
            self._fail(where, "a step needs `say`, `call`, `calls`, `fault` or `user`")
        delay = raw.get("delay", 0)
        if type(delay) not in (int, float) or not 0 <= delay <= limits.DELAY_SECONDS:
            cause = f"`delay` must be a number of seconds, from 0 to {limits.DELAY_SECONDS}"
            self._fail([*where, "delay"], f"{cause}, got {delay!r}")
        self._results.update(name for c in calls for name in (c.name, c.label) if name)
        line = self._line(where)
        return Step(say, calls, fault, self._times(raw, "repeat", where), delay, line=line)

    def _calls(self, raw: dict[str, Any], where: Where) -> tuple[CallSpec, ...]:
        if "call" in raw:
            if "calls" in raw:
                self._fail([*where, "calls"], "a step has `call` or `calls`, not both")
            return (self._call(raw, where, None),)
        for key in keys.CALL.keys() - {"fault"}:
            if key in raw:
                self._fail(
                    [*where, key], f"`{key}` needs a `call` beside it: check the indentation"
                )
        if "calls" not in raw:
            return ()
        if not isinstance(raw["calls"], list) or not raw["calls"]:
            self._fail([*where, "calls"], "`calls` must be a list of calls, each with `call: NAME`")
        calls = []
        for index, item in enumerate(raw["calls"]):
            at = [*where, "calls", index]
            item = self._mapping(item, at, keys.CALL, "a call such as `call: NAME`")
            calls.append(self._call(item, at, self._fault(item, at, len(raw["calls"]))))
        return tuple(calls)

    def _call(self, raw: dict[str, Any], where: Where, fault: FaultSpec | None) -> CallSpec:
        name = raw.get("call")
        if not isinstance(name, str) or not name:
            self._fail([*where, "call"], "`call` must be a tool's name, with `args` beside it")
        if "args" in raw and "raw_args" in raw:
            self._fail([*where, "raw_args"], "a call has `args` or `raw_args`, not both")
        args = raw.get("args")
        if isinstance(args, str) and args.lstrip().startswith("{") and "${" not in args:
            args = values.as_dict(values.read(args)) or args  # pasted from a real reply
        runs = raw.get("runs")
        if "runs" in raw and (type(runs) is not int or runs < 0):
            got = values.clip(repr(runs), 60)
            self._fail([*where, "runs"], f"`runs` must be a whole number, 0 or more, got {got}")
        return CallSpec(
            name,
            self._referring({} if args is None else args, [*where, "args"]),
            self._text(raw, "raw_args", where),
            self._text(raw, "as", where),
            self._referring(raw["returns"], [*where, "returns"]) if "returns" in raw else UNSET,
            fault,
            runs,
        )

    def _referring(self, value: Any, where: Where) -> Any:
        try:
            json.dumps(value, allow_nan=False)
            names = references.names(value)
        except references.BadReference as error:
            self._fail(where, str(error))
        except (TypeError, ValueError, RecursionError) as error:
            self._fail(where, f"`{where[-1]}` must be JSON data: {error}")
        for name in names:
            if name not in self._results:
                advice = nearest(name, self._results, "Write $${ for a literal ${.")
                self._fail(where, f"no earlier step calls or labels {name!r}. {advice}")
        return value

    def _times(self, holder: dict[str, Any], key: str, where: Where) -> int | None:
        count = holder.get(key, 1)
        if count == "forever":
            return None
        if type(count) is not int or not 1 <= count <= limits.REPEAT:
            cause = f"`{key}` must be `forever`, or a whole number from 1 to {limits.REPEAT:,}"
            self._fail([*where, key], f"{cause}, got {values.clip(repr(count), 60)}")
        return count

    def _fault(self, holder: dict[str, Any], where: Where, calls: int) -> FaultSpec | None:
        if "fault" not in holder:
            return None
        where, given = [*where, "fault"], holder["fault"]
        given = {"name": given} if isinstance(given, str) else given
        name = str(self._mapping(given, where, keys.FAULT, "a fault's name").get("name"))
        if name not in FAULTS:
            advice = nearest(name, FAULTS, "`tooldrill faults` lists them.")
            self._fail(where, f"there is no fault {name!r}. {advice}")
        if calls < (needed := FAULTS[name].needs_calls):
            what = "a `call`" if needed == 1 else f"`calls` with at least {needed} calls"
            self._fail(where, f"the fault {name} needs {what} in its step")
        times = self._times(given, "times", where)
        if times not in (1, None) and FAULTS[name].effect not in ("failure", "no_answer"):
            self._fail(where, f"{name} is not retried, so use the step's `repeat`, not `times`")
        return FaultSpec(name, times)
