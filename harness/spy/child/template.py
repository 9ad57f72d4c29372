"""Runs the imports that the app begins with, and then forks for each warm run."""

from __future__ import annotations

import _thread
import contextlib
import os
import select
import socket
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any, NoReturn

from . import first_imports, wire
from .shareable import is_shareable


class _NotShareable(BaseException):
    """Stops an import. A library would take a plain Exception for a missing optional package."""


class _ImportFilter:
    """A finder that lets only shareable modules load. Others can still be asked about."""

    was_hit = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec and not is_shareable(spec):
            spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: object) -> NoReturn:
        self.was_hit = True
        raise _NotShareable

    exec_module = create_module


def serve(channel: socket.socket) -> str:
    """Fork for each run. This returns only in a fork, with that run's value of `wire.VARIABLE`."""
    try:
        wire.send(channel, _import_ahead(*wire.receive(channel)))
        while True:
            descriptors = socket.recv_fds(channel, 1, 3)[1]
            arguments, variables, given = wire.receive(channel)
            process = os.fork()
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
    _become_the_app(arguments, variables, descriptors)
    return str(given)


def _become_the_app(arguments: list[str], variables: dict[str, str], streams: list[int]) -> None:
    os.setsid()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environb.update({name.encode(): _bytes(value) for name, value in variables.items()})
    given = [os.fsdecode(_bytes(each)) for each in arguments[len(arguments) - len(sys.argv) + 1 :]]
    for each in (sys.argv, getattr(sys, "orig_argv", sys.argv)):
        each[len(each) - len(given) :] = given


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _import_ahead(form: str, main: str, limit: int | None) -> int | None:
    """Run the app's first imports.

    If one cannot be shared, return its number. This process must then not be used.
    """
    main = main if form else sys.argv[0]
    first, import_filter = first_imports.first_path(form, main), _ImportFilter()
    sys.path[:0] = first
    statements = first_imports.imports(form, main)[:limit]
    sys.meta_path.insert(0, import_filter)
    with _output_caught() as output:
        before = _state()
        for number, statement in enumerate(statements):
            try:
                exec(statement, {"__name__": "__main__"})
            except BaseException:
                return number
            sys.stdout.flush()
            sys.stderr.flush()
            if import_filter.was_hit or _state() != before or select.select([output], [], [], 0)[0]:
                return number
    sys.meta_path.remove(import_filter)
    del sys.path[: len(first)]
    return None


def _state() -> object:
    """Return what an import must leave unchanged for a fork to be safe."""
    return _thread._count(), len(os.listdir("/dev/fd")), sys.path[:]


@contextlib.contextmanager
def _output_caught() -> Iterator[int]:
    """Catch what the imports print. One that prints, as a warning does, must run in each run."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    kept = {number: os.dup(number) for number in (1, 2)}
    for number in kept:
        os.dup2(writing, number)
    try:
        yield reading
    finally:
        for number, copy in kept.items():
            os.dup2(copy, number)
        for descriptor in (reading, writing, *kept.values()):
            os.close(descriptor)
