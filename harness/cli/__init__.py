"""The `tooldrill` command. Exit 0: no error. 1: the app has errors. 2: bad usage or a bad file."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module

from tooldrill.mockserver.support.errors import UsageError, refusals_explained

from .parser import parse
from .stderr import complain


def main(argv: Sequence[str] | None = None) -> int:
    # Imports and transcripts make no garbage, and searching them would take a third of our time.
    gc.set_threshold(300_000)
    _prepare_streams()
    for name in ("SIGTERM", "SIGHUP"):  # as Ctrl-C, so that no child is left behind
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        options = parse(sys.argv[1:] if argv is None else list(argv))
        module, _, function = options.handler.partition(":")
        with refusals_explained():
            with ExitStack() as options.cleanup:  # of what the command leaves running
                code: int = getattr(import_module(f"{__name__}.{module}"), function)(options)
            sys.stdout.flush()
    except UsageError as error:
        return _fail(str(error), 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:  # as under `| head`
        _drop_what_cannot_be_written()
        return 1
    return code


def _prepare_streams() -> None:
    """No character may crash a command, nor a stream that was closed before it began."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _fail(message: str, code: int) -> int:
    with suppress(OSError):
        complain(message)
    _drop_what_cannot_be_written()
    return code


def _drop_what_cannot_be_written() -> None:
    """Python would try again as it exits, and complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
