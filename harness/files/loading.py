"""Opening a file as a scenario, a cassette, a log or a trace, whichever it is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from tooldrill.harness import settings
from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.scenario.script import Scenario
from tooldrill.mockserver.support import limits, values, yamlfile
from tooldrill.mockserver.support.errors import FileError

from . import incidents

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".har")
_TRAFFIC = (
    "a cassette, a list of messages, a request's body, or a trace from OpenTelemetry or Langfuse"
)
_TEXT_AROUND = (
    "has no request as plain JSON. Keep only the JSON of a log, without the text around it"
)
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")  # gzip, zip and zstd


def paths(given: Sequence[str]) -> Iterator[str]:
    """Replace each folder with the files in it that we can open."""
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
            raise FileError(name, "the folder has no .yaml, .yml, .json, .jsonl or .har file")
        yield from map(str, found)


def load(path: str) -> Scenario | Cassette:
    """Open a file of any kind. A log or a trace gives an `Incident`, which is a cassette."""
    document = _opened(path)
    if isinstance(document, Cassette):
        return document
    if _is_of_another_kind(document.data):
        raise FileError(path, f"is not a scenario, {_TRAFFIC}")
    built = scenario.build(document.data, path, document)
    line = document.line(["allow"]) if built.allow else None
    settings.check_allow(built.allow, f"{path}:{line}" if line else path)
    return built


def _is_of_another_kind(data: object) -> bool:
    """Recognise our own reports and baselines, which a folder of scenarios may well hold."""
    keys = values.as_dict(data).keys()
    return "tooldrill_baseline" in keys or keys >= {"ok", "counts", "runs"}


def load_traffic(path: str) -> Cassette:
    """Open a cassette, a log or a trace."""
    if not isinstance(found := _opened(path), Cassette):
        raise FileError(path, f"is not {_TRAFFIC}")
    return found


def _opened(path: str) -> Cassette | yamlfile.Document:
    content = yamlfile.read_bytes(path, limits.CASSETTE_BYTES)
    if content.startswith(_ARCHIVES):
        raise FileError(path, "is compressed. Unpack it first")
    if incident := incidents.of_file(path, content):
        return incident
    try:
        document = cassette.read(path, content)
    except FileError:
        if Path(path).suffix.lower() not in (".log", ".txt", ".jsonl"):
            raise
        raise FileError(path, _TEXT_AROUND) from None
    if cassette.is_cassette(document):
        return cassette.build(document)
    incident = incidents.of_data(path, document.data)
    if not incident and path.lower().endswith(".log"):  # `INFO app: {…}` is YAML by chance
        raise FileError(path, _TEXT_AROUND)
    return incident or document
