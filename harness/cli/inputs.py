"""What a command is given: its files and its settings."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.cassette import Cassette
from tooldrill.mockserver.errors import FileError
from tooldrill.mockserver.scenario import Scenario

from .. import settings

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


def settings_of(options: Namespace) -> settings.Settings:
    found = settings.load(Path.cwd()).adding(
        allow=options.allow,
        rules_off=options.rule_off,
        redact=options.redact,
        ignore=options.ignore,
    )
    return replace(
        found,
        timeout=options.timeout or found.timeout,
        max_requests=options.max_requests or found.max_requests,
        warnings_fail=options.warnings_fail or found.warnings_fail,
    )


def judging_flags(options: Namespace) -> list[str]:
    """Those that a command must keep in order to repeat a run."""
    flags = ["--warnings-fail"] if options.warnings_fail else []
    for name in ("allow", "rule_off", "ignore", "gives_up_with", "timeout", "max_requests"):
        value = getattr(options, name)
        for each in value if isinstance(value, list) else filter(None, [value]):
            flags.append(f"--{name.replace('_', '-')}={each}")
    return flags
