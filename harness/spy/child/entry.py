"""The first of our code in a command."""

from __future__ import annotations

import atexit
import contextlib
import os
import socket

from . import wire
from .imports import Imports


def enter(given: str) -> None:
    """Returns in the process that is to run the app."""
    role, descriptor, inode = given.split(":")
    try:
        if os.fstat(int(descriptor)).st_ino != int(inode):
            return
    except OSError:  # a launcher has closed it
        return
    channel = socket.socket(fileno=int(descriptor))
    channel.set_inheritable(False)
    imports = Imports()
    if role == "template":
        from . import template

        channel = template.serve(channel)
    with contextlib.suppress(OSError, EOFError):  # tooldrill has gone
        _begin(channel, imports)


def _begin(channel: socket.socket, imports: Imports) -> None:
    orders, _ = wire.receive(channel)
    folder, imports.own = orders["folder"], orders["own"]
    with open(os.path.join(folder, wire.CLOCK), "ab"):  # the sign that we are in
        pass
    if orders["spy"]:
        from .listener import Listener

        Listener(channel, folder, imports.is_own, orders["stubs"]).start()
    else:
        channel.close()
    if orders["learn"]:
        imports.follow(orders["varying"])
        atexit.register(imports.report, os.path.join(folder, wire.IMPORTS), os.getpid())
