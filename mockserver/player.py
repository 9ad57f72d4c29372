"""The source that plays scenarios."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from . import dialects, history, rules, values
from .model import Request
from .scenario import Place, Scenario
from .transcript import Exchange
from .turn import Attempts, Turn, opening


class Player:
    """Answers each request with the next step of its conversation's scenario."""

    def __init__(self, scenarios: Sequence[Scenario], *, restart: bool = False) -> None:
        self.scenarios = scenarios
        self.react = any(scenario.dialect == "react" for scenario in scenarios)
        self.context_limit: int | None = None
        self.attempts: Attempts = Counter()
        self.may_call: Collection[str] | None = None  # the only tools that a forced call may name
        self._restart = restart  # a new question in a finished chat starts a scenario again

    def answer(self, exchange: Exchange, request: Request, context: rules.Context) -> Turn:
        """Fill in the exchange. The turn has the reply's bytes."""
        place, store = self._place(exchange, request), context.store
        turn = Turn(self.attempts, exchange, request, store, place or Place(Scenario(())))
        scenario, turn.may_call = turn.place.scenario, self.may_call
        limit = self.context_limit or scenario.context_limit
        context = rules.Context(store, limit, (*context.off, *scenario.rules_off))
        exchange.violations = rules.check(request, context)
        if refusal := next((v for v in exchange.violations if v.rule.refuses), None):
            exchange.error, exchange.refused = refusal.error, True
            turn.wire = dialects.render_error(refusal.error)
        elif place is None:
            self._unmatched(turn)
        else:
            turn.play()
        exchange.place = turn.place
        return turn

    def pick(self, request: Request) -> Scenario | None:
        """The scenario for a conversation that opens with this request."""
        if len(self.scenarios) == 1:
            return self.scenarios[0]
        asked = values.folded(history.last_user_text(request.messages))
        fitting = [s for s in self.scenarios if values.folded(opening(s)) in asked]
        return max(fitting, key=lambda s: len(opening(s)), default=None)

    def _unmatched(self, turn: Turn) -> None:
        spare = next((s for s in self.scenarios if s.otherwise is not None), None)
        if spare and not turn.request.tools:
            turn.place = Place(spare)
            turn.aside("side_request", "")
            return
        asked = values.clip(history.last_user_text(turn.request.messages))
        prompts = values.clip(", ".join(repr(opening(s)) for s in self.scenarios), 300)
        turn.side = True
        turn.refuse("no_scenario", f"No scenario's prompt is in {asked!r}. They are {prompts}.")

    def _place(self, exchange: Exchange, request: Request) -> Place | None:
        follows, twin, conversation = exchange.follows, exchange.repeats, exchange.conversation
        last = conversation.exchanges[-1] if conversation else follows
        if twin and twin.calls and not twin.spoiled:
            last = follows  # the app has lost that round, so it gets it again
        place = last.place if last else None
        asks_anew = request.tools and any(m.role == "user" for m in exchange.added)
        if place is None or (place.next is None and self._restart and asks_anew):
            scenario = self.pick(request)
            return Place(scenario) if scenario else None
        if not exchange.results or follows is None or follows.place is None:
            return place
        known = dict(place.results)
        specs = dict(zip(map(id, follows.calls), follows.place.sent, strict=False))
        for result in exchange.results:
            value = known[result.call.name] = history.value_of(result)
            if (spec := specs.get(id(result.call))) and spec.label:
                known[spec.label] = value
        return Place(place.scenario, place.step, place.round, place.call, known)
