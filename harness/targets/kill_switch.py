"""Ends the app at the point that a script names, as a crash or Ctrl-C would."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver import facts
from tooldrill.mockserver.model import Wire
from tooldrill.mockserver.scenario.script import KILL_POINTS, Kill, Step
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.base import Answer, Ask
from tooldrill.mockserver.transcript import Exchange

CAN_KILL = hasattr(os, "killpg")
CANNOT_KILL = (
    "tooldrill ends and resumes an app only under `run` or `audit`, where the command has "
    "{session} as the chat's id. The app must be that command or a --service, and not on Windows."
)
GRACE_SECONDS = 3.0  # for an app to tidy up after SIGINT. Then it gets SIGKILL
_READING_SECONDS = 0.1  # for the app to read half a stream
# With no spy, a tool is taken to be running if the app is silent for so long after a call.
_TOOL_START_SECONDS = 0.03
_HOLD_SECONDS = 60


def let_children_be_interrupted() -> None:
    """A background job ignores SIGINT, and so would its children. A handler is not inherited."""
    on_main = threading.current_thread() is threading.main_thread()
    if on_main and signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


class KillSwitch:
    """Ends one run's app. It does nothing outside `armed`, which lasts for one user's turn."""

    def __init__(self) -> None:
        self.watched: frozenset[str] = frozenset()  # the tools whose runs the spy reports
        self.killed: tuple[facts.Killed, Exchange | None] | None = None  # in the latest turn
        self._lock = threading.RLock()
        self._session: Session | None = None
        self._group: int | None = None
        self._played: list[Step] = []
        self._due: Kill | None = None
        self._runs_left = 0  # that must start or end before the kill
        self._timer: threading.Timer | None = None

    @contextmanager
    def armed(self, session: Session) -> Iterator[None]:
        self._session, self.killed, session.answer = session, None, self._answer
        try:
            yield
        finally:
            with self._lock:
                session.answer = session.source.answer
                self._group = self._due = None
                if self._timer:
                    self._timer.cancel()

    def follow(self, pid: int) -> None:
        """Take this process for the app. It leads a group of its own."""
        self._group = pid

    def see_run(self, run: ToolRun) -> None:
        """Take note that a tool starts or ends. The app waits until this returns."""
        with self._lock:
            if self._due and self._due.point == ("after_tool" if run.finished else "in_tool"):
                self._runs_left -= 1
                if not self._runs_left:
                    is_lost = run.finished and self._due.signal == "SIGKILL"
                    self._fire((run.tool, run.arguments) if is_lost else None)

    async def _answer(self, ask: Ask) -> Answer:
        assert self._session
        with self._lock:
            if self._due and ask.request and (ask.link.results or ask.request.invites_calls):
                if self._due.point != "mid_stream":  # the tools have run, and no spy saw them
                    self._due = replace(self._due, point="after_tool")
                self._fire()
            if self.killed:  # the script must not move on for an app that is about to end
                return Answer(_held([]), side=True, facts=[self.killed[0]])
        answer = await self._session.source.answer(ask)
        if (step := _step_behind(answer)) and step.kill:
            if not any(step is played for played in self._played):
                self._played.append(step)
                self._prepare(step.kill, answer, is_stream=bool(ask.request and ask.request.stream))
        return answer

    def _prepare(self, kill: Kill, answer: Answer, *, is_stream: bool) -> None:
        assert answer.reply
        wire, calls = answer.wire, answer.reply.calls
        sending = answer.delay + wire.pace * len(wire.frames)
        with self._lock:
            self._due, self._runs_left = kill, len(calls)
            if kill.point == "mid_stream":
                half = wire.frames[: len(wire.frames) // 2] if is_stream else []
                answer.wire = replace(_held(half), headers=wire.headers, pace=wire.pace)
                answer.reply = replace(answer.reply, complete=False)
                self._after(sending + _READING_SECONDS)
            elif kill.point == "in_tool" and not all(call.name in self.watched for call in calls):
                self._after(sending + _TOOL_START_SECONDS)

    def _after(self, seconds: float) -> None:
        """Fire after this time or, if the app has had its signal by then, kill it for good."""

        def fire() -> None:
            with self._lock:
                if self._due:
                    self._fire()
                elif self.killed:
                    self._send(signal.SIGKILL)

        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, fire)
        self._timer.daemon = True
        self._timer.start()

    def _fire(self, lost_run: tuple[str, object] | None = None) -> None:
        assert self._due and self._session
        kill, self._due = self._due, None
        message = f"tooldrill ended the app with {kill.signal} {KILL_POINTS[kill.point]}."
        self.killed = facts.Killed(message, kill.point, lost_run), self._session.exchanges[-1]
        self._send(signal.Signals[kill.signal])
        self._after(GRACE_SECONDS)

    def _send(self, number: int) -> None:
        if self._group is not None:
            with suppress(OSError):  # it has ended already
                os.killpg(self._group, number)


def _step_behind(answer: Answer) -> Step | None:
    """Return the step that this answer completes."""
    place = answer.place
    if not (place and place.step and answer.reply) or answer.side or place.round or place.call:
        return None
    return place.scenario.steps[place.step - 1]


def _held(frames: list[bytes]) -> Wire:
    """Return a reply that stops after these frames, and keeps the connection open."""
    return Wire(200, {}, frames, abort=True, stall=_HOLD_SECONDS, outwaited=lambda: None)
