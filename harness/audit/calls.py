"""Calls for an audit, made from the app's own schemas."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from tooldrill.harness.spy import lookup
from tooldrill.mockserver import dialects, scenario
from tooldrill.mockserver.conversations import heuristics
from tooldrill.mockserver.faults import CannotApply, strike
from tooldrill.mockserver.model import Reply, Request, Tool
from tooldrill.mockserver.scenario import CallSpec
from tooldrill.mockserver.schema import samples, validation
from tooldrill.mockserver.sources.script import replies
from tooldrill.mockserver.support.errors import nearest

_TRIES = 16  # tools tried for one fault


@dataclass(frozen=True, slots=True)
class Choice:
    """What the user lets the audit call."""

    tools: Collection[str] = ()
    all_tools: bool = False
    examples: Sequence[CallSpec] = ()

    def names(self, request: Request) -> list[str]:
        known_as = self._known_as(request.tools)
        wanted = [known_as.get(name, name) for name in self.tools] or {
            c.name for c in self.examples
        }
        final = heuristics.final_tool(request)
        offered = [name for name, tool in request.tools.items() if tool is not final]
        if not request.tools_known:
            offered += [name for name in wanted if name not in offered]
        return [name for name in offered if self.all_tools or name in wanted]

    def _known_as(self, offered: Collection[str]) -> dict[str, str]:
        """A framework may offer a chosen tool behind a prefix."""
        given = self.tools if isinstance(self.tools, Mapping) else {}
        functions = [name for name, tool in given.items() if not isinstance(tool, str)]
        return lookup.offered_names(self.tools, offered, functions=functions)

    def problem(self, offered: Collection[str], how: str) -> str | None:
        """What is wrong with the choice, now that the app's tools are known."""
        listing = "".join(f"\n  {name}" for name in offered)
        if not (self.tools or self.all_tools or self.examples):
            return f"the audit runs real tools, so choose them {how}. The app has:{listing}"
        known_as = self._known_as(offered)
        for name in self.tools:
            if name not in known_as:
                return f"the app offers no tool named {name!r}. {nearest(name, offered)}"
        if self.examples and not (self.tools or self.all_tools):
            if not any(call.name in offered for call in self.examples):
                return f"the app offers none of the tools that the file calls. It has:{listing}"
        return None


class CallMaker:
    """Each call that it makes has other arguments than the last, where the schema allows."""

    def __init__(self, request: Request, choice: Choice, cap: int | None = None) -> None:
        self.request, self.cap = request, cap
        self._examples = choice.examples
        self._numbers, self._turns = count(1), count()
        self.tools: list[Tool] = []
        self.unusable: dict[str, str] = {}
        for name in choice.names(request):
            tool = request.tools.get(name) or Tool(name)
            try:
                self._arguments(tool, 0)
                self.tools.append(tool)
            except samples.CannotSample as reason:
                self.unusable[name] = (
                    f"{name} cannot be called: {reason}. Give it a call with --from"
                )
        self._forced = [tool for tool in self.tools if tool.name == request.chosen]

    def _arguments(self, tool: Tool, n: int) -> Any:
        given = [call.args for call in self._examples if call.name == tool.name]
        example = given[n % len(given)] if given else None
        if tool.custom or self.request.form.in_text:
            return example or f"test td{n}x"
        schema = tool.parameters or {"type": "object"}
        if example is not None and not validation.problems(schema, example):
            return example
        made = samples.sample(schema, n)
        return {**made, **example} if isinstance(made, dict) and isinstance(example, dict) else made

    def call(self, tool: Tool | None = None) -> CallSpec:
        """A call to this tool, or to the next in turn."""
        if not self.tools:
            raise CannotApply("; ".join(self.unusable.values()) or "no chosen tool is offered")
        tool = tool or self.tools[next(self._turns) % len(self.tools)]
        try:
            arguments = self._arguments(tool, next(self._numbers))
        except samples.CannotSample:
            arguments = self._arguments(tool, 0)
        return CallSpec(tool.name, scenario.escape(arguments))

    def opening(self) -> list[CallSpec]:
        """The call that the first request forces, if it does."""
        if self.request.chosen and not self._forced and not heuristics.final_tool(self.request):
            raise CannotApply(
                f"the app forces a call to {self.request.chosen}, which was not chosen"
            )
        return [self.call(tool) for tool in self._forced]

    def first(self, make: Callable[[Tool], list[CallSpec]]) -> list[CallSpec]:
        """The calls for the first tool that `make` does not turn down."""
        reason = None
        for tool in sorted(self.tools, key=lambda tool: tool.strict)[:_TRIES]:
            try:
                return make(tool)
            except CannotApply as error:
                reason = reason or error
        self.call()  # says so if there is no tool at all
        assert reason is not None
        raise reason

    def struck(self, name: str) -> list[CallSpec]:
        """Calls on which a fault can strike."""
        fault = dialects.fault_for(self.request, name)

        def make(tool: Tool) -> list[CallSpec]:
            specs = [self.call(tool) for _ in range(max(1, fault.needs_calls))]
            sent = specs if self.request.parallel else specs[:1]
            calls = [replies.call_of(spec, "call", self.request, {}, alone=True) for spec in sent]
            strike(fault, self.request, Reply(calls=calls), 0)
            return specs

        return self.first(make)
