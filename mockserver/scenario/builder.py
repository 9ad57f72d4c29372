"""Checking plain data, and making a scenario of it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from itertools import takewhile
from typing import Any

from tooldrill.mockserver.dialects import RULES
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import nearest
from tooldrill.mockserver.support.yamlfile import Document, Where

from . import keys, references
from .fields import Fields
from .script import KILL_POINTS, KILL_SIGNALS, UNSET, CallSpec, FaultSpec, Kill, Scenario, Step


def build(
    data: Any,
    name: str = "scenario",
    document: Document | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Scenario:
    """Make a scenario of plain data. Raise FileError at the first mistake.

    `overrides` take the place of the keys at the top, and add to `vars`.
    """
    if document and document.doubt:
        raise document.doubt
    return _Builder(name, document).scenario(data, overrides or {})


class _Builder(Fields):
    def __init__(self, name: str, document: Document | None) -> None:
        super().__init__(name, document)
        self._results: set[str] = set()  # what a reference may name so far
        self._any_result = False  # a function comes before, and may call anything

    def scenario(self, data: Any, overrides: Mapping[str, Any]) -> Scenario:
        where: Where = () if isinstance(data, list) else ("steps",)
        top = {"steps": data} if isinstance(data, list) else data
        own_vars = values.as_dict(top).get("vars", {})
        top = {**top, **overrides} if isinstance(top, dict) else top
        version = values.as_dict(top).get("version", keys.VERSION)
        if version not in (keys.VERSION, str(keys.VERSION)):
            cause = f"this release reads format version {keys.VERSION}, not {version!r}"
            self._fail(["version"], cause)
        top = self._mapping(top, (), keys.TOP, "a scenario, with `steps:` at the top")
        for given in (own_vars, top.get("vars", {})):
            if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
                self._fail(["vars"], "`vars` must be a mapping from names to values")
            self._vars |= {k: self._bound(v, ["vars", k], escaped=False) for k, v in given.items()}
        if top.get("dialect", "react") != "react":
            self._fail(["dialect"], "`dialect` can only be `react`: the others need no naming")
        limit = top.get("context_limit")
        if limit is not None and (type(limit) is not int or limit < 1):
            self._fail(["context_limit"], "`context_limit` must be a number of tokens, above 0")
        return replace(
            self._script(top, (), where),
            prompt=self._plain_text(top, "prompt", ()),
            stdin=self._plain_text(top, "stdin", ()),
            dialect=top.get("dialect"),
            allow=self._names(top, "allow"),
            otherwise=self._plain_text(top, "otherwise", ()),
            answer_tool=self._plain_text(top, "answer_tool", ()),
            context_limit=limit,
            rules_off=self._names(top, "rules_off", RULES),
            routes=self._routes(top),
            others=self._others(top.get("others", [])),
        )

    def _others(self, given: Any) -> tuple[Scenario, ...]:
        if not isinstance(given, list | tuple):
            self._fail(["others"], "`others` must be a list of scripts, each starting with a dash")
        others = []
        for index, raw in enumerate(given):
            where: Where = ["others", index]
            raw = self._mapping(raw, where, keys.SCRIPT, "a script with `when` and `steps`")
            if "when" not in raw:
                self._fail(
                    where, "a script in `others` needs `when`, to say which requests it takes"
                )
            script = self._script(raw, where, [*where, "steps"])
            others.append(replace(script, line=self._line(where)))
        return tuple(others)

    def _script(self, raw: dict[str, Any], where: Where, at: Where) -> Scenario:
        """Build one script. `at` is the place of its steps in the file."""
        if not isinstance(raw.get("steps"), list) or not raw["steps"]:
            self._fail(at, "`steps` must be a list of steps, each starting with a dash")
        steps: list[Step] = []
        for index, step in enumerate(raw["steps"]):
            if steps and steps[-1].repeat is None:
                self._fail([*at, index], "this step comes after one that repeats forever")
            make = self._function if callable(step) else self._steps
            steps += make(step, [*at, index])
        last_turn = takewhile(lambda step: step.user is None, reversed(steps))
        if any(step.kill for step in last_turn):
            self._fail(at, "a step that ends the app needs a `user` turn after it, to go on with")
        if steps[-1].user is not None:
            self._fail([*at, len(raw["steps"]) - 1], "a `user` turn needs an answer after it")
        return Scenario(
            tuple(steps),
            self._name,
            when=self._matcher(raw, "when", where),
            sequence=self._flag(raw, "sequence", where),
            optional=self._flag(raw, "optional", where),
        )

    def _function(self, raw: Callable[[dict[str, Any]], Any], where: Where) -> list[Step]:
        if inspect.iscoroutinefunction(raw):
            self._fail(where, "a step that is a function cannot be async")
        self._any_result = True

        @wraps(raw)
        def make(body: dict[str, Any]) -> Step:
            step, *more = self._steps(raw(body), where)
            if more or step.user is not None:
                self._fail(where, "a function gives the model's turn, so it cannot give `user`")
            if step.kill:
                self._fail(where, "a function cannot end the app: write that step out")
            return step

        return [Step(function=make)]

    def _steps(self, raw: Any, where: Where) -> list[Step]:
        """Build a step, or two if the user's turn and the model's are written together."""
        raw = self._mapping(raw, where, keys.STEP, "a step such as `say: …` or `call: …`")
        if "user" not in raw:
            return [self._step(raw, where)]
        line = self._line(where)
        text = values.text_or_json(
            self._referring(self._text(raw, "user", where), [*where, "user"])
        )
        rest = {key: value for key, value in raw.items() if key != "user"}
        turns = [Step(user=text, line=line), *([self._step(rest, where)] if rest else [])]
        return turns if next(iter(raw)) == "user" else turns[::-1]

    def _step(self, raw: dict[str, Any], where: Where) -> Step:
        say = raw.get("say")
        say = say if isinstance(say, dict | list) else self._text(raw, "say", where)
        if say is not None:
            say = self._referring(say, [*where, "say"])
            say = say if isinstance(say, dict | list) else values.text_or_json(say)
        calls = self._calls(raw, where)
        fault = self._fault(raw, where, len(calls))
        if say is None and not calls and fault is None:
            self._fail(where, "a step needs `say`, `call`, `calls`, `fault` or `user`")
        if "finish" in raw and raw["finish"] not in keys.FINISHES:
            self._fail([*where, "finish"], "`finish` must be `length` or `content_filter`")
        for name in (name for call in calls for name in (call.name, call.label) if name):
            if name in self._vars:
                self._fail(
                    where, f"{name!r} is in `vars`, and is also a tool or a label. Rename one."
                )
            self._results.add(name)
        return Step(
            say,
            calls,
            fault,
            self._times(raw, "repeat", where),
            self._seconds(raw, "delay", where),
            line=self._line(where),
            expect=self._matcher(raw, "expect", where),
            usage=self._usage(raw, where),
            finish=raw.get("finish"),
            pace=self._seconds(raw, "pace", where),
            kill=self._kill(raw, where, has_calls=bool(calls)),
        )

    def _kill(self, raw: dict[str, Any], where: Where, *, has_calls: bool) -> Kill | None:
        given = [key for key in KILL_SIGNALS if key in raw]
        if not given:
            return None
        key, point = given[-1], str(raw[given[-1]])
        if len(given) > 1:
            self._fail([*where, key], "a step has `kill` or `interrupt`, not both")
        if point not in KILL_POINTS:
            advice = nearest(point, KILL_POINTS, f"Use {', '.join(KILL_POINTS)}.")
            self._fail([*where, key], f"`{key}` cannot be {values.clip(point, 60)!r}. {advice}")
        if "fault" in raw or raw.get("repeat") == "forever":
            self._fail([*where, key], f"a step with `{key}` has no `fault`, and must end")
        if point != "mid_stream" and not has_calls:
            self._fail([*where, key], f"`{key}: {point}` needs a `call` in the same step")
        return Kill(point, KILL_SIGNALS[key])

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
        name = self._bound(raw.get("call"), [*where, "call"], escaped=False)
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
        mcp = self._text(raw, "mcp", where)
        if "mcp" in raw and mcp not in keys.MCP_FAULTS:
            advice = nearest(str(mcp), keys.MCP_FAULTS, f"Use {', '.join(keys.MCP_FAULTS)}.")
            self._fail([*where, "mcp"], f"`mcp` cannot be {mcp!r}. {advice}")
        return CallSpec(
            name,
            self._referring({} if args is None else args, [*where, "args"]),
            self._text(raw, "raw_args", where),
            self._text(raw, "as", where),
            self._referring(raw["returns"], [*where, "returns"]) if "returns" in raw else UNSET,
            fault,
            runs,
            mcp,
        )

    def _referring(self, value: Any, where: Where) -> Any:
        value = self._bound(value, where, escaped=True)
        try:
            names = references.names(value)
        except references.BadReference as error:
            self._fail(where, str(error))
        for name in () if self._any_result else names:
            if name not in self._results:
                literal = "Give it in `vars`, or write $${ for a literal ${."
                advice = nearest(name, [*self._results, *self._vars], literal)
                self._fail(where, f"no earlier step calls or labels {name!r}. {advice}")
        return value
