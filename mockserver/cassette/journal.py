"""Writing a cassette: exchange by exchange into a journal, which then takes its place."""

from __future__ import annotations

import os
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from vcr.request import Request
from vcr.serialize import CASSETTE_FORMAT_VERSION, serialize

from tooldrill.mockserver.support import yamlfile
from tooldrill.mockserver.support.errors import FileError

from .interactions import END, FORMAT, JOURNAL, Interaction


class _OneEntry:
    """A serializer, in vcrpy's sense, for entries that are appended to a file."""

    @staticmethod
    def serialize(cassette: dict[str, Any]) -> str:
        return yamlfile.dump(cassette["interactions"])


class Journal:
    def __init__(self, cassette: Path, **about: str | None) -> None:
        self.cassette, self.entries = cassette, 0
        now = datetime.now(UTC).isoformat(timespec="seconds")
        ours = {"format": FORMAT, "recorded_at": now, **{k: v for k, v in about.items() if v}}
        head = {"version": CASSETTE_FORMAT_VERSION, "metadata": {"tooldrill": ours}}
        try:
            if cassette.is_dir():
                raise IsADirectoryError(0, "it is a folder")
            cassette.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._create()
            self._write(f"{yamlfile.dump(head)}interactions:\n".encode())
        except OSError as error:
            raise FileError(str(cassette), f"cannot be written: {error.strerror}") from None

    def _create(self) -> BinaryIO:
        """An earlier journal may be all that is left of a recording, so it is never reused."""
        for number in count(1):
            self.path = Path(f"{self.cassette}{f'.{number}' if number > 1 else ''}{JOURNAL}")
            try:
                return self.path.open("xb")
            except FileExistsError:
                continue
        raise AssertionError

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()

    def add(self, each: Interaction) -> None:
        request = Request(each.method, each.uri, each.request or None, each.request_headers)
        known = each.status in list(HTTPStatus)
        response = {
            "headers": {name: [value] for name, value in each.headers.items()},
            "body": {"string": each.response},
            # Last, since a text that ends in blank lines would end the YAML document.
            "status": {
                "code": each.status,
                "message": known and HTTPStatus(each.status).phrase or "",
            },
        }
        entry = serialize({"requests": [request], "responses": [response]}, _OneEntry)
        self._write(entry.encode() + END)
        self.entries += 1

    def close(self, *, keep: bool) -> Path | None:
        """With `keep` it becomes the cassette. Otherwise, gives its path if it holds anything."""
        with self._file:
            os.fsync(self._file.fileno())
        if not self.entries:
            self.path.unlink()
        elif keep:
            self.path.replace(self.cassette)
        return self.path if self.entries and not keep else None
