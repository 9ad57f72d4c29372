"""Gives an app its users' turns, for `drill.converse`."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from tooldrill.harness.targets.base import Turn

Send = Callable[[str], Any]


class CancelledError(asyncio.CancelledError, KeyboardInterrupt):
    """A cancellation to asyncio, which a sync app's handler of Ctrl-C catches too."""


class Users:
    def __init__(
        self,
        new_user: Callable[[], Send],
        turns: Sequence[Turn],
        is_our_interrupt: Callable[[], bool],
    ) -> None:
        self.taken = 0
        self._task: asyncio.Task[Any] | None = None  # in which we are awaiting the app
        self._new_user, self._turns, self._is_our_interrupt = new_user, turns, is_our_interrupt

    def talk(self) -> Awaitable[None] | None:
        """Take every turn. Inside a running event loop, gives what the test must await."""
        steps = self._steps()
        if (pending := next(steps, None)) is None:
            return None
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            return self._awaiting(pending, steps)
        with asyncio.Runner() as runner:  # one loop for all, as in a service
            while pending is not None:
                try:
                    result = runner.run(self._awaited(pending))
                except BaseException as error:
                    pending = _resumed(steps.throw, error)
                else:
                    pending = _resumed(steps.send, result)
        return None

    def interruption(self) -> BaseException:
        """Return what a sync tool raises when a drill interrupts it.

        In another task or thread of an async app, a KeyboardInterrupt would end the event loop and
        then pytest. A cancellation reaches the app at its `await`, as a real one does.
        """
        with suppress(RuntimeError):  # this thread has no loop
            if asyncio.current_task() is self._task:
                return KeyboardInterrupt()
        return CancelledError() if self._task else KeyboardInterrupt()

    async def _awaited(self, pending: Awaitable[Any]) -> Any:
        self._task = asyncio.current_task()
        try:
            return await pending
        finally:
            self._task = None

    async def _awaiting(self, pending: Any, steps: Generator[Any, Any, None]) -> None:
        while pending is not None:
            try:
                result = await self._awaited(pending)
            except BaseException as error:
                pending = _resumed(steps.throw, error)
            else:
                pending = _resumed(steps.send, result)

    def _steps(self) -> Generator[Any, Any, None]:
        """Take each turn, and yield what must be awaited. This serves sync and async apps."""
        senders: dict[int, Send] = {}
        for turn in self._turns:
            if turn.user not in senders:
                made: Any = self._new_user()
                senders[turn.user] = (yield made) if inspect.isawaitable(made) else made
            self.taken += 1
            with self._surviving(turn):
                reply = senders[turn.user](turn.text)
                if inspect.isawaitable(reply):
                    reply = yield reply
                if inspect.isasyncgen(reply):  # a streamed answer runs only as it is read
                    yield _read_to_the_end(reply)
                elif isinstance(reply, Iterator):
                    list(reply)

    @contextmanager
    def _surviving(self, turn: Turn) -> Iterator[None]:
        """Go on after a turn that may fail, as a user does whose chat window shows an error."""
        try:
            yield
        except (Exception, SystemExit):
            if not turn.may_fail:
                raise
        except (KeyboardInterrupt, asyncio.CancelledError, BaseExceptionGroup):
            if not (turn.may_fail and self._is_our_interrupt()):
                raise


def _resumed(resume: Callable[[Any], Any], value: Any) -> Any:
    try:
        return resume(value)
    except StopIteration:
        return None


async def _read_to_the_end(stream: Any) -> None:
    async for _ in stream:
        pass
