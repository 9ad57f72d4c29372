"""The `tooldrill` command. Exit 0: no error. 1: the app has errors. 2: bad usage or a bad file."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from tooldrill.mockserver.support.errors import UsageError

from .parser import parse
from .stderr import complain


def main(argv: Sequence[str] | None = None) -> int:
    # Imports and transcripts make no garbage, and searching them would take a third of our time.
    gc.set_threshold(300_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for name in ("SIGTERM", "SIGHUP"):  # as Ctrl-C, so that no child is left behind
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        options = parse(sys.argv[1:] if argv is None else list(argv))
        module, _, function = options.handler.partition(":")
        with ExitStack() as options.cleanup:  # of what the command leaves running
            code: int = getattr(import_module(f"{__name__}.{module}"), function)(options)
        sys.stdout.flush()
    except UsageError as error:
        complain(str(error))
        return 2
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return code
