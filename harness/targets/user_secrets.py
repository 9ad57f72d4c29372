"""The secrets that the user has at hand: in the environment, in `.env` files and in a command."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence

from tooldrill.mockserver.support import secret_sources

from . import env_files


def in_environment() -> Iterator[str]:
    """Yield the secrets in this process's variables, with the values that a drill replaced."""
    for name in os.environ:
        yield from secret_sources.in_variable(name, os.environ.get(name, ""))


def at_hand(command: Sequence[str] = ()) -> Iterator[str]:
    """Yield all the secrets. Give the app's `command` if our own command line does not hold it."""
    yield from in_environment()
    arguments = [*sys.argv[1:], *command]
    yield from secret_sources.in_arguments(arguments)
    nearby = (*env_files.entries(arguments), *env_files.other_entries(arguments))
    for entry in (*nearby, *env_files.entries_below()):
        yield from secret_sources.in_variable(entry.name, entry.value)
