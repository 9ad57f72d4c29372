"""Zip files, such as Word's and Excel's. Their checksums allow no edit in place."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Callable

from tooldrill.mockserver.support import limits

_START = b"PK\x03\x04"
# An encrypted member raises RuntimeError, as does a compression that Python lacks.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, EOFError, ValueError)


def members(body: bytes) -> list[tuple[zipfile.ZipInfo, bytes]]:
    """Unpack the files of a zip archive. Return none if it is not one that we can read."""
    if not body.startswith(_START):
        return []
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            if sum(each.file_size for each in archive.infolist()) > limits.DECOMPRESSED_BYTES:
                return []
            return [(each, archive.read(each)) for each in archive.infolist()]
    except _UNREADABLE:
        return []


def edited(body: bytes, edit: Callable[[bytes], bytes]) -> bytes | None:
    """Edit each member. Return the same bytes if none changes, and None if it has no members."""
    if not (found := members(body)):
        return None
    changed = [(info, edit(content)) for info, content in found]
    if changed == found:
        return body
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        for info, content in changed:
            archive.writestr(info, content)
    return written.getvalue()
