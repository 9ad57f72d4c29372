"""Runs an app as a command, and ends it with all its children."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO, Any, Protocol, TextIO

from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.settings import Settings
from tooldrill.mockserver import facts
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.support import redact
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.transcript import Exchange

from . import environment, exits, shell
from .base import Launch, Running
from .preload.process import URL_VARIABLE
from .process_tree import ProcessTree
from .routing import Routing

_NO_PROMPT = "If it takes its question as an argument, add {prompt} to the command."
_OUTPUT_BYTES = 64 * 1024
_ERROR_BYTES = 16 * 1024 * 1024  # Node.js prints all that an error holds after its frames
_LOOK_SECONDS = 0.5  # between two looks for the app's children
GRACE_SECONDS = 1.0  # for an app that was refused to end by itself

cancelled = threading.Event()  # set on Ctrl-C, so that commands on other threads end too


@dataclass(frozen=True, slots=True)
class Command:
    """The target that starts a process for each run. Runs may go on at once."""

    arguments: Sequence[str]
    server: Server
    settings: Settings
    attached: bool = False  # it has our standard input, and we show what it writes

    def start(self, launch: Launch) -> Running:
        return self.start_with(launch, {})

    def start_with(self, launch: Launch, variables: environment.Changes) -> Running:
        """Start the app with these further variables."""
        with ExitStack() as stack:
            routing, _ = self.route(launch, stack)
            child, tree = self.spawn(launch, {**routing.variables, **variables}, stack)
            return Process(self, launch, child, tree, routing, stack)

    def route(self, launch: Launch, stack: ExitStack) -> tuple[Routing, str]:
        """Open a port for the session. Also gives its URL."""
        url = stack.enter_context(self.server.port_for(launch.session))
        settings = launch.serving(self.settings)
        routing = Routing(self.server, url, self.arguments, settings, recording=launch.recording)
        stack.callback(routing.close)
        return routing, url

    def spawn(
        self,
        launch: Launch,
        variables: environment.Changes,
        stack: ExitStack,
        descriptors: Sequence[int] = (),
    ) -> tuple[Child, ProcessTree]:
        """Start the app. `stack` will end it, with all that it has started."""
        url, program = variables.get(URL_VARIABLE) or "", shell.located(self.arguments)
        arguments = shell.with_values(program, launch.prompt, launch.chat_id, url)
        own = shell.variables(launch.prompt, launch.chat_id)
        tree = ProcessTree()
        env = environment.whole({**variables, **own, **tree.variables})
        if self.attached:
            env["PYTHONUNBUFFERED"] = "1"  # a person may be waiting for what it prints
        try:
            child = subprocess.Popen(
                list(map(_native, arguments)),
                env={name: _native(value) for name, value in env.items()},
                stdin=None if launch.stdin is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=descriptors,
            )
        except OSError as error:
            tree.end()
            raise UsageError(f"cannot run {arguments[0]}: {error.strerror}") from None
        adopt(child, tree, stack)
        return child, tree


class Child(Protocol):
    """What we need of `subprocess.Popen`."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None
    stderr: IO[bytes] | None

    def wait(self) -> int: ...

    def kill(self) -> None: ...


class Process:
    """One run of a command. It takes over `stack`, which must end the child."""

    def __init__(
        self,
        command: Command,
        launch: Launch,
        child: Child,
        tree: ProcessTree,
        routing: Routing,
        stack: ExitStack,
    ) -> None:
        self._command, self._launch, self._child, self._routing = command, launch, child, routing
        launch.guard_mcp_servers(routing.variables)
        launch.mcp.follow(child.pid)
        launch.kill_switch.follow(child.pid)
        self._tree, self._on_request = tree, launch.session.on_request
        launch.session.on_request = self._see
        stack.callback(setattr, launch.session, "on_request", self._on_request)
        self._out, self._err = bytearray(), bytearray()
        assert child.stdout and child.stderr
        streams, redactor = (sys.stdout, sys.stderr), launch.session.redactor
        shown = [_Shown(stream, redactor) if command.attached else None for stream in streams]
        self._readers = [
            collect(child.stdout, self._out, _OUTPUT_BYTES, shown[0]),
            collect(child.stderr, self._err, _ERROR_BYTES, shown[1]),
        ]
        if child.stdin:
            _start(_feed, child.stdin, launch.stdin)
        self._cleanup = stack.pop_all()

    def finish(self) -> Observation:
        with self._cleanup:
            ended = self._wait()
            found = self._routing.facts()
        for reader in self._readers:
            reader.join(1)
        stdout, stderr = (data.decode("utf-8", "replace") for data in (self._out, self._err))
        if ended is None:
            script = _script_in(self._command.arguments)
            outcome = exits.of_exit(self._child.wait(), stdout, stderr, script)
        else:
            outcome = replace(ended, trace=exits.tail_of(stderr), output=stdout)
        found += [(hint, None) for hint in self._routing.missing_keys(stdout + stderr)]
        has_prompt = any(shell.PLACEHOLDER in part for part in self._command.arguments)
        if outcome.kind in ("crashed", "gave_up") and self._launch.prompt and not has_prompt:
            found = [*found, (facts.Detour(_NO_PROMPT), None)]
        return Observation(outcome, facts=found)

    def _see(self, incoming: Incoming, exchange: Exchange) -> facts.Fact | None:
        if exchange.number == 1:  # it has started its servers, and our reply may crash it
            self._tree.note_children()
        return self._on_request(incoming, exchange) if self._on_request else None

    def _progress(self) -> int:
        """Return a number that grows whenever the timeout is to start again.

        It grows at the first request, since start-up has a timeout of its own. In an audit it also
        grows with each round of calls: a slow app has not hung in a long chain of our making.
        """
        session = self._launch.session
        rounds = session.exchanges[:] if session.source.generated else ()
        count = sum(bool(exchange.calls) and not exchange.fault for exchange in rounds)
        return bool(session.count) + min(count, self._command.settings.max_requests)

    def _wait(self) -> Outcome | None:
        """Wait for the app. Return None if it ends by itself, and else why we must end it."""
        timeout, session = self._launch.timeout, self._launch.session
        deadline, refused, progress = time.monotonic() + timeout, None, 0
        waiter, looked = _start(self._child.wait), time.monotonic()
        while waiter.is_alive():
            waiter.join(0.05)
            now = time.monotonic()
            if cancelled.is_set():
                raise KeyboardInterrupt
            if now > looked + _LOOK_SECONDS:
                self._tree.note_children()
                looked = now
            if (latest := self._progress()) != progress:
                deadline, progress = now + timeout, latest
            if session.stop.is_set() and now > (refused := refused or now) + GRACE_SECONDS:
                return Outcome("stopped", "it would not stop asking")
            if now > deadline and waiter.is_alive():
                return Outcome("hung", f"no end in the timeout of {timeout:g} s")
        return None


def _script_in(arguments: Sequence[str]) -> str:
    """Return the code after `-c`, which a traceback names but may not quote."""
    return next((code for flag, code in pairwise(arguments) if flag == "-c"), "")


def _native(text: str) -> Any:
    """Encode an argument as UTF-8, which an ASCII locale would otherwise refuse."""
    return text if os.name == "nt" else text.encode("utf-8", "surrogateescape")


def _start(function: Any, *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _feed(pipe: IO[bytes], text: str) -> None:
    with contextlib.suppress(OSError), pipe:  # the app need not read it
        pipe.write(text.encode("utf-8", "replace"))


def collect(
    pipe: IO[bytes], tail: bytearray, kept: int = _OUTPUT_BYTES, shown: _Shown | None = None
) -> threading.Thread:
    """Keep the end of what comes down a pipe, on a thread of its own."""
    return _start(_collect, pipe, tail, kept, shown)


class _Shown:
    """Shows the app's output on our terminal, with its secrets removed."""

    def __init__(self, stream: TextIO, redactor: redact.Redactor) -> None:
        self._stream, self._relay = stream.buffer, redact.Relay(redactor)

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # as under `| head`, which must not end a recording
            self._stream.write(self._relay.feed(data))
            self._stream.flush()


def _collect(pipe: IO[bytes], tail: bytearray, kept: int, shown: _Shown | None) -> None:
    with pipe:
        while data := os.read(pipe.fileno(), _OUTPUT_BYTES):
            tail += data
            del tail[:-kept]
            if shown:
                shown.write(data)
    if shown:
        shown.write(b"")


def adopt(child: Child, tree: ProcessTree, stack: ExitStack) -> None:
    """Make the child the first of this family, and have `stack` end them all."""
    stack.callback(child.wait)
    stack.callback(child.kill)
    stack.callback(tree.end)
    tree.started(child.pid)
