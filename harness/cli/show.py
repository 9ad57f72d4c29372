"""The commands that only print: `convert`, the catalogues and `schema`."""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from tooldrill.harness import settings
from tooldrill.harness.files import loading
from tooldrill.harness.files.convert import UNNAMED, scenarios
from tooldrill.harness.files.incidents import Incident
from tooldrill.harness.run import redactor_for
from tooldrill.mockserver import scenario
from tooldrill.mockserver.cassette import Cassette, completeness
from tooldrill.mockserver.support import outfile, values
from tooldrill.mockserver.support.errors import FileError

from . import catalogues
from .stderr import complain


def _write(text: str) -> int:
    """Print as UTF-8 whatever the locale, since this output is usually saved to a file."""
    sys.stdout.buffer.write(values.encode(text))
    return 0


def convert(options: Namespace) -> int:
    tape = loading.load_traffic(options.cassette)
    for note in _gaps_in(tape):
        complain(note)
    redactor = redactor_for(settings.load(Path.cwd()))  # other recorders leave keys in messages
    found = scenarios(tape, redactor)
    number = options.conversation or 1
    if number > len(found):
        cause = f"has {len(found)} conversations in which a model answered, so no number {number}"
        raise FileError(options.cassette, cause if found else "holds no reply from a model")
    if len(found) > 1 and not options.conversation:
        complain(f"this is the first of {len(found)} conversations; --conversation picks another")
    chosen = found[number - 1]
    if any(call.name == UNNAMED for step in chosen.steps for call in step.calls):
        complain(f"a call has no name, which a scenario cannot express. It is called `{UNNAMED}`")
    return _write(scenario.dump(chosen, redactor.text))


def _gaps_in(tape: Cassette) -> Iterator[str]:
    """Say what the scenario will lack."""
    for place, each in enumerate(tape.interactions, 1):
        if isinstance(tape, Incident):
            if each.status != 200:
                yield f"request {place} got a {each.status}. Add a `fault` step to repeat that"
        # A browser often saves a HAR file without the bodies of its streams.
        elif request := each.read()[0] if each.status == 200 else None:
            if completeness.flaw(each, request, measured=True):
                yield f"the reply in exchange {place} is missing or damaged, so a step may be too"
    yield from tape.notes if isinstance(tape, Incident) else ()


def catalogue(options: Namespace) -> int:
    rows = catalogues.rows(options.name)
    if options.json == "-":
        return _write(json.dumps(rows, ensure_ascii=False, indent=2) + "\n")
    if options.json:
        first_keys = tuple(key.encode() for key in rows[0])[:2]
        start = re.compile(rb'\[\s*\{\s*"%b": "[\w.]+",\s*"%b":' % first_keys)
        kind = outfile.Kind(f"a list of {options.name}", lambda _, head: bool(start.match(head)))
        outfile.write(Path(options.json), (json.dumps(rows, indent=2) + "\n").encode(), kind)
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
