"""Telling a cassette or a scenario from any other file, before it is replaced."""

from __future__ import annotations

import re
from pathlib import Path

from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.support.outfile import Kind
from tooldrill.mockserver.support.yamlfile import LFS_POINTER

_NOT_DATA = re.compile(rb"^(?:\xef\xbb\xbf|(?:#|---|[<=>|]{7}).*\n|\r?\n)+", re.MULTILINE)
_OUR_START = re.compile(rb"version: \d+\r?\nmetadata:\r?\n +tooldrill:")
_VCRPY_START = re.compile(rb"interactions:\r?\n *- request:\r?\n(?:.*\n)? +uri: ", re.DOTALL)
_CASSETTE_KEYS = {"interactions", "http_interactions", "version", "metadata", "recorded_with"}


def _is_cassette(path: Path, head: bytes) -> bool:
    """Recognise a cassette by its start alone, so that a damaged one can be recorded again."""
    start = _NOT_DATA.sub(b"", head)
    if _OUR_START.match(start) or _VCRPY_START.match(start):
        return True
    if head.startswith(LFS_POINTER):
        return path.suffix.lower() in (".yaml", ".yml")
    try:
        document = cassette.read(str(path))
        return bool(cassette.build(document).interactions) or set(document.data) <= _CASSETTE_KEYS
    except UsageError:
        return False


def _is_scenario(path: Path, head: bytes) -> bool:
    try:
        document = cassette.read(str(path))
        scenario.build(document.data, str(path), document)
    except UsageError:
        return False
    return True


CASSETTE = Kind("a cassette", _is_cassette)
SCENARIO = Kind("a scenario", _is_scenario)
