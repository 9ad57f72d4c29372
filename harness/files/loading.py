"""Opening a file as a scenario or as a cassette, whichever it is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from tooldrill.harness import settings
from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.scenario.script import Scenario
from tooldrill.mockserver.support.errors import FileError

_SUFFIXES = (".yaml", ".yml", ".json", ".har")


def paths(given: Sequence[str]) -> Iterator[str]:
    for name in given:
        if not Path(name).is_dir():
            yield name
            continue
        found = [
            path
            for path in sorted(Path(name).rglob("*"))
            if path.suffix.lower() in _SUFFIXES
            and path.is_file()
            and not any(part.startswith(".") for part in path.relative_to(name).parts)
        ]
        if not found:
            raise FileError(name, "the folder has no .yaml, .yml, .json or .har file")
        yield from map(str, found)


def load(path: str) -> Scenario | Cassette:
    document = cassette.read(path)
    if cassette.is_cassette(document):
        return cassette.build(document)
    built = scenario.build(document.data, path, document)
    line = document.line(["allow"]) if built.allow else None
    settings.check_allow(built.allow, f"{path}:{line}" if line else path)
    return built
