"""The process that has imported the app's libraries, and forks for each warm run."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import gc
import importlib
import os
import socket
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from . import lazy_roots, wire

_SIDE_EFFECTS = ("_thread.start_new_thread", "_thread.start_joinable_thread", "socket.connect")
_importing = False
_HELD: list[Any] = []  # modules that a run's end need not take apart
_HELD.append(_HELD)


class _NotAhead(BaseException):
    """This import must happen in each run. Not an Exception, which a library might swallow."""


class _Barrier:
    """A finder that stops a library from importing a module that is imported afresh."""

    def __init__(self, afresh: set[str]) -> None:
        self.afresh = afresh

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name in self.afresh:
            raise _NotAhead


def serve(channel: socket.socket) -> socket.socket:
    """Returns only in a forked child, with that run's own channel."""
    importlib.import_module(".listener", __package__)
    sys.addaudithook(_stop_side_effects)
    ahead: set[str] = set()
    atexit.register(_leave_the_libraries, ahead)  # registered first, so it runs last
    try:
        wire.send(channel, os.getpid())
        while True:
            (order, *details), descriptors = wire.receive(channel)
            if order == "import":
                before = set(sys.modules)
                wire.send(channel, _import(*details))
                lazy_roots.install()
                ahead.update(sys.modules.keys() - before)
                continue
            process = _fork()
            if not process:
                break
            for descriptor in descriptors:
                os.close(descriptor)
            wire.send(channel, process)
            wire.send(channel, os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]))
    except BaseException:  # tooldrill has gone, or we failed: this process must not run the app
        traceback.print_exc()
        os._exit(1)
    channel.close()
    arguments, variables = details
    return _become_the_app(arguments, variables, descriptors)


def _fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()  # or the child's collector would copy every page of the libraries
    return os.fork()


def _become_the_app(
    arguments: list[str], variables: dict[str, str], descriptors: list[int]
) -> socket.socket:
    os.setsid()
    *streams, ours = descriptors
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.set_inheritable(ours, False)
    os.environb.update({name.encode(): _bytes(value) for name, value in variables.items()})
    given = [os.fsdecode(_bytes(each)) for each in arguments[len(arguments) - len(sys.argv) + 1 :]]
    for each in (sys.argv, getattr(sys, "orig_argv", sys.argv)):
        each[len(each) - len(given) :] = given
    return socket.socket(fileno=ours)


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _import(names: list[str], afresh: set[str]) -> set[str]:
    """Gives those that turned out to be unfit. If there are any, this process is spoilt."""
    barrier, unfit = _Barrier(set(afresh)), set()
    with _guarded(barrier):
        for name in names:
            parents = (name.rsplit(".", depth)[0] for depth in range(name.count(".") + 1))
            if name in sys.modules or not barrier.afresh.isdisjoint(parents):
                continue
            before = _resources()
            try:
                importlib.import_module(name)
                found = set() if _resources() == before else {name}
            except BaseException as error:
                frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
                bodies = [frame for frame in frames if frame.f_code.co_name == "<module>"]
                found = {name, *(frame.f_globals["__name__"] for frame in bodies)}
            barrier.afresh |= found
            unfit |= found
    return unfit


def _stop_side_effects(event: str, arguments: object) -> None:
    if _importing and event in _SIDE_EFFECTS:
        raise _NotAhead


def _resources() -> tuple[int, int]:
    """A thread would be missing in a fork, and an open file or connection shared by all."""
    return _thread._count(), len(os.listdir("/dev/fd"))


@contextlib.contextmanager
def _guarded(barrier: _Barrier) -> Iterator[None]:
    global _importing
    _importing, collecting = True, gc.isenabled()
    sys.meta_path.insert(0, barrier)
    gc.disable()  # imports make little garbage, and looking for it is much of their time
    try:
        yield
    finally:
        if collecting:
            gc.enable()
        sys.meta_path.remove(barrier)
        _importing = False


def _leave_the_libraries(ahead: set[str]) -> None:
    """Python's teardown of them would outlast the run. The app's own modules still get theirs."""
    _HELD.extend(sys.modules.pop(name, None) for name in ahead)
