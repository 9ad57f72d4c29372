"""What a target is: one way to run an app, and to say how it ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from tooldrill.harness.judge.evidence import Observation
from tooldrill.mockserver.session import Session


@dataclass(frozen=True, slots=True)
class Launch:
    """One run of the app."""

    session: Session  # that it must talk to
    timeout: float
    prompt: str = ""
    stdin: str | None = None  # the user's turns. None leaves the app our own standard input

    @property
    def recording(self) -> bool:
        return self.session.source.kind == "record"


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
