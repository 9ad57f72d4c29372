"""The audit's source: it brings the app to one set of tools, and plays a script to that set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from tooldrill.harness.judge.control import Control, DrillSource
from tooldrill.harness.spy.hooks import Stub
from tooldrill.harness.targets.base import Turn
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.dialects import FAULTS, tokens
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.faults.failures import CONTEXT_OVERFLOW
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.scenario import FaultSpec, Place, Scenario, Step
from tooldrill.mockserver.scenario.steps import is_endless
from tooldrill.mockserver.schema import validation
from tooldrill.mockserver.sources.base import Answer, Ask
from tooldrill.mockserver.sources.script import endpoints, replies
from tooldrill.mockserver.sources.script.player import Player, refuse_or_play
from tooldrill.mockserver.sources.script.step_player import Attempts, StepPlayer
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange, Link

from .builder import ANSWER_BEGINS
from .calls import CallMaker, Choice
from .questions import PLAIN_ANSWER, Question, answers_to, question_of
from .tool_sets import Profile, Route, ToolNames, ToolSet
from .waits import Stopwatch

_MADE_UP = 30  # answers in a row with no step of the script, and three more for each open call
_SAME_WAY = 2  # times that a question gets the same answer with no call in between
# A history that doubles in each turn would soon take minutes to send, so the drill ends there.
_MOST_MESSAGES, _MORE_A_REQUEST = 2000, 10
_FIRST_MARKER = 1_000_000  # of our words, above any in a call
# Under an endless model, usage grows by so many tokens a request, from this request on. That trips
# an app's budget of tokens, and leaves room to learn its cap on rounds first.
_GROWTH, _GROWS_FROM = 10_000, 13


def script_of(name: str, steps: Sequence[Step]) -> Scenario:
    return Scenario(tuple(steps), name, otherwise=PLAIN_ANSWER, generated=True)


def _fails(step: Step) -> bool:
    return step.fault is not None and FAULTS[step.fault.name].effect == "failure"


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
    control: Control = field(default_factory=Control)  # what it is compared with
    waived: frozenset[str] = frozenset()  # rules that are off
    new_round: Callable[[], Step] | None = None  # makes each round of the step that never ends
    side_fault: FaultSpec | None = None  # for the first answer to each question
    insists: bool = False  # each question always gets the same answer
    may_be_declined: bool = False  # the app may give up on its valid calls
    not_before: float = 0  # by the monotonic clock
    cold: bool = False  # a Python command starts from nothing, and is not forked

    @property
    def stdin(self) -> str:
        return "".join(f"{turn.text}\n" for turn in self.turns[not self.prompt_on_stdin :])


class AuditSource(DrillSource):
    kind, generated = "script", True

    def __init__(self, plan: Plan, profile: Profile, choice: Choice) -> None:
        self._attempts: Attempts = Counter()
        self.plan, self._profile, self._choice = plan, profile, choice
        self.expects_templates = not (plan.tool_set and plan.tool_set.keeps_history)
        self.turn = 0  # the user's turn that the app has come to
        self.begun: set[int] = set()  # the turns whose script has been reached
        self.questions: dict[Question, Request] = {}  # those that were asked, in order
        self.kept_asking = False  # the app kept coming back after our made-up answers
        self.stopwatch = Stopwatch()
        self._markers, self._requests, self._limit = count(_FIRST_MARKER), 0, _MADE_UP
        self._scripts = [
            script_of(f"turn {n}", list(map(self._marked, steps)))
            for n, steps in enumerate(plan.scripts)
        ]
        self._first_words: str | None = None
        self._first_length = 0  # in messages
        self._announced = 0  # the last turn in which tools were offered
        self._users_of_calls: dict[str, int] = {}  # by call id
        self._overflows: dict[int, int] = {}  # the size of the request that got one, by step
        self._begin_turn()

    @property
    def control(self) -> Control:
        return self.plan.control

    def _marked(self, step: Step) -> Step:
        return replace(step, say=self._mark(step.say)) if isinstance(step.say, str) else step

    def _mark(self, sentence: str) -> str:
        """Put a marker in our words, so that no two replies are equal and each can be followed."""
        return f"{sentence.removesuffix('.')} td{next(self._markers)}x."

    def _begin_turn(self) -> None:
        self._passed: set[ToolNames] = set()  # the sets on the route whose call is made
        self._latest: Answer | None = None  # the script's
        self._opening: int | None = None  # the fingerprint of the script's first request
        self._made_up = self._endless_rounds = 0
        self._asked: Counter[Question] = Counter()

    async def answer(self, ask: Ask) -> Answer:
        if (request := ask.request) is None:
            return endpoints.answer(ask, ())
        noted = self._follow_turns(request)
        self._requests += 1
        self.stopwatch.stop()
        after_an_answer = ask.link.follows is not None and not ask.link.follows.calls
        self.kept_asking |= after_an_answer and request.invites_calls and not noted
        self.kept_asking |= self._made_up > _MADE_UP // 3
        if self.plan.insists and self._made_up >= self._limit:
            return ask.refuse(
                facts.Runaway(f"The app was still asking after {self._limit} answers.")
            )
        if not self.plan.insists and self._made_up > _MADE_UP + 3 * self._open_calls:
            reason = "the app kept asking after the answers that the audit made up for it. "
            return ask.refuse(facts.NotChosen(f"{reason}Give it real ones with a scenario."))
        self._first_length = self._first_length or len(request.messages)
        growth = len(request.messages) - self._first_length
        if growth > _MOST_MESSAGES + _MORE_A_REQUEST * self._requests:
            return ask.refuse(facts.NotChosen("the app's history grew far faster than its chat."))
        if ask.link.fingerprint == self._opening:
            self._endless_rounds = 0
        # An app that sums up its history begins new conversations, so no one of them gets too long.
        if self._endless_rounds > self._limit * self.control.openings:
            return ask.refuse(
                facts.Runaway(f"The app was still asking after {self._limit} rounds.")
            )
        place = self._place_for(ask.link, request)
        ask.context = replace(ask.context, off=(*ask.context.off, *self.plan.waived))
        chosen, answer_tool = self._choice.names(request), self._answer_tool(place, request)
        answer = refuse_or_play(
            ask, place, StepPlayer(ask, place, self._attempts, chosen, answer_tool).play
        )
        answer.facts = [*noted, *answer.facts]
        self.stopwatch.answered(answer.fault)
        answer.side |= place.scenario.sequence  # a question's own step, for its fault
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
        self._limit = Player(self._scripts).request_limit(limit)
        return self._limit

    def _place_for(self, link: Link, request: Request) -> Place:
        own_set, offered = self.plan.tool_set, frozenset(request.tools)
        if not request.invites_calls:
            return self._for_question(link, request)
        if offered in self.plan.hands_back:
            return self._if_endless(Place(script_of("", [self.plan.hands_back[offered]])))
        if offered in self.plan.route.calls and offered not in self._passed:
            if self.turn not in self.begun and (place := self._on_the_route(request)):
                return place
        if own_set and own_set.is_offered_by(request) and self.turn < len(self._scripts):
            if place := self._in_the_script(link):
                return self._if_endless(self._past_overflow(place, request))
        return Place(script_of("", [Step(self._mark("Hello."))]))

    def _if_endless(self, place: Place) -> Place:
        """If the next step never ends, make up the round that it plays this time."""
        if (step := place.next) is None or not is_endless(step):
            if self._endless_rounds:  # after a summary, the script has begun again
                self._endless_rounds += 1
            return place
        self._endless_rounds += 1
        if self.plan.new_round:
            step = replace(self.plan.new_round(), repeat=None)
        if (grown := self._requests - _GROWS_FROM) > 0:
            step = replace(step, usage={"input": _GROWTH * grown})
        return replace(place, made=step)

    @staticmethod
    def is_drilled(exchange: Exchange) -> bool:
        """Whether the drill's script answered it, and not a step on the way or a made-up answer."""
        return exchange.place is not None and bool(exchange.place.scenario.name)

    def _is_scripted(self, place: Place | None) -> bool:
        return place is not None and place.scenario.name == f"turn {self.turn}"

    def _last_place(self, link: Link) -> Place | None:
        """Find where this conversation left the script. Other agents may have asked since."""
        earlier_try, past = link.repeats, link.conversation.exchanges if link.conversation else []
        if not past or (
            earlier_try and earlier_try.calls and not earlier_try.may_be_retried
        ):  # it has lost that round
            past = [link.follows] if link.follows else []
        return next((e.place for e in reversed(past) if self._is_scripted(e.place)), None)

    def _in_the_script(self, link: Link) -> Place | None:
        """Find this request's place in the drill's script, if it has one."""
        latest, start = self._latest, Place(self._scripts[self.turn])
        if latest is None or latest.place is None:
            self._opening = link.fingerprint
            return start
        if place := self._last_place(link):
            # To ask again is the app's own idea only if we have not sent it back since.
            return None if place.next is None and self._made_up else place
        if latest.place.next is None:
            return None
        votes = self.control.openings > 1 and link.fingerprint == self._opening
        if (latest.error or self._made_up) and link.fingerprint != self._opening:
            return latest.place  # it goes on with a summary in place of its history
        if votes and any(map(_fails, start.scenario.steps)):
            # It always begins several times. With only one of them failing, a restart is one more.
            return Place(
                script_of(
                    start.scenario.name, [replace(s, fault=None) for s in start.scenario.steps]
                )
            )
        # It begins again, and so gets a good call again: that shows what a restart repeats.
        good = (at for at, step in enumerate(start.scenario.steps) if step.fault is None)
        return replace(start, step=next(good, 0))

    def _past_overflow(self, place: Place, request: Request) -> Place:
        """Lift a context overflow once the app has sent a shorter request."""
        step, steps = place.next, list(place.scenario.steps)
        if step and step.fault and step.fault.name == CONTEXT_OVERFLOW.name:
            size = tokens.estimate(request)
            if size < self._overflows.setdefault(place.step, size):
                steps[place.step] = replace(step, fault=None)
                return replace(place, scenario=replace(place.scenario, steps=tuple(steps)))
        return place

    def _on_the_route(self, request: Request) -> Place | None:
        """Make the call that leads on towards the drilled agent."""
        self._passed.add(offered := frozenset(request.tools))
        try:
            call = CallMaker(request, self._choice, [self.plan.route.calls[offered]]).call()
        except CannotApply:
            return None
        return Place(script_of("", [Step(calls=(call,))]))

    def _answer_tool(self, place: Place, request: Request) -> str | None:
        """Choose the tool that takes the answer: the user's, or a learnt one if words won't do."""
        known, name = self._profile.set_of(request), self._choice.answer_tool
        if name not in request.tools and known and known.answer_tool:
            needed = replies.forces_call(request) or place.next is None
            name = known.answer_tool if needed else None
        return name

    def _for_question(self, link: Link, request: Request) -> Place:
        """Answer a request that offers no tools, such as a router's."""
        question = question_of(request, [turn.text for turn in self.plan.turns])
        is_new = question not in self.questions
        self.questions.setdefault(question, request)
        answers = answers_to(request, self._choice.answers)
        text = self.plan.route.answers.get(question, answers[0])
        self._asked[question] += not (self._open_calls and self._has_steps_left)
        self.kept_asking |= self._asked[question] > 1
        again = self._asked[question] - _SAME_WAY
        if again > 0 and not self.plan.insists:  # a supervisor that our answer keeps sending back
            text = self._profile.ending_answers.get(question) or answers[-again % len(answers)]
        marked = text.replace(PLAIN_ANSWER, self._mark(PLAIN_ANSWER))
        schema = request.output_schema
        text = text if schema and validation.problems(schema, values.read(marked)) else marked
        if is_new and self.plan.side_fault:
            faulty = script_of("", [Step(text, fault=self.plan.side_fault)])
            return Place(replace(faulty, sequence=True))
        failed = self._latest and self._latest.error  # then it may be asking for a summary
        place = (not failed and self._last_place(link)) or Place(script_of("", []))
        return replace(place, scenario=replace(place.scenario, otherwise=text))

    def _follow_turns(self, request: Request) -> list[Fact]:
        """Notice the user's next turn, and any history that it lacks or should not have."""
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
        if own and request.history_known and not (answered or turns[0].may_fail):
            if own[0] not in words:
                noted.append(facts.Forgot("The user's earlier turn and its answer are not sent."))
            elif ANSWER_BEGINS not in words:
                noted.append(facts.Forgot("The answer to the user's earlier turn is not sent."))
        return noted
