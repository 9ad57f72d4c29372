"""What a file says about the app's tools: which are called, and what they gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tooldrill.harness.settings import Settings
from tooldrill.mockserver.cassette import matching
from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.conversations import pairing
from tooldrill.mockserver.scenario import Scenario
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange


def _exchanges_in(cassette: Cassette) -> Sequence[Exchange]:
    from . import convert  # late, since every drill imports this module and few need that one

    return convert.transcript(cassette).exchanges


def recorded(cassette: Cassette) -> dict[str, list[tuple[Any, str]]]:
    """Return the arguments and the result of each well-formed call, by the tool's name."""
    exchanges = _exchanges_in(cassette)
    results = {id(result.call): result for each in exchanges for result in each.link.results}
    found: dict[str, list[tuple[Any, str]]] = {}
    for result in results.values():
        if not result.call.flaw:
            is_bare = result.via in ("message", "unpaired")
            value = result.text if is_bare else pairing.value_of(result)
            text = value if isinstance(value, str) else values.dumps(value)
            found.setdefault(result.call.name, []).append(
                (values.read(result.call.arguments), text)
            )
    return found


def lenient(settings: Settings) -> Settings:
    """Return the settings for --replay-tools, under which a changed result only warns.

    A cassette has the text that the app made of each value. An app that wraps a value in words of
    its own will wrap that text a second time.
    """
    return replace(settings, loose=(*settings.loose, matching.RESULTS))


def called(file: Scenario | Cassette) -> set[str]:
    if isinstance(file, Cassette):
        return {call.name for each in _exchanges_in(file) for call in each.calls}
    steps = (step for script in (file, *file.others) for step in script.steps)
    return {call.name for step in steps for call in step.calls}
