"""The scripts of a run: each scenario's main one and its `others`, and how far each has got."""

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
class Role:
    """One script, and what has become of it over all conversations."""

    script: Scenario
    main: Scenario  # the same, unless it is one of `others`
    latest: Place | None = None  # None until it has taken a request
    furthest: int = 0  # the index of a step
    excused: bool = False  # its last answer was one that an app may end on
    first_tools: frozenset[str] = frozenset()  # that its first request offered
    nearest: tuple[tuple[int, int], str] | None = None  # the request that came closest, and why not

    @property
    def is_main(self) -> bool:
        return self.script is self.main


class Cast:
    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self._scenarios = scenarios
        self._roles: dict[int, Role] = {}
        self._playing: dict[int, Scenario] = {}  # the main scripts, the latest last
        for main in scenarios:
            for script in (*(_inheriting(other, main) for other in main.others), main):
                self._roles[id(script)] = Role(script, main)
        self.matchers: list[Matcher] = [
            r.script.when for r in self._roles.values() if r.script.when
        ]

    @property
    def mains(self) -> list[Scenario]:
        """The scenarios, those that were last playing first."""
        rest = [s for s in self._scenarios if id(s) not in self._playing]
        return [*reversed(self._playing.values()), *rest]

    def role(self, script: Scenario) -> Role:
        """A script that a subclass of the player made up has no past."""
        return self._roles.get(id(script)) or Role(script, script)

    def others(self, main: Scenario | None) -> list[Scenario]:
        """Those of one scenario, or with None those of all."""
        further = [role for role in self._roles.values() if not role.is_main]
        mains = [main] if main else self.mains
        return [role.script for each in mains for role in further if role.main is each]

    def note(self, request: Request, script: Scenario | None, answer: Answer) -> None:
        """Take note of how a request was answered, and by which script."""
        for role in self._roles.values() if self.matchers else ():
            if role.latest is None and role.script is not script:
                _note_miss(role, request)
        if script is None or (place := answer.place) is None:
            return
        role = self.role(script)
        if role.latest is None:
            if answer.side and role.is_main and not answer.refused:
                return
            role.first_tools = frozenset(request.tools)
        role.latest, role.furthest = place, max(role.furthest, place.step)
        endless = place.next is not None and is_endless(place.next) and place.round > 0
        role.excused = bool(answer.fault or answer.error or endless)
        if id(script) in self._roles:
            self._playing.pop(id(role.main), None)
            self._playing[id(role.main)] = role.main

    def leftovers(self) -> Iterator[Fact]:
        """What was never played. With no request at all, that is the one thing to say."""
        for role in self._roles.values() if self._playing else ():
            script = role.script
            why = f" {role.nearest[1]}" if role.nearest else ""
            if script.generated or script.optional:
                continue
            if id(role.main) not in self._playing:
                if role.is_main:
                    yield facts.NeverPlayed(f"{_title(script)} was never played.{why}")
            elif role.latest is None and not role.is_main:
                where = f" (line {script.line})" if script.line else ""
                message = f"The script for {script.when}{where} was never played.{why}"
                yield facts.OtherNeverPlayed(message)
            elif (script.sequence or script.when or script.others) and not role.excused:
                for step in script.steps[role.furthest :][:1]:
                    message = f"No request came for the step {describe(step)}."
                    yield facts.StepsLeft(message + why * (role.latest is None))


def _inheriting(other: Scenario, main: Scenario) -> Scenario:
    """What a scenario says of the app holds for each of its scripts."""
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


def _note_miss(role: Role, request: Request) -> None:
    if (when := role.script.when) is None:
        return
    distance = when.distance(request)
    if role.nearest is None or distance < role.nearest[0]:
        why = when.explain(request) or "it fitted, but another script took it first"
        role.nearest = distance, f"For the nearest request, {why}."


def _title(script: Scenario) -> str:
    if script.opening:
        return f"The scenario for {script.opening!r} ({script.name})"
    return f"The scenario for {script.when} ({script.name})" if script.when else script.name
