"""Holds what a target's spy can see of the app's tools while a run goes on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tooldrill.harness.spy.attaching import Attachment, ToolPlan
from tooldrill.harness.spy.calls import Called
from tooldrill.harness.spy.hooks import Stub, ToolRun
from tooldrill.harness.spy.stubbing import Stubbing
from tooldrill.mockserver.model import Incoming, Tool
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.support import values


@dataclass
class SpyView:
    """A target that has a spy fills this in. The defaults are those of one that has none."""

    # Finds, watches and stubs a request's tools, and notes the outcome in `found` and `processes`.
    attach: Callable[[Mapping[str, Tool]], None] = lambda tools: None
    runs: Callable[[], Sequence[ToolRun]] = tuple
    found: dict[str, Attachment] = field(default_factory=dict)
    processes: int = 0  # grows whenever the app may have used another process
    why_no_spy: str = (
        "tooldrill is not inside the app. It stubs the functions of a Python app, and the tools "
        "that an MCP server has listed by that name, if its command begins with `tooldrill mcp --`"
    )
    resumes: bool = False  # the next process may find open calls in a stored chat, and run them
    tripped: str = ""  # the stubbed tool that a process was about to run with no stub in place
    on_servers: set[str] = field(default_factory=set)  # MCP tools, which need no spy to be stubbed
    answering: Collection[str] = ()  # tools that only carry the final answer

    # For the tools that a test has stubbed with `drill.stub`.
    by_test: Collection[str] = ()
    is_elsewhere: Callable[[Incoming], bool] = lambda request: False  # another process sent it
    ran_elsewhere: Callable[[str, str], bool] = lambda tool, result: False

    def wanted(
        self, tools: Mapping[str, Tool], stubbing: Stubbing, drills: Mapping[str, Stub]
    ) -> dict[str, ToolPlan]:
        """Return a plan for each of these tools that the spy must look for now."""
        return {
            name: ToolPlan(
                list(values.as_dict(values.as_dict(tool.parameters).get("properties"))),
                self._stub_for(name, stubbing, drills.get(name)),
                stubbing.name_for(name) is not None or name in self.answering,
                drills.get(name),
            )
            for name, tool in tools.items()
            # One that is found later would have runs that we missed, so we look only once.
            # But the app may make a closure anew at any time.
            if name not in self.found or not self.found[name].lasting
        }

    def _stub_for(self, tool: str, stubbing: Stubbing, drills: Stub | None) -> Stub | None:
        stub = stubbing.stub_for(tool, drills) if stubbing.covers(tool) else None
        return stub and replace(stub, echoes=tool in self.answering)


def latest_calls(session: Session) -> Called:
    """Return the model's latest calls. Take no lock, as the session may be awaiting the spy."""
    calls = next((each.calls for each in reversed(session.exchanges[:]) if each.calls), ())
    return [(call.name, values.read(call.arguments)) for call in calls]
