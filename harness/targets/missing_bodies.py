"""Notices when an app fails for want of what a stubbed tool's body would have done.

A tool may set a flag that ends the loop, or store something that a later step reads. Such a failure
comes of our stub, so it stops the audit and is never reported as the app's error.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from tooldrill.harness.judge.evidence import Outcome
from tooldrill.mockserver.sources.script import replies
from tooldrill.mockserver.transcript import Exchange

from .base import Launch


def problems(launch: Launch, outcome: Outcome, answering: Collection[str]) -> Iterator[str]:
    """Yield a message for each such failure. `answering` are the tools that carry the answer."""
    if not launch.stubbing:
        return
    if not (exchanges := launch.session.exchanges):
        yield from _app_does_not_start(launch, outcome)
        return
    went_wrong = any(each.fault for each in exchanges) or any(each.error for each in exchanges[:-1])
    if went_wrong or launch.stubs:
        return
    covers = launch.stubbing.covers
    stubbed = {run.tool for run in launch.spy_view.runs() if run.stubbed and covers(run.tool)}
    yield from _loop_does_not_end(launch, outcome, stubbed.intersection(answering))
    yield from _app_breaks_down(launch, outcome, stubbed)


def _app_does_not_start(launch: Launch, outcome: Outcome) -> Iterator[str]:
    """Yield a problem if the app failed after an MCP call of its own, before it asked the model."""
    tools, words = [run.tool for run in launch.mcp.runs if run.stubbed], launch.stubbing.wording
    if tools and outcome.kind in ("crashed", "gave_up", "hung"):
        yield (
            f"the app called {tools[-1]} as it started, got a stub's value, and failed. Give a "
            f"value like the tool's own with {words.value.format(tools[-1])}, or let it really run "
            f"with {words.real.format(tools[-1])}. The app ended with {outcome.summary}"
        )


def _loop_does_not_end(launch: Launch, outcome: Outcome, tools: set[str]) -> Iterator[str]:
    session, stubbing = launch.session, launch.stubbing
    # An audit's model answers again, so an app that wants its answer twice can end well.
    ended_well = session.source.generated and outcome.kind == "returned"
    for tool in tools - stubbing.ended_a_run:
        if ended_well or not any(_asks_on_after(tool, each) for each in session.exchanges):
            stubbing.ended_a_run.add(tool)
        else:
            yield (
                f"the app kept asking after the stub of {tool} had taken the final answer. If "
                "that tool's own code ends the loop, it must really run. To let it, give "
                f"{stubbing.wording.real.format(tool)}."
            )


def _asks_on_after(tool: str, exchange: Exchange) -> bool:
    """Say whether the request has this tool's result, and demands yet another call."""
    has_result = any(result.call.name == tool for result in exchange.link.results)
    return has_result and exchange.request is not None and replies.forces_call(exchange.request)


def _app_breaks_down(launch: Launch, outcome: Outcome, tools: set[str]) -> Iterator[str]:
    """Yield a problem if the app crashed or hung, and has never got by with these stubs."""
    stubbing, last = launch.stubbing, launch.session.exchanges[-1]
    if outcome.kind not in ("crashed", "hung") or last.error:
        stubbing.got_by_with.update(tools)
        return
    if not tools:
        stubbing.endings_without_stubs.add(outcome.summary)
    suspects = tools - stubbing.got_by_with
    if last.calls:  # in mid-loop, only a tool's first run casts doubt on its stub
        is_plain = len(last.calls) == 1 and launch.session.source.generated
        suspects &= {last.calls[0].name} - stubbing.taken if is_plain else set()
    if suspects and outcome.summary not in stubbing.endings_without_stubs:
        which = next(iter(suspects)) if len(suspects) == 1 else "NAME"
        yield (
            f"the app {outcome.kind} after a stub had answered for {', '.join(sorted(suspects))}. "
            "It may need something that the real tool does, so this is not counted as its error. "
            f"To let that tool really run, give {stubbing.wording.real.format(which)}. "
            f"The app ended with {outcome.summary}\n{outcome.trace}"
        ).strip()
