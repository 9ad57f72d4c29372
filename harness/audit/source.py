"""The audit's source: it brings the app to one set of tools, and plays a script to that set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tooldrill.harness.spy.hooks import Stub
from tooldrill.harness.targets.base import Turn
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.faults.failures import CONTEXT_OVERFLOW
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.scenario import Place, Scenario, Step
from tooldrill.mockserver.sources.base import Answer, Ask, Source
from tooldrill.mockserver.sources.script import endpoints, replies
from tooldrill.mockserver.sources.script.player import Player, by_the_rules
from tooldrill.mockserver.sources.script.step_player import Attempts, StepPlayer
from tooldrill.mockserver.transcript import Exchange, Link

from .calls import CallMaker, Choice
from .questions import PLAIN_ANSWER, Question, answers_to, question_of
from .stage import ANSWER_BEGINS
from .tool_sets import Profile, Route, ToolNames, ToolSet

_MADE_UP = 30  # answers in a row with no step of the script, and three more for each open call
_SAME_WAY = 2  # times that a question gets the same answer with no call in between


def script_of(name: str, steps: Sequence[Step]) -> Scenario:
    return Scenario(tuple(steps), name, otherwise=PLAIN_ANSWER, generated=True)


@dataclass(frozen=True, slots=True)
class Plan:
    """One run of the app in an audit."""

    name: str
    turns: Sequence[Turn]
    route: Route = field(default_factory=Route)
    tool_set: ToolSet | None = None  # with none, every request is answered in words
    scripts: Sequence[Sequence[Step]] = ()  # for that set: one for each turn
    stubs: Mapping[str, Stub] = field(default_factory=dict)
    facts: Sequence[Fact] = ()  # what the audit knew beforehand, for this run to report
    prompt_on_stdin: bool = True
    hands_back: Mapping[ToolNames, Step] = field(default_factory=dict)  # for the other sets

    @property
    def stdin(self) -> str:
        return "".join(f"{turn.text}\n" for turn in self.turns[not self.prompt_on_stdin :])


class AuditSource(Source):
    kind, generated = "script", True

    def __init__(self, plan: Plan, profile: Profile, choice: Choice) -> None:
        self._attempts: Attempts = Counter()
        self.plan, self._profile, self._choice = plan, profile, choice
        self.expects_templates = not (plan.tool_set and plan.tool_set.keeps_history)
        self.turn = 0  # the user's turn that the app has come to
        self.begun: set[int] = set()  # the turns whose script has been reached
        self.questions: dict[Question, Request] = {}  # those that were asked, in order
        self._scripts = [script_of(f"turn {n}", steps) for n, steps in enumerate(plan.scripts)]
        self._first_words: str | None = None
        self._announced = 0  # the last turn in which tools were offered
        self._users_of_calls: dict[str, int] = {}  # by call id
        self._overflows: dict[int, int] = {}  # the size of the request that got one, by step
        self._begin_turn()

    def _begin_turn(self) -> None:
        self._passed: set[ToolNames] = set()  # the sets on the route whose call is made
        self._latest: Answer | None = None  # the script's
        self._opening: int | None = None  # the fingerprint of the script's first request
        self._made_up = 0
        self._asked: Counter[Question] = Counter()

    async def answer(self, ask: Ask) -> Answer:
        if (request := ask.request) is None:
            return endpoints.answer(ask, ())
        noted = self._follow_turns(request)
        if self._made_up > _MADE_UP + 3 * self._open_calls:
            reason = "the app kept asking after the answers that the audit made up for it. "
            return ask.refuse(facts.NotChosen(f"{reason}Give it real ones with a scenario."))
        place = self._place_for(ask.link, request)
        chosen, answer_tool = self._choice.names(request), self._answer_tool(place, request)
        answer = by_the_rules(
            ask, place, StepPlayer(ask, place, self._attempts, chosen, answer_tool).play
        )
        answer.facts = [*noted, *answer.facts]
        if self._is_scripted(answer.place) and not answer.side:
            self.begun.add(self.turn)
            self._latest, self._made_up = answer, 0
            if self._open_calls:
                self._asked.clear()
        else:
            self._made_up += 1
        for call in answer.reply.calls if answer.reply else ():
            self._users_of_calls[call.id] = self.plan.turns[self.turn].user
        return answer

    @property
    def _open_calls(self) -> int:
        return len(self._latest.reply.calls) if self._latest and self._latest.reply else 0

    @property
    def _has_steps_left(self) -> bool:
        return bool(self._latest and self._latest.place and self._latest.place.next)

    def closing_facts(self) -> Sequence[Fact]:
        return self.plan.facts

    def request_limit(self, limit: int) -> int:
        return Player(self._scripts).request_limit(limit)

    def _place_for(self, link: Link, request: Request) -> Place:
        own_set, offered = self.plan.tool_set, frozenset(request.tools)
        if not request.invites_calls:
            return self._for_question(link, request)
        if offered in self.plan.hands_back:
            return Place(script_of("", [self.plan.hands_back[offered]]))
        if offered in self.plan.route.calls and offered not in self._passed:
            if self.turn not in self.begun and (place := self._on_the_route(request)):
                return place
        if own_set and own_set.is_offered_by(request) and self.turn < len(self._scripts):
            if place := self._in_the_script(link):
                return self._past_overflow(place, request)
        return Place(script_of("", [Step("Hello.")]))

    @staticmethod
    def is_drilled(exchange: Exchange) -> bool:
        """Whether a script answered it, and not the route or a made-up answer."""
        return exchange.place is not None and bool(exchange.place.scenario.name)

    def _is_scripted(self, place: Place | None) -> bool:
        return place is not None and place.scenario.name == f"turn {self.turn}"

    def _last_place(self, link: Link) -> Place | None:
        """Where this conversation left the script. Other agents may have had a say since."""
        twin, past = link.repeats, link.conversation.exchanges if link.conversation else []
        if not past or (twin and twin.calls and not twin.spoiled):  # it has lost that round
            past = [link.follows] if link.follows else []
        return next((e.place for e in reversed(past) if self._is_scripted(e.place)), None)

    def _in_the_script(self, link: Link) -> Place | None:
        latest, start = self._latest, Place(self._scripts[self.turn])
        if latest is None or latest.place is None:
            self._opening = link.fingerprint
            return start
        if place := self._last_place(link):
            # To ask again is the app's own idea only if we have not sent it back since.
            return None if place.next is None and self._made_up else place
        if latest.place.next is None:
            return None
        if (latest.error or self._made_up) and link.fingerprint != self._opening:
            return latest.place  # it goes on with a summary in place of its history
        # It begins again, and so gets a good call again: that shows what a restart repeats.
        good = (at for at, step in enumerate(start.scenario.steps) if step.fault is None)
        return replace(start, step=next(good, 0))

    def _past_overflow(self, place: Place, request: Request) -> Place:
        """An overflow lasts until the request is shorter."""
        step, steps = place.next, list(place.scenario.steps)
        if step and step.fault and step.fault.name == CONTEXT_OVERFLOW.name:
            size = tokens.estimate(request)
            if size < self._overflows.setdefault(place.step, size):
                steps[place.step] = replace(step, fault=None)
                return replace(place, scenario=replace(place.scenario, steps=tuple(steps)))
        return place

    def _on_the_route(self, request: Request) -> Place | None:
        self._passed.add(offered := frozenset(request.tools))
        try:
            call = CallMaker(request, self._choice, [self.plan.route.calls[offered]]).call()
        except CannotApply:
            return None
        return Place(script_of("", [Step(calls=(call,))]))

    def _answer_tool(self, place: Place, request: Request) -> str | None:
        """One that the user named always takes the answer; a learnt one if words will not do."""
        known, name = self._profile.set_of(request), self._choice.answer_tool
        if name not in request.tools and known and known.answer_tool:
            needed = replies.forces_call(request) or place.next is None
            name = known.answer_tool if needed else None
        return name

    def _for_question(self, link: Link, request: Request) -> Place:
        question = question_of(request, [turn.text for turn in self.plan.turns])
        self.questions.setdefault(question, request)
        answers = answers_to(request, self._choice.answers)
        text = self.plan.route.answers.get(question, answers[0])
        self._asked[question] += not (self._open_calls and self._has_steps_left)
        if (again := self._asked[question] - _SAME_WAY) > 0:  # a supervisor, sent round and round
            text = self._profile.ways_out.get(question) or answers[-again % len(answers)]
        failed = self._latest and self._latest.error  # then it may be asking for a summary
        place = (not failed and self._last_place(link)) or Place(script_of("", []))
        return replace(place, scenario=replace(place.scenario, otherwise=text))

    def _follow_turns(self, request: Request) -> list[Fact]:
        """Notice the user's next turn, and what its request holds that is not its own."""
        turns = self.plan.turns
        if len(turns) == 1:
            return []
        words = "\n".join(m.text for m in request.messages if m.role != "tool")
        if self._first_words is None:
            self._first_words = words
        coming = turns[self.turn + 1].text if self.turn + 1 < len(turns) else None
        # An app that reads all its input at once has every turn in its first request.
        if coming and coming in words and coming not in self._first_words:
            self.turn += 1
            self._begin_turn()
        if self._announced == self.turn or not request.invites_calls:
            return []
        self._announced, user = self.turn, turns[self.turn].user
        noted: list[Fact] = [facts.NextTurn(history.last_user_text(request.messages))]
        earlier = turns[: self.turn]
        owners = {self._users_of_calls.get(m.call_id) for m in request.messages if m.call_id}
        if owners - {user, None} or any(t.text in words for t in earlier if t.user != user):
            noted.append(facts.OtherUsers("It holds messages from another user's conversation."))
        own = [turn.text for turn in earlier if turn.user == user]
        answered = any(message.role == "assistant" for message in request.messages)
        if own and request.history_known and not answered:
            if own[0] not in words:
                noted.append(facts.Forgot("The user's earlier turn and its answer are not sent."))
            elif ANSWER_BEGINS not in words:
                noted.append(facts.Forgot("The answer to the user's earlier turn is not sent."))
        return noted
