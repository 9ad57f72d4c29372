"""Calls for an audit, made from the app's own schemas."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from tooldrill.harness.judge.properties import bad_calls
from tooldrill.harness.mcp.own_server import OWN_TOOLS
from tooldrill.harness.spy import lookup
from tooldrill.harness.spy.stubbing import Stubbing
from tooldrill.mockserver import dialects, scenario
from tooldrill.mockserver.conversations import heuristics
from tooldrill.mockserver.faults import CannotApply, apply_fault
from tooldrill.mockserver.model import Reply, Request, Tool
from tooldrill.mockserver.scenario import CallSpec
from tooldrill.mockserver.schema import samples, strings, validation
from tooldrill.mockserver.sources.script import replies
from tooldrill.mockserver.support import values

_TRIES = 16  # tools tried for one fault


@dataclass(frozen=True, slots=True)
class Choice:
    """What the user lets the audit call."""

    tools: Collection[str] = ()
    all_tools: bool = False
    answer_tool: str | None = None
    examples: Sequence[CallSpec] = ()  # they supply arguments, and choose no tool
    answers: Sequence[str] = ()  # for routers and guardrails, from the same file as the examples
    how: str = ""  # the words for choosing tools, for a message
    stub_tools: bool = False  # every tool that can be stubbed is chosen
    stubbing: Stubbing = field(default_factory=Stubbing)

    @property
    def is_empty(self) -> bool:
        return not (self.tools or self.all_tools or self.stubbing)

    @property
    def functions(self) -> list[str]:
        """List the chosen tools whose functions the user passed."""
        given = self.tools if isinstance(self.tools, Mapping) else {}
        return [name for name, tool in given.items() if not isinstance(tool, str)]

    def names(self, request: Request) -> list[str]:
        """List the chosen tools of a request, except one that only carries the answer."""
        known_as = self._known_as(request.tools)
        wanted = [known_as.get(name, name) for name in self.tools]
        final = request.tools.get(self.answer_tool or "") or heuristics.final_tool(request)
        offered = [name for name, tool in request.tools.items() if tool is not final]
        if not request.tools_known:
            wanted += self.stubbing.named
            offered += [name for name in dict.fromkeys(wanted) if name not in offered]
            return [name for name in offered if self._has(name, wanted) or name in wanted]
        return [name for name in offered if self._has(name, wanted)]

    def _has(self, name: str, wanted: Collection[str]) -> bool:
        stubbing = self.stubbing
        if not stubbing.covers(name):
            return self.all_tools or name in wanted
        return name in stubbing.able and (self.stub_tools or stubbing.name_for(name) is not None)

    def missing_from(self, offered: Collection[str]) -> list[str]:
        missing = [name for name in self.tools if name not in self._known_as(offered)]
        return missing + [name for name in self.stubbing.unknown() if name not in offered]

    def _known_as(self, offered: Collection[str]) -> dict[str, str]:
        """Map the chosen names to the offered ones, which a framework may have prefixed."""
        return lookup.offered_names(self.tools, offered, functions={*self.functions, *OWN_TOOLS})


class CallMaker:
    """Makes calls to the chosen tools. Each has new arguments, where the schema allows."""

    def __init__(
        self,
        request: Request,
        choice: Choice,
        only: Sequence[str] | None = None,
        first_marker: int = 0,
    ) -> None:
        self.request, self._choice, self._examples = request, choice, choice.examples
        self._numbers, self._turns = count(first_marker + 1), count()
        self.tools: list[Tool] = []
        self.unusable: dict[str, str] = {}
        for name in choice.names(request) if only is None else only:
            tool = request.tools.get(name) or Tool(name)
            try:
                self._arguments(tool, 0)
                self.tools.append(tool)
            except samples.CannotSample as reason:
                self.unusable[name] = (
                    f"{name} cannot be called: {reason}. Give it a call with --from"
                )

    def tool(self, name: str) -> Tool:
        return self.request.tools.get(name) or Tool(name)

    def free_texts(self, tool: Tool) -> list[str]:
        """List the arguments that take any words. A command or a path must stay harmless."""
        made = self._arguments(tool, 0)
        return [key for key, value in values.as_dict(made).items() if strings.is_free_text(value)]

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
        """Make a call to this tool, or to the next in turn."""
        if not self.tools:
            raise CannotApply("; ".join(self.unusable.values()) or "no chosen tool is offered")
        tool = tool or self.tools[next(self._turns) % len(self.tools)]
        try:
            arguments = self._arguments(tool, next(self._numbers))
        except samples.CannotSample:
            arguments = self._arguments(tool, 0)
        return CallSpec(tool.name, scenario.escape(arguments))

    def opening(self) -> list[CallSpec]:
        """Make the call that the first request forces, if it forces one."""
        request = self.request
        if request.chosen in self._choice.names(request):
            return [self.call(self.tool(request.chosen))]
        if request.chosen not in ("", self._choice.answer_tool) and not heuristics.final_tool(
            request
        ):
            raise CannotApply(replies.not_chosen(request.chosen))
        return []

    def first(
        self, make: Callable[[Tool], list[CallSpec]], among: Sequence[Tool] = ()
    ) -> list[CallSpec]:
        """Return the calls for the first tool that `make` does not turn down."""
        reason = None
        for tool in sorted(among or self.tools, key=lambda tool: tool.strict)[:_TRIES]:
            try:
                return make(tool)
            except CannotApply as error:
                reason = reason or error
        self.call()  # says so if there is no tool at all
        assert reason is not None
        raise reason

    def repairs(self, spec: CallSpec, fault_name: str) -> list[CallSpec]:
        """Make well-formed calls with what an app may repair this call's faulty arguments to."""
        call = replies.call_of(spec, "call", self.request, {}, alone=True)
        fault = dialects.fault_for(self.request, fault_name)
        sent = apply_fault(fault, self.request, Reply(calls=[call]), 0).calls[0]
        made = bad_calls.repairs(sent.arguments, self.tool(spec.name))
        return [CallSpec(spec.name, scenario.escape(arguments)) for arguments in made]

    def for_fault_by_kind(self, name: str) -> list[list[CallSpec]]:
        """Make calls for a fault for each kind of tool, since a bug often shows on only one."""
        kinds: dict[tuple[bool, bool], list[Tool]] = {}
        for tool in self.tools:
            schema = tool.parameters or {}
            # First those that would run on no arguments at all, and so hide nothing.
            kind = not schema.get("properties"), bool(schema.get("required"))
            kinds.setdefault(kind, []).append(tool)
        found = []
        for kind in sorted(kinds):
            with suppress(CannotApply):
                found.append(self.for_fault(name, kinds[kind]))
        return found or [self.for_fault(name)]

    def for_fault(self, name: str, among: Sequence[Tool] = ()) -> list[CallSpec]:
        """Make calls that this fault can apply to."""
        fault = dialects.fault_for(self.request, name)

        def make(tool: Tool) -> list[CallSpec]:
            specs = [self.call(tool) for _ in range(max(1, fault.needs_calls))]
            sent = specs if self.request.parallel else specs[:1]
            calls = [replies.call_of(spec, "call", self.request, {}, alone=True) for spec in sent]
            apply_fault(fault, self.request, Reply(calls=calls), 0)
            return specs

        return self.first(make, among)
