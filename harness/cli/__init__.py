"""The `tooldrill` command.

It exits with 0 if it finds no error, with 1 if the app has errors, and with 2 if the usage or a
file is wrong.
"""

from __future__ import annotations

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module

from tooldrill.mockserver.support import interrupts
from tooldrill.mockserver.support.errors import UsageError, refusals_explained

from .parser import parse, reports_asked_for
from .stderr import complain


def main(argv: Sequence[str] | None = None) -> int:
    # Imports and transcripts leave no cycles to collect, and looking costs a third of our time.
    gc.set_threshold(300_000)
    _prepare_streams()
    try:
        options = _options(sys.argv[1:] if argv is None else list(argv))
        # Treat each signal as Ctrl-C, so that the reports are written and no child is left behind.
        with interrupts.as_ctrl_c("SIGINT", "SIGTERM", "SIGHUP"), refusals_explained():
            with ExitStack() as options.cleanup:  # stops what the command leaves running
                code = _run(options)
            sys.stdout.flush()
    except UsageError as error:
        return _fail(str(error), 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:  # as under `| head`
        _drop_what_cannot_be_written()
        return 1
    return code


def _options(argv: list[str]) -> Namespace:
    try:
        return parse(argv)
    except SystemExit as leaving:
        if leaving.code and (paths := reports_asked_for(argv)):
            from .reporter import report_bad_command_line

            report_bad_command_line(paths)
        raise


def _run(options: Namespace) -> int:
    module, _, function = options.handler.partition(":")

    def command() -> int:
        return int(getattr(import_module(f"{__name__}.{module}"), function)(options))

    if not hasattr(options, "junit"):  # it judges nothing, and so has no reports
        return command()
    from .reporter import Reporter

    options.reporter = reporter = Reporter(options)
    return reporter.around(command)


def _prepare_streams() -> None:
    """Make printing safe for any character, and for a stream that was closed at the start."""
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
    """Discard output that cannot be flushed, or Python would try again at exit and complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
