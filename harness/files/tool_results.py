"""What a file says about the app's tools: which are called, and what they gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tooldrill.harness.settings import Settings
from tooldrill.mockserver.cassette import matching
from tooldrill.mockserver.cassette.interactions import Cassette
from tooldrill.mockserver.conversations import pairing
from tooldrill.mockserver.scenario import UNSET, CallSpec, Scenario, results
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange


def _exchanges_in(cassette: Cassette) -> Sequence[Exchange]:
    from . import convert  # late, since every drill imports this module and few need that one

    return convert.transcript(cassette).exchanges


def recorded(cassette: Cassette) -> dict[str, list[tuple[Any, str]]]:
    """Return the arguments and the result of each well-formed call, by the tool's name."""
    exchanges = _exchanges_in(cassette)
    by_call = {id(result.call): result for each in exchanges for result in each.link.results}
    found: dict[str, list[tuple[Any, str]]] = {}
    for result in by_call.values():
        if not result.call.flaw:
            is_bare = result.via in ("message", "unpaired")
            value = result.text if is_bare else pairing.value_of(result)
            arguments = values.read(result.call.arguments)
            found.setdefault(result.call.name, []).append((arguments, values.text_or_json(value)))
    return found


def scripted(*scenarios: Scenario) -> dict[str, list[tuple[Any, str]]]:
    """Return the same for each call that is to run and has a `returns`, for its stub to give."""
    found: dict[str, list[tuple[Any, str]]] = {}
    for call in (call for each in scenarios for call in _calls_in(each)):
        is_to_run = call.runs != 0 and call.raw_args is None and not (call.fault or call.mcp)
        if is_to_run and call.returns is not UNSET:
            text = values.text_or_json(results.example_of(call.returns))
            found.setdefault(call.name, []).append((call.args, text))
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
    return {call.name for call in _calls_in(file)}


def _calls_in(scenario: Scenario) -> list[CallSpec]:
    steps = (step for script in (scenario, *scenario.others) for step in script.steps)
    return [call for step in steps for call in step.calls]
