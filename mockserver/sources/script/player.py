"""Which scenario a request gets, and where in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.conversations import history, pairing
from tooldrill.mockserver.dialects.rules import Context
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.scenario.script import Place, Scenario
from tooldrill.mockserver.sources.base import Answer, Ask, Source
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Link

from .step_player import Attempts, StepPlayer

_NO_STEPS = Scenario(())


class Player(Source):
    """Answers each request with the next step of its conversation's scenario."""

    kind = "script"

    def __init__(
        self,
        scenarios: Sequence[Scenario],
        *,
        restart: bool = False,
        may_call: Collection[str] | None = None,
    ) -> None:
        """With `restart`, a new question in a finished chat starts a scenario again.

        `may_call` are the only tools that a forced call may name.
        """
        self.scenarios, self.may_call, self._restart = scenarios, may_call, restart
        self.expects_react = any(scenario.dialect == "react" for scenario in scenarios)
        self.generated = any(scenario.generated for scenario in scenarios)
        self.allow = [check for scenario in scenarios for check in scenario.allow]
        self._attempts: Attempts = Counter()

    async def answer(self, ask: Ask) -> Answer:
        if (request := ask.request) is None:
            return _not_for_the_model(ask)
        place = self._place(ask.link, request)
        scenario = place.scenario if place else _NO_STEPS
        context = ask.context
        if scenario.context_limit or scenario.rules_off:
            context = Context(
                context.memory, scenario.context_limit, (*context.off, *scenario.rules_off)
            )
        violations = dialects.check(request, context)
        if refusal := next((v.error for v in violations if v.rule.refuses), None):
            answer = Answer(
                ask.error_wire(refusal), error=refusal, refused=True, place=place or Place(scenario)
            )
        elif place := place or self._spare(request):
            answer = StepPlayer(ask, place, self._attempts, self.may_call).play()
        else:
            answer = self._unmatched(ask, request)
        answer.violations = violations
        return answer

    def request_limit(self, limit: int) -> int:
        for scenario in self.scenarios:
            length = sum((step.repeat or 1) * max(1, len(step.calls)) for step in scenario.steps)
            limit = length + 10 if length >= limit else limit
        return limit

    def forget(self) -> None:
        self._attempts.clear()

    def pick(self, request: Request) -> Scenario | None:
        """The scenario for a conversation that opens with this request."""
        if len(self.scenarios) == 1:
            return self.scenarios[0]
        asked = values.folded(history.last_user_text(request.messages))
        fitting = [s for s in self.scenarios if values.folded(s.opening) in asked]
        return max(fitting, key=lambda s: len(s.opening), default=None)

    def _spare(self, request: Request) -> Place | None:
        """For a side request that has no scenario's prompt: the end of one that answers those."""
        spare = next((s for s in self.scenarios if s.otherwise is not None), None)
        return Place(spare, len(spare.steps)) if spare and not request.tools else None

    def _unmatched(self, ask: Ask, request: Request) -> Answer:
        asked = values.clip(history.last_user_text(request.messages))
        prompts = values.clip(", ".join(repr(s.opening) for s in self.scenarios), 300)
        answer = ask.refuse(
            facts.NoScenario(f"No scenario's prompt is in {asked!r}. They are {prompts}.")
        )
        answer.side, answer.place = True, Place(_NO_STEPS)
        return answer

    def _place(self, link: Link, request: Request) -> Place | None:
        follows, twin, conversation = link.follows, link.repeats, link.conversation
        last = conversation.exchanges[-1] if conversation else follows
        if twin and twin.calls and not twin.spoiled:
            last = follows  # the app has lost that round, so it gets it again
        place = last.place if last else None
        asks_anew = request.tools and any(m.role == "user" for m in link.added)
        if place is None or (place.next is None and self._restart and asks_anew):
            scenario = self.pick(request)
            return Place(scenario) if scenario else None
        if not link.results or follows is None or follows.place is None:
            return place
        known = dict(place.results)
        specs = dict(zip(map(id, follows.calls), follows.place.sent, strict=False))
        for result in link.results:
            value = known[result.call.name] = pairing.value_of(result)
            if (spec := specs.get(id(result.call))) and spec.label:
                known[spec.label] = value
        return Place(place.scenario, place.step, place.round, place.call, known)


def _not_for_the_model(ask: Ask) -> Answer:
    if ask.dialect and isinstance(ask.unreadable, facts.NotJson):
        error = ask.dialect.not_json()
        return Answer(ask.error_wire(error), error=error, facts=[ask.unreadable])
    if ask.unreadable:
        return ask.refuse(ask.unreadable)
    if wire := dialects.unscripted(ask.incoming):
        return Answer(wire)
    endpoint = f"{ask.incoming.method} {ask.incoming.path}"
    return ask.refuse(facts.Unserved(f"{endpoint} is not an endpoint that a scenario can answer."))
