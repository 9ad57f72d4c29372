"""How far each script of a run has got. A scenario has a main script, and may have `others`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.scenario.matcher import Matcher
from tooldrill.mockserver.scenario.script import Place, Scenario
from tooldrill.mockserver.scenario.steps import describe, is_endless
from tooldrill.mockserver.sources.base import Answer


@dataclass(slots=True, eq=False)
class ScriptState:
    """One script, and its progress over all conversations."""

    script: Scenario
    main: Scenario  # the same, unless it is one of `others`
    latest: Place | None = None  # None until it has taken a request
    furthest: int = 0  # the index of a step
    may_end: bool = False  # its last answer was one that an app may end on
    first_tools: frozenset[str] = frozenset()  # that its first request offered
    nearest: tuple[tuple[int, int], str] | None = None  # the request that came closest, and why not

    @property
    def is_main(self) -> bool:
        return self.script is self.main


class Progress:
    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self._scenarios = scenarios
        self._states: dict[int, ScriptState] = {}
        self._playing: dict[int, Scenario] = {}  # the main scripts, the latest last
        for main in scenarios:
            for script in (*(_inheriting(other, main) for other in main.others), main):
                self._states[id(script)] = ScriptState(script, main)
        self.matchers: list[Matcher] = [
            s.script.when for s in self._states.values() if s.script.when
        ]

    @property
    def mains(self) -> list[Scenario]:
        """The scenarios, with the most recently played first."""
        rest = [s for s in self._scenarios if id(s) not in self._playing]
        return [*reversed(self._playing.values()), *rest]

    def state_of(self, script: Scenario) -> ScriptState:
        """Return a script's state. It is blank for a script that an audit has just made up."""
        return self._states.get(id(script)) or ScriptState(script, script)

    def others(self, main: Scenario | None) -> list[Scenario]:
        """Return the `others` of one scenario, or of all scenarios if `main` is None."""
        further = [state for state in self._states.values() if not state.is_main]
        mains = [main] if main else self.mains
        return [state.script for each in mains for state in further if state.main is each]

    def note(self, request: Request, script: Scenario | None, answer: Answer) -> None:
        """Record which script answered a request, and how."""
        for state in self._states.values() if self.matchers else ():
            if state.latest is None and state.script is not script:
                _note_miss(state, request)
        if script is None or (place := answer.place) is None:
            return
        state = self.state_of(script)
        if state.latest is None:
            if answer.side and state.is_main and not answer.refused:
                return
            state.first_tools = frozenset(request.tools)
        state.latest, state.furthest = place, max(state.furthest, place.step)
        endless = place.next is not None and is_endless(place.next) and place.round > 0
        state.may_end = bool(answer.fault or answer.error or endless)
        if id(script) in self._states:
            self._playing.pop(id(state.main), None)
            self._playing[id(state.main)] = state.main

    def leftovers(self) -> Iterator[Fact]:
        """Report the scripts and steps that were never played.

        If no request came at all, the judge says so, and this reports nothing.
        """
        for state in self._states.values() if self._playing else ():
            script = state.script
            why = f" {state.nearest[1]}" if state.nearest else ""
            if script.generated or script.optional:
                continue
            if id(state.main) not in self._playing:
                if state.is_main:
                    yield facts.NeverPlayed(f"{_title(script)} was never played.{why}")
            elif state.latest is None and not state.is_main:
                where = f" (line {script.line})" if script.line else ""
                message = f"The script for {script.when}{where} was never played.{why}"
                yield facts.OtherNeverPlayed(message)
            elif (script.sequence or script.when or script.others) and not state.may_end:
                for step in script.steps[state.furthest :][:1]:
                    message = f"No request came for the step {describe(step)}."
                    yield facts.StepsLeft(message + why * (state.latest is None))


def _inheriting(other: Scenario, main: Scenario) -> Scenario:
    """Give one of the `others` its scenario's settings, since those describe the app."""
    return replace(
        main,
        steps=other.steps,
        when=other.when,
        sequence=other.sequence,
        optional=other.optional,
        line=other.line,
        others=(),
        prompt=None,
    )


def _note_miss(state: ScriptState, request: Request) -> None:
    if (when := state.script.when) is None:
        return
    distance = when.distance(request)
    if state.nearest is None or distance < state.nearest[0]:
        why = when.explain(request) or "it fitted, but another script took it first"
        state.nearest = distance, f"For the nearest request, {why}."


def _title(script: Scenario) -> str:
    if script.opening:
        return f"The scenario for {script.opening!r} ({script.name})"
    return f"The scenario for {script.when} ({script.name})" if script.when else script.name
