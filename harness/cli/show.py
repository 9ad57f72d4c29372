"""The commands that only print: `convert`, the catalogues and `schema`."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from importlib import metadata
from pathlib import Path

from tooldrill.harness import settings
from tooldrill.harness.files.convert import scenarios
from tooldrill.harness.run import redactor_for
from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.cassette import wholeness
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import FileError, UsageError

from . import catalogues
from .stderr import complain


def _write(text: str) -> int:
    """These go to files, which are UTF-8 whatever the locale."""
    sys.stdout.buffer.write(values.encode(text))
    return 0


def convert(options: Namespace) -> int:
    tape = cassette.load(options.cassette)
    for place, each in enumerate(tape.interactions, 1):
        # A browser often saves a HAR file without the bodies of its streams.
        request = each.read()[0] if each.status == 200 else None
        if request and wholeness.flaw(each, request, measured=True):
            complain(f"the reply in exchange {place} is missing or damaged, so a step may be too")
    found = scenarios(tape)
    number = options.conversation or 1
    if number > len(found):
        cause = f"has {len(found)} conversations in which a model answered, so no number {number}"
        raise FileError(options.cassette, cause if found else "holds no reply from a model")
    if len(found) > 1 and not options.conversation:
        complain(f"this is the first of {len(found)} conversations; --conversation picks another")
    # Other recorders leave keys in messages.
    redactor = redactor_for(settings.load(Path.cwd()))
    return _write(scenario.dump(found[number - 1], redactor.text))


def catalogue(options: Namespace) -> int:
    rows = catalogues.rows(options.name)
    if options.json == "-":
        return _write(json.dumps(rows, ensure_ascii=False, indent=2) + "\n")
    if options.json:
        try:
            Path(options.json).write_text(json.dumps(rows, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {options.json}: {error.strerror}") from None
    table = [list(row.values())[:3] for row in rows]
    widths = [max(len(row[column]) for row in table) for column in range(2)]
    for name, kind, summary in table:
        print(f"{name:<{widths[0]}}  {kind:<{widths[1]}}  {summary}")
    return 0


def schema(options: Namespace) -> int:
    return _write(json.dumps(scenario.json_schema(), ensure_ascii=False, indent=2) + "\n")


def version(options: Namespace) -> int:
    print(f"tooldrill {metadata.version('tooldrill')}")
    return 0
