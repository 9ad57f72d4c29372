"""Makes sure that a tool which is to be stubbed does not run.

A call to such a tool is sent only when its stub is in place. If the app then answers the call and
the stub has not run, we were wrong about the function, and nothing more is sent.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from tooldrill.harness.judge.evidence import Observation, Outcome, is_interrupt
from tooldrill.harness.judge.heuristics import sounds_like_failure
from tooldrill.harness.judge.tool_values import got_other_data, lines_sent, written
from tooldrill.harness.spy import made_up
from tooldrill.harness.spy.attaching import Attachment
from tooldrill.harness.spy.hooks import Stub, ToolRun
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import heuristics
from tooldrill.mockserver.model import Call, Incoming, Request, Tool
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.sources.base import Ask
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import UsageError, nearest
from tooldrill.mockserver.transcript import Exchange, Result

from . import missing_bodies
from .base import Launch
from .mcp_fault_gate import McpFaultGate

# Python's and pydantic's words for a call that never reached a function's body.
_NOT_REACHED = re.compile(
    r"\(\) (got an|got multiple|missing \d|takes \d)|argument after \*|coroutine|JSONDecodeError"
    r"|\d validation errors? for"
)
_AN_ERROR = re.compile(r"error|exception|traceback", re.IGNORECASE)


class StubGate:
    def __init__(self, launch: Launch) -> None:
        self._launch, self._stubbing, self._spy_view = launch, launch.stubbing, launch.spy_view
        self._words = launch.stubbing.wording
        self._answering: set[str] = set()  # tools that only carry the final answer
        self._processes: dict[int, int] = {}  # how many the app had started, at each request
        self._mcp_faults = McpFaultGate(launch)
        if self._stubbing.failure:
            raise UsageError(self._stubbing.failure)
        launch.session.on_offer = self._offer

    def finish(self, seen: Observation) -> None:
        """Count the runs. Raises UsageError if a stub was missing, unused or useless to the app."""
        stubbing = self._stubbing
        self._count(seen)
        if self._spy_view.tripped:
            return
        for_want_of_a_body = missing_bodies.problems(self._launch, seen.outcome, self._answering)
        problems = chain(self._bad_ends(seen.outcome), for_want_of_a_body)
        stubbing.failure = stubbing.failure or next(problems, "")
        if stubbing.failure:
            raise UsageError(self._launch.session.redactor.text(stubbing.failure))

    def why_skipped(self) -> str:
        """Say why we ended an audit's run early, if we did. For a scenario, raise UsageError."""
        if not (tool := self._spy_view.tripped):
            return ""
        reason = (
            f"the app runs a stored call to {tool} as it starts, before the stub is in place, so "
            "tooldrill ended it first"
        )
        if not self._launch.session.source.generated:
            advice = f"To let {tool} really run, give {self._words.real.format(tool)}"
            raise UsageError(f"the chat cannot be resumed: {reason}. {advice}.")
        return reason

    def _count(self, seen: Observation) -> None:
        counts = self._stubbing.counts
        counts += [("stubbed" if run.stubbed else "ran", run.tool) for run in seen.tool_runs]
        # A function that never ran may be the wrong one, and then shows nothing.
        doubted = {name for name, found in self._spy_view.found.items() if not found.certain}
        known = (seen.watched - doubted) | {run.tool for run in seen.tool_runs}
        # If the spy has looked and found no function for an answer tool, it is the framework's own.
        known |= self._answering & self._spy_view.found.keys()
        for exchange in self._launch.session.exchanges:
            offered = exchange.request.tools if exchange.request else {}
            names = (call.name for call in exchange.calls if call.name in offered or not call.flaw)
            counts += [("unwatched", name) for name in names if name not in known]

    def _covers(self, tool: str) -> bool:
        return self._stubbing.covers(tool) and tool not in self._answering

    def _offer(self, request: Request) -> None:
        final = heuristics.final_tool(request)
        self._answering.update(name for name, tool in request.tools.items() if tool is final)
        self._attach(request.tools)
        if self._stubbing or self._spy_view.by_test or self._mcp_faults.is_needed:
            self._launch.session.on_calls = self._check
        self._processes[self._launch.session.count] = self._spy_view.processes

    def _attach(self, tools: Mapping[str, Tool]) -> None:
        stubbing = self._stubbing
        stubbing.offer(tools)
        self._spy_view.answering = self._answering
        self._spy_view.attach(tools)
        if not (stubbing or self._spy_view.by_test):
            return
        self._spy_view.on_servers |= self._launch.mcp.stubbable(tools)
        for name in filter(self._covers, tools):
            if self._is_stubbed(name):
                stubbing.able.add(name)
            else:
                stubbing.unable[name] = self._why_not(name)

    def _is_stubbed(self, tool: str) -> bool:
        return (
            tool in self._spy_view.on_servers
            or self._spy_view.found.get(tool, Attachment()).stubbed
        )

    def _why_not(self, tool: str) -> str:
        found, words = self._spy_view.found.get(tool), self._words
        if found is None:  # the same text for all tools, so that a report can say it once
            advice = f"To let a tool really run, give {words.real.format('NAME')}"
            return f"{self._spy_view.why_no_spy}. {advice}."
        really = f"To let it really run, give {words.real.format(tool)}"
        if found.watched and not found.certain:
            settle = f"If the app runs that function for it, give {words.stub.format(tool)}"
            return f"{found.doubt}. {settle}. {really}."
        return f"{found.doubt}. {really}."

    def _check(self, ask: Ask, calls: Sequence[Call], is_fault: bool) -> facts.Fact | None:
        stubbing = self._stubbing
        if ask.request and not stubbing.failure:
            problems = (
                *(self._about_result(result, ask.link.follows) for result in ask.link.results),
                *(self._about_call(call, ask.request, ask.incoming, is_fault) for call in calls),
            )
            stubbing.failure = next(filter(None, problems), "")
        if not stubbing.failure:
            return None
        self._launch.session.stop.set()
        return facts.NotChosen(stubbing.failure)

    def _about_call(self, call: Call, request: Request, incoming: Incoming, is_fault: bool) -> str:
        name, stubbing = call.name, self._stubbing
        if objection := self._mcp_faults.objection_to(name, request):
            return objection
        if name in self._spy_view.by_test and name not in self._spy_view.on_servers:
            if self._spy_view.is_elsewhere(incoming):
                return (
                    f"{name} is stubbed in the test's process, but the app runs in another. The "
                    "call was not sent. Call the app in the test, or use `tooldrill run --stub`."
                )
        if not self._covers(name):
            unknown = stubbing.unknown() if request.tools_known else []
            if unknown and name not in stubbing.really_run() | self._answering:
                advice = nearest(unknown[0], sorted(stubbing.offered))
                return f"there is no tool {unknown[0]!r} to stub. {advice} No tool was called."
            return ""
        if name not in request.tools:
            is_invented = is_fault or self._launch.session.source.generated
            if is_invented and (request.tools_known or call.flaw):
                return ""
            self._attach({name: Tool(name)})  # the app may have it all the same
            found = self._spy_view.found.get(name)
            if request.tools_known and found and not found.watched:
                return ""
        if self._is_stubbed(name):
            return ""
        return f"{name} cannot be stubbed, so its call was not sent: {self._why_not(name)}"

    def _about_result(self, result: Result, asked: Exchange | None) -> str:
        name, text, stubbing = result.call.name, result.text, self._stubbing
        if asked is None or not self._must_fire(result.call, asked):
            return ""
        runs = self._stubbed_runs(asked)
        if own := [run for run in runs if run.tool == name]:
            stubbing.fired.add(name)
            if own[-1].error and _is_a_success(text, own[-1]) and self._covers(name):
                stubbing.counts.append(("may_have_run", f"a fall-back for {name}"))
            is_lost = self._is_lost(own[-1], text)
            if is_lost and _AN_ERROR.search(text) and self._is_first_value(own[-1], asked):
                return self._not_taken(own[-1], f"answered {values.clip(text, 300)}")
            if self._got_other_data(own, result.call, asked):
                return self._called_otherwise(own[-1])
            if self._may_be_another_function(own[-1], text):
                return self._answered_otherwise(name, text)
            stubbing.taken.add(name)
            return ""
        # Another tool's stub, or one in a fork, has answered.
        if len(runs) >= len(asked.calls) or made_up.MARKER.search(text):
            return ""
        if name in self._spy_view.by_test:
            may_have_run = self._spy_view.ran_elsewhere(name, text)
        else:
            is_doubted = name not in stubbing.fired and not _NOT_REACHED.search(text)
            may_have_run = is_doubted or self._spy_view.processes > self._processes[asked.number]
        return self._not_fired(name, f"answered {values.clip(text, 300)}") if may_have_run else ""

    def _is_lost(self, run: ToolRun, text: str) -> bool:
        """Say whether a result has nothing of the stub's value."""
        if (stub := self._stub_of(run)) and stub.recorded:  # such a value has no marker
            return not any(lines_sent(run.result, text) or [True])
        return bool(made_up.MARKER.search(str(run.result))) and not made_up.MARKER.search(text)

    def _got_other_data(self, runs: Sequence[ToolRun], call: Call, asked: Exchange) -> bool:
        """Say whether a function that we know only from a dict did not get the call's arguments.

        The dict may hold formatters, which get the result of the real tool.
        """
        found, stubbing = self._spy_view.found.get(call.name), self._stubbing
        if not (found and found.only_by_key and asked.request) or call.name in stubbing.taken:
            return False
        tool = asked.request.tools.get(call.name, Tool(call.name))
        parameters = values.as_dict((tool.parameters or {}).get("properties"))
        sent, is_named = values.read(call.arguments), stubbing.name_for(call.name) is not None
        return not is_named and all(got_other_data(run, sent, parameters) for run in runs)

    def _called_otherwise(self, run: ToolRun) -> str:
        self._stubbing.counts.append(("may_have_run", run.tool))
        return (
            f"the stub of {run.tool} did not get the call's arguments, so the real tool may have "
            "run before it. tooldrill stopped at once. It had stubbed "
            f"{self._spy_view.found[run.tool].only_by_key}, which a dict holds under that name. "
            f"If that is the tool, give {self._words.stub.format(run.tool)}. "
            f"It got {values.clip(written(run.arguments), 300)}"
        )

    def _may_be_another_function(self, run: ToolRun, text: str) -> bool:
        """Say whether the first result of a tool that we know only from a dict is not its stub's.

        The dict may hold previews or policies, and the app may have gone on to the real tool.
        """
        found = self._spy_view.found.get(run.tool)
        if not (found and found.only_by_key) or run.error or run.tool in self._stubbing.taken:
            return False
        if not ((stub := self._stub_of(run)) and stub.made_up):
            return False
        if run.result is None or isinstance(run.result, int | float):  # which has no marker
            return bool(samples.markers(text))
        given = samples.markers(written(run.result))
        return bool(given) and not given & samples.markers(text)

    def _answered_otherwise(self, tool: str, text: str) -> str:
        self._stubbing.counts.append(("may_have_run", tool))
        return (
            f"the stub of {tool} ran, but the app's result was not the stub's value, so the real "
            "tool may have run. tooldrill stopped at once. It had stubbed "
            f"{self._spy_view.found[tool].only_by_key}, which a dict holds under that name. If "
            f"that is the tool, give it a value with {self._words.value.format(tool)}. The app "
            f"answered {values.clip(text, 300)}"
        )

    def _bad_ends(self, outcome: Outcome) -> Iterator[str]:
        """Yield the problems with stubbed calls that the app never answered."""
        session = self._launch.session
        calling = [exchange for exchange in session.exchanges if exchange.calls]
        for asked in calling:
            if any(later.link.follows is asked for later in session.exchanges):
                continue
            call, runs = asked.calls[0], self._stubbed_runs(asked)
            if not (self._covers(call.name) and self._must_fire(call, asked) and asked.delivered):
                continue
            if runs:
                self._stubbing.fired.update(run.tool for run in runs)
                if outcome.kind in ("crashed", "gave_up") and self._is_first_value(runs[-1], asked):
                    ending = f"ended with {outcome.summary}\n{outcome.trace}".strip()
                    yield self._not_taken(runs[-1], ending)
            elif outcome.kind == "returned" and session.source.generated and asked is calling[0]:
                if call.name not in self._stubbing.fired and not asked.fault:
                    yield self._not_fired(call.name, "ended")

    def _must_fire(self, call: Call, asked: Exchange) -> bool:
        specs = asked.place.sent if asked.place else ()
        is_declined = any(spec.name == call.name and spec.runs == 0 for spec in specs)
        has_stub = self._covers(call.name) and self._is_stubbed(call.name)
        return (has_stub or call.name in self._spy_view.by_test) and not (call.flaw or is_declined)

    def _stubbed_runs(self, asked: Exchange) -> list[ToolRun]:
        runs = [*self._spy_view.runs(), *self._launch.mcp.runs]
        return [run for run in runs if run.stubbed and run.after >= asked.number]

    def _stub_of(self, run: ToolRun) -> Stub | None:
        return self._stubbing.stub_for(run.tool, self._launch.stubs.get(run.tool))

    def _is_first_value(self, run: ToolRun, asked: Exchange) -> bool:
        """Say whether we made up this run's value, and nothing else can have upset the app."""
        stub = self._stub_of(run)
        if stub is None or (stub.recorded and self._launch.session.source.kind != "script"):
            return False
        is_ours = stub.made_up and not stub.interrupts
        is_plain = len(asked.calls) == 1 and not asked.fault and run not in self._launch.mcp.runs
        return is_ours and is_plain and run.tool not in self._stubbing.taken

    def _not_taken(self, run: ToolRun, did: str) -> str:
        return (
            f"the app could not use the value that was made up for {run.tool}, "
            f"{values.clip(repr(run.result), 200)}. That is not the app's fault. Give a value "
            f"like the tool's own, with {self._words.value.format(run.tool)}. If the app needs "
            f"what the tool does, give {self._words.real.format(run.tool)}. The app {did}"
        )

    def _not_fired(self, tool: str, did: str) -> str:
        self._stubbing.counts.append(("may_have_run", tool))
        advice = "In a scenario, say so with `runs: 0`"
        if self._launch.session.source.generated:
            advice = f"If it needs another tool to really run first, give {self._words.real}"
        return (
            f"the stub of {tool} did not run, so the real tool may have run. tooldrill stopped at "
            "once. Either the app runs the tool by another function or in another process, or it "
            f"turned the call down. {advice.format('NAME')}. The app {did}"
        )


def _is_a_success(result: str, run: ToolRun) -> bool:
    """Say whether the app has a good result, though the tool's stub raised in this run."""
    return not (is_interrupt(run) or str(run.error) in result or sounds_like_failure(result))
