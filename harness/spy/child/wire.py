"""What passes between tooldrill and a command. The two may be different versions of Python."""

from __future__ import annotations

import io
import os
import pickle
import socket
from collections.abc import Sequence
from typing import Any

VARIABLE = "TOOLDRILL_CHILD"  # "ROLE:DESCRIPTOR:INODE", of a socket that the command inherits
PROTOCOL = 4
# Files in a run's own folder. They outlast an app that is killed, and reach one that has forked.
CLOCK = "clock"  # has a byte for each request so far
RUNS = "runs"  # a record for the start and for the end of each tool's run
IMPORTS = "imports"
_SIZE_BYTES = 4
_MOST_DESCRIPTORS = 4
_PLAIN = (type(None), bool, int, float, str, bytes, list, tuple, dict, set, frozenset)


def send(channel: socket.socket, message: Any, descriptors: Sequence[int] = ()) -> None:
    data = pickle.dumps(message, PROTOCOL)
    socket.send_fds(channel, [len(data).to_bytes(_SIZE_BYTES, "big")], descriptors)
    channel.sendall(data)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """A message and its descriptors. Raises EOFError when the other end has gone."""
    head, descriptors, _, _ = socket.recv_fds(channel, _SIZE_BYTES, _MOST_DESCRIPTORS)
    size, data = int.from_bytes(head, "big"), b""
    while len(data) < size or not head:
        more = channel.recv(size - len(data)) if head else b""
        if not more:
            raise EOFError
        data += more
    return pickle.loads(data), descriptors


class _Writer(pickle.Pickler):
    """Writes the app's own objects as descriptions, since the other end lacks their classes."""

    quotes = False  # whether it may run their `repr` and `str`, which the app could feel
    left_out = False

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return None
        self.left_out = True
        texts = [_text(value, form) if self.quotes else None for form in (repr, str)]
        return (kind.__name__, *texts, _as_plain(value))


def _text(value: Any, form: Any) -> str | None:
    try:
        return str.__str__(form(value))
    except Exception:
        return None


def _as_plain(value: Any) -> Any:
    """What an enum, a named tuple or an ordered dict holds."""
    kind = type(value)
    if issubclass(kind, dict):
        return dict(dict.items(value))
    for base, exact in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
        if issubclass(kind, base):
            return exact(value)
    return next(
        (base(base.__iter__(value)) for base in (list, tuple) if issubclass(kind, base)), None
    )


def append(path: str, record: Any, *, quotes: bool = False) -> bool:
    """Gives whether the record has objects that `quotes` would say more about."""
    data = io.BytesIO()
    writer = _Writer(data, PROTOCOL)
    writer.quotes = quotes
    writer.dump(record)
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, data.getvalue())  # in one piece, since threads write too
    finally:
        os.close(descriptor)
    return writer.left_out
