"""Choosing the scenario for a request, and the step within it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.conversations import history, pairing
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.scenario.matcher import nearest_miss
from tooldrill.mockserver.scenario.references import Ambiguous
from tooldrill.mockserver.scenario.script import Place, Scenario
from tooldrill.mockserver.sources.base import Answer, Ask, Source
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import UNLINKED, Conversation, Link

from . import endpoints
from .progress import Progress
from .step_player import Attempts, StepPlayer

_NO_STEPS = Scenario(())


class Player(Source):
    """Answers each request with the next step of its conversation's scenario."""

    kind = "script"

    def __init__(self, scenarios: Sequence[Scenario], *, restart: bool = False) -> None:
        """With `restart`, a new question in a finished chat starts a scenario again."""
        self.scenarios, self._restart = scenarios, restart
        self.expects_react = any(scenario.dialect == "react" for scenario in scenarios)
        self.generated = any(scenario.generated for scenario in scenarios)
        self.allow = [check for scenario in scenarios for check in scenario.allow]
        self._attempts: Attempts = Counter()
        self._progress = Progress(scenarios)

    async def answer(self, ask: Ask) -> Answer:
        if (request := ask.request) is None:
            return endpoints.answer(ask, self._progress.mains)
        place = self._place(ask.link, request)

        def play() -> Answer:
            playing = place or self._fallback(request)
            return self._play(ask, request, playing) if playing else self._unmatched(ask, request)

        answer = refuse_or_play(ask, place or Place(_NO_STEPS), play)
        self._progress.note(request, place.scenario if place else None, answer)
        return answer

    def request_limit(self, limit: int) -> int:
        for scenario in self.scenarios:
            steps = [step for script in (scenario, *scenario.others) for step in script.steps]
            length = sum((step.repeat or 1) * max(1, len(step.calls)) for step in steps)
            limit = length + 10 if length >= limit else limit
        return limit

    def forget(self) -> None:
        self._attempts.clear()

    def closing_facts(self) -> list[Fact]:
        return list(self._progress.leftovers())

    def may_continue(self, request: Request, conversation: Conversation) -> bool:
        place = conversation.exchanges[-1].place if self._progress.matchers else None
        return place is None or self._script_for(request, place) is place.scenario

    def pick(self, request: Request) -> Scenario | None:
        """Choose the scenario for a conversation that opens with this request."""
        if len(self.scenarios) == 1:
            return self.scenarios[0]
        asked = values.folded(history.last_user_text(request.messages))

        def rank(scenario: Scenario) -> tuple[bool, int, int]:
            prompt = len(scenario.opening) if values.folded(scenario.opening) in asked else -1
            return bool(scenario.when), prompt, len(scenario.when.entries) if scenario.when else 0

        fitting = [s for s in self.scenarios if (_fits(s, request) if s.when else rank(s)[1] >= 0)]
        return max(fitting, key=rank, default=None)

    def _script_for(self, request: Request, place: Place | None) -> Scenario | None:
        """Choose the script that takes a request, given where its conversation stands."""
        main = self._progress.state_of(place.scenario).main if place else None
        if not self._progress.matchers:
            return main or self.pick(request)
        if main is None or not (main.when and _fits(main, request, begun=True)):
            picked = self.pick(request)
            awaits_user = place and place.next and place.next.user is not None
            if main is None or main.when or (picked and picked.when and not awaits_user):
                main, place = picked, place if picked is main else None
        for other in self._progress.others(main):
            under_way = place is not None and place.scenario is other and place.next is not None
            if _fits(other, request, begun=under_way):
                return other
        return main if main and _fits(main, request, begun=place is not None) else None

    def _fallback(self, request: Request) -> Place | None:
        """Place a side request that fits no prompt in a scenario that has `otherwise`."""
        fallback = next((s for s in self.scenarios if s.otherwise is not None), None)
        return Place(fallback, len(fallback.steps)) if fallback and not request.tools else None

    def _unmatched(self, ask: Ask, request: Request) -> Answer:
        said = [nearest_miss(self._progress.matchers, request)]
        if by_prompt := [repr(s.opening) for s in self.scenarios if not s.when]:
            asked = values.clip(history.last_user_text(request.messages))
            prompts = values.clip(", ".join(by_prompt), 300)
            said.insert(0, f"No scenario's prompt is in {asked!r}. They are {prompts}.")
        else:
            said.insert(0, "The request fits no script.")
        answer = ask.refuse(facts.NoScenario(" ".join(said).strip()))
        answer.side, answer.place = True, Place(_NO_STEPS)
        return answer

    def _place(self, link: Link, request: Request) -> Place | None:
        follows, earlier_try, conversation = link.follows, link.repeats, link.conversation
        last = conversation.exchanges[-1] if conversation else follows
        if earlier_try and earlier_try.calls and not earlier_try.may_be_retried:
            last = follows  # the app has lost that round, so it gets it again
        elif (
            earlier_try
            and earlier_try.delivered
            and earlier_try.fault
            and earlier_try.place
            and not earlier_try.place.next
        ):
            if earlier_try.reply and earlier_try.reply.finish and not earlier_try.calls:
                last = follows  # the last answer was cut short, and it would be again
        before = last.place if last else None
        if (script := self._script_for(request, before)) is None:
            return None
        place = self._last_place(script, link, before)
        if place and place.next is None and self._restart and _asks_anew(link, request):
            return self._afresh(request)
        place = place or Place(script)
        if before is None or (before is place and not link.results):
            return place
        known = {**place.results, **before.results, **_results(link)}
        return Place(script, place.step, place.round, place.call, known, made=place.made)

    def _afresh(self, request: Request) -> Place | None:
        if (script := self._script_for(request, None)) is None:
            return None
        place = self._last_place(script, UNLINKED, None)
        return place if place and place.next else Place(script)

    def _last_place(self, script: Scenario, link: Link, before: Place | None) -> Place | None:
        """Find where a script last stood. `before` is the last place in the conversation."""
        if script.sequence and not (link.repeats and link.repeats.lost):
            latest = self._progress.state_of(script).latest
            return latest and replace(latest, sent=(), expected=())
        if before is None or before.scenario is script:
            return before
        past = link.conversation.exchanges if link.conversation else []
        return next((e.place for e in past[::-1] if e.place and e.place.scenario is script), None)

    def _is_another_callers(self, place: Place, link: Link, request: Request) -> bool:
        """Say whether an opening request comes from another caller, and so gets `otherwise`."""
        script = place.scenario
        if link.basis != "opening" or script.otherwise is None or script.when or script.sequence:
            return False
        known = self._progress.state_of(script).first_tools
        if script.generated or not known or known & request.tools.keys():
            return False
        return not request.tools or any(c.name in known for c in script.steps[0].calls)

    def _play(self, ask: Ask, request: Request, place: Place) -> Answer:
        script, link = place.scenario, ask.link
        if self._is_another_callers(place, link, request):
            place = Place(script, len(script.steps))
        answer = StepPlayer(ask, place, self._attempts).play()
        if not self._progress.matchers:
            return answer
        if self._progress.state_of(script).is_main:
            return self._with_nearest_miss(ask, request, answer)
        # A request for a title or a supervisor's choice quotes a conversation, but is not its turn.
        head = link.conversation.exchanges[-1].place if link.conversation else None
        if head and head.scenario is not script and not (request.tools or link.results):
            answer.side = answer.side or script.sequence or len(script.steps) == 1
        return answer

    def _with_nearest_miss(self, ask: Ask, request: Request, answer: Answer) -> Answer:
        """Name the nearest `when` in a refusal: the request may be for another script."""
        for index, fact in enumerate(answer.facts):
            if isinstance(fact, facts.ScriptEnded | facts.UserTurn | facts.NotOffered):
                miss = nearest_miss(self._progress.matchers, request)
                told = replace(fact, message=f"{fact.message} {miss}".strip())
                answer.facts = [*answer.facts[:index], told, *answer.facts[index + 1 :]]
                if answer.error:
                    answer.error = told.as_error()
                    answer.wire = ask.error_wire(answer.error)
        return answer


def refuse_or_play(ask: Ask, place: Place, play: Callable[[], Answer]) -> Answer:
    """Refuse the request if the real API would, and otherwise play the script."""
    assert ask.request is not None
    context, scenario = ask.context, place.scenario
    if scenario.context_limit or scenario.rules_off:
        context = replace(
            context, limit=scenario.context_limit, off=(*context.off, *scenario.rules_off)
        )
    violations = dialects.check(ask.request, context)
    if refusal := next((v.error for v in violations if v.rule.refuses), None):
        answer = Answer(ask.error_wire(refusal), error=refusal, refused=True, place=place)
    else:
        answer = play()
    answer.violations = violations
    return answer


def _fits(script: Scenario, request: Request, *, begun: bool = False) -> bool:
    """Say whether a request fits a script's `when`. Once it has begun, `user` may differ."""
    failed = script.when.failures(request) if script.when else {}
    return not failed or (begun and failed.keys() == {"user"})


def _asks_anew(link: Link, request: Request) -> bool:
    asks = bool(request.tools) and any(m.role == "user" for m in link.added)
    return asks or link.basis == "opening"


def _results(link: Link) -> dict[str, Any]:
    """Return the results that a request brings, by tool name and by label."""
    follows, known = link.follows, {}
    if follows is not None and follows.place is not None:
        specs = dict(zip(map(id, follows.calls), follows.place.sent, strict=False))
        for result in link.results:
            value = pairing.value_of(result)
            if result.other_readings:
                value = Ambiguous(value, list(map(values.read, result.other_readings)))
            known[result.call.name] = value
            if (spec := specs.get(id(result.call))) and spec.label:
                known[spec.label] = value
    return known
