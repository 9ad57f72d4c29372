"""What an app's `.env` files would set. We only read them, to withhold keys and to explain."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_NAMES = (".env", ".env.local", ".env.development", ".env.test")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*["']?([^\s"'#]+)""", re.M)


class Entry(NamedTuple):
    file: str
    name: str
    value: str


def entries(arguments: Iterable[str] = ()) -> Iterator[Entry]:
    """Loaders look in and above the current folder, or that of a file among the `arguments`."""
    starts = [".", *(os.path.dirname(word) for word in arguments if os.path.isfile(word))]
    folders = (Path(os.path.abspath(start)) for start in starts)
    for folder in dict.fromkeys(str(each) for f in folders for each in (f, *f.parents)):
        for file in (os.path.join(folder, name) for name in _NAMES):
            if os.access(file, os.R_OK) and os.path.isfile(file):
                text = Path(file).read_text(encoding="utf-8-sig", errors="replace")
                yield from (Entry(file, *pair) for pair in _ASSIGNMENT.findall(text))
