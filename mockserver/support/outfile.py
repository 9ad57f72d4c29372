"""Writing a file that the user named, without losing what was there.

A file is replaced only if it is empty or of the kind being written, and only by a whole new one.
It keeps its mode, its owner and the links to it. A pipe or a device is simply written to.
"""

from __future__ import annotations

import errno
import os
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .errors import FileError

_HEAD_BYTES = 2**16
_MOST_LINKS = 40


class Kind(NamedTuple):
    """A kind of file that we write."""

    name: str  # with its article, as in "a cassette"
    recognises: Callable[[Path, bytes], bool]  # is given a file and its first bytes


def check(path: Path, kind: Kind) -> None:
    """Raise FileError if writing to this path would replace a file of another kind."""
    if not has_content(path):
        return
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        cause = f"cannot be read ({error.strerror}), so it is not replaced"
        raise FileError(str(path), cause) from None
    is_blank = len(head) < _HEAD_BYTES and not head.strip()
    if not is_blank and not kind.recognises(path, head):
        cause = f"is not {kind.name}, so it is not replaced. Choose another name, or delete it"
        raise FileError(str(path), cause)


def has_content(path: Path) -> bool:
    """Say whether the path names a file with something in it that a write would replace."""
    return os.path.isfile(path) and not is_stream(path) and os.path.getsize(path) > 0


def is_stream(path: Path) -> bool:
    """Say whether the path names a pipe, a device or an open descriptor such as /dev/stdout."""
    if _descriptor(path) is not None:
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def write(path: Path, content: bytes, kind: Kind) -> None:
    """Check the path and write to it. Raise FileError if that fails, and leave the old file."""
    check(path, kind)
    try:
        if is_stream(path):
            with _open_stream(path) as stream:
                stream.write(content)
        else:
            _write_file(Path(os.path.realpath(path)), content)
    except FileExistsError as error:
        raise FileError(str(path), f"cannot be written: {error.filename} is not a folder") from None
    except OSError as error:
        raise FileError(str(path), f"cannot be written: {error.strerror}") from None


def create(path: Path, like: Path) -> BinaryIO:
    """Open a new file that nobody can read who cannot read the file `like`, if that exists."""
    mode = stat.S_IMODE(like.stat().st_mode) | 0o600 if os.path.isfile(like) else 0o666
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode & 0o666))


def move(finished: Path, path: Path) -> None:
    """Put a finished file in the place of another. Raise OSError and keep it if that fails."""
    target = Path(os.path.realpath(path))
    if is_stream(path):
        with _open_stream(path) as stream:
            stream.write(finished.read_bytes())
    elif os.path.samefile(finished.parent, target.parent):
        _replace(finished, target)
    else:  # a link may lead to another file system, which a rename cannot reach
        _write_file(target, finished.read_bytes())
    finished.unlink(missing_ok=True)


def _write_file(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".tooldrill-{os.urandom(6).hex()}.tmp")
    try:
        file = create(temporary, like=target)
    except PermissionError:  # the file may be writable although its folder is not
        target.write_bytes(content)
        return
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _replace(finished: Path, target: Path) -> None:
    if not os.path.lexists(target):
        finished.replace(target)
        return
    old = target.stat()
    if not os.access(target, os.W_OK):  # a rename would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if old.st_nlink > 1:  # a rename would leave the file's other names with the old content
        shutil.copyfile(finished, target)
        return
    if sys.platform != "win32":
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(finished, *owner)
    with suppress(OSError):  # some file systems have no modes
        finished.chmod(stat.S_IMODE(old.st_mode))
    try:
        finished.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:  # as it is for a single file mounted into a container
            raise
        shutil.copyfile(finished, target)


def _open_stream(path: Path) -> BinaryIO:
    """Write through a descriptor itself, since opening it again would truncate a redirection."""
    number = _descriptor(path)
    if number is None:
        return path.open("wb")
    sys.stdout.flush()
    return open(number, "wb", closefd=False)


def _descriptor(path: Path) -> int | None:
    """Give the number of the open descriptor that the path leads to, as /dev/stdout does to 1."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not os.path.islink(path):
            break
        path = path.parent / path.readlink()
    return None
