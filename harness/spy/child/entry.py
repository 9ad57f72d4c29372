"""Starts our code inside a command, before the app's."""

from __future__ import annotations

import contextlib
import os
import socket


def enter(address: str) -> None:
    """Start the spy. This returns only in the process that is to run the app.

    `address` is the value of `wire.VARIABLE`.
    """
    role, number, proof = address.split(":")
    if role == "template":
        _, number, proof = _fork_for_each_run(int(number), int(proof)).split(":")
    from .listener import Listener

    with contextlib.suppress(OSError, EOFError):  # tooldrill has gone
        Listener(int(number), proof.encode()).start()


def _fork_for_each_run(descriptor: int, inode: int) -> str:
    try:
        is_ours = os.fstat(descriptor).st_ino == inode
    except OSError:
        is_ours = False
    if not is_ours:  # a launcher has closed it, and this process must not run the app
        os._exit(1)
    from . import listener, template  # noqa: F401  # the spy is imported once, too

    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    return template.serve(channel)
