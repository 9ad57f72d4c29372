"""Defines a target, which is one way to run an app and to say how it ended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from tooldrill.harness.judge.evidence import Observation
from tooldrill.harness.mcp.watch import McpWatch
from tooldrill.harness.settings import Settings
from tooldrill.harness.spy.hooks import Stub
from tooldrill.harness.spy.stubbing import Stubbing
from tooldrill.mockserver.scenario import references
from tooldrill.mockserver.scenario.references import fill
from tooldrill.mockserver.scenario.script import Scenario
from tooldrill.mockserver.session import Session

from .kill_switch import KillSwitch
from .preload.process import RULES_VARIABLE, with_guard
from .spy_view import SpyView


@dataclass(frozen=True, slots=True)
class Turn:
    """Something that a user says."""

    text: str
    user: int = 0
    may_fail: bool = False  # if the app fails on it, the next turn comes all the same


def turns_in(scenario: Scenario) -> list[Turn]:
    # What another script hears first comes from the app, not from its user.
    steps = [*scenario.steps, *(step for other in scenario.others for step in other.steps[1:])]
    texts = [step.user for step in steps if step.user is not None]
    texts = [text if references.names(text) else fill(text, {}) for text in texts]
    if scenario.prompt is not None and scenario.steps[0].user != scenario.prompt:
        texts.insert(0, scenario.prompt)
    return [Turn(text) for text in texts]


@dataclass(frozen=True, slots=True)
class Launch:
    """One run of the app."""

    session: Session  # that it must talk to
    timeout: float
    prompt: str = ""
    stdin: str | None = None  # None leaves the app our own
    turns: Sequence[Turn] = ()  # for a target that says each one to the app itself
    stubs: Mapping[str, Stub] = field(default_factory=dict)  # by tool, for its spy
    mcp: McpWatch = field(default_factory=McpWatch)  # sees and answers its MCP calls
    stubbing: Stubbing = field(default_factory=Stubbing)  # the tools that must not really run
    spy_view: SpyView = field(default_factory=SpyView)  # for the target to fill in
    chat_id: str = ""  # for `{session}`, where the process takes one turn of a chat
    kill_switch: KillSwitch = field(default_factory=KillSwitch)
    cold: bool = False  # start a new interpreter, since forked ones all order their sets alike

    def __post_init__(self) -> None:
        self.mcp.stubbing = self.stubbing

    @property
    def recording(self) -> bool:
        return self.session.source.kind == "record"

    def guard_mcp_servers(self, variables: Mapping[str, str | None]) -> None:
        """Give the guard in these variables to the servers behind `tooldrill mcp --` too."""
        self.mcp.with_guard = partial(with_guard, rules=variables.get(RULES_VARIABLE) or "")

    def serving(self, settings: Settings) -> Settings:
        """Return a target's settings, with the providers that this run's source needs."""
        providers = tuple(self.session.source.providers)
        return replace(settings, served=providers) if providers else settings


class Running(Protocol):
    def finish(self) -> Observation:
        """Wait for the app's end, or end it. Nothing of this run goes on afterwards."""
        ...


class Target(Protocol):
    def start(self, launch: Launch) -> Running:
        """Point the app at the session, and let it go.

        It is two steps because pytest, and not we, calls an app that lives in a test.
        """
        ...
