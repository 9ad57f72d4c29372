"""Learn an app by running it: which sets of tools it offers, and what follows a call to each.

Nothing here goes by a tool's name. These runs are not reported. What goes wrong in one goes wrong
again in a drill, which has a name and a command that repeats it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile

from tooldrill.harness.judge.control import Control
from tooldrill.harness.judge.heuristics import is_next_document
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.model import Call, Request
from tooldrill.mockserver.scenario import Step
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.sources.script import replies
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange

from . import habits
from .builder import ANSWER
from .calls import CallMaker, Choice
from .prompts import turns_of
from .questions import PLAIN_ANSWER, Question, answers_to
from .source import AuditSource, Plan
from .tool_sets import Profile, Route, ToolSet

Play = Callable[[AuditSource], Run]  # runs the app once, and gives the verdict

MOST_SETS = 16
_LOOKS = 24  # runs that try other answers to routers and guardrails
_AFTERWARDS = 3  # other answers that are tried for a question after the tools, such as a critic's
_PROBES = 30  # runs for the tools of one set
_ONE_BY_ONE = 8  # more tools than this are first tried in batches
_ALL_END = 4  # if so many tools end the app and none does not, it makes one round


class Explorer:
    def __init__(self, profile: Profile, choice: Choice, prompt: str | None, play: Play) -> None:
        self.profile = profile
        self._choice, self._prompt, self._play = choice, prompt, play

    def explore(self) -> Run:
        """Fill the profile, and return the first run, in which no tool is called."""
        first = self._find_first_sets()
        for tool_set in self.profile.sets:  # which grows meanwhile
            self._sort_tools(tool_set)
        return first

    def _run(self, plan: Plan) -> tuple[Run, AuditSource]:
        profile = self.profile
        source = AuditSource(replace(plan, waived=profile.waived), profile, self._choice)
        run = self._play(source)
        profile.watched |= run.watched
        profile.carries_chat_over |= _opens_with_our_replies(run)
        self._choice.stubbing.keeps_one_chat = profile.carries_chat_over
        profile.has_side_requests |= bool(source.questions)
        self._note_agents(run)
        return run, source

    def _note_agents(self, run: Run) -> None:
        """Remember the agents that have the same tools as another, and so are not drilled."""
        for exchange in run.exchanges:
            request = exchange.request
            if not (request and request.invites_calls):
                continue
            if exchange.link.follows and not history.system_prompt(request.messages):
                continue  # the same agent goes on, and has lost its instructions
            known = self.profile.set_of(request)
            if known and not history.same_role(known.request, request):
                self._note_undrilled(request)

    def _note_undrilled(self, request: Request) -> None:
        earlier = self.profile.undrilled_agents
        if len(earlier) < MOST_SETS and not any(history.same_agent(r, request) for r in earlier):
            earlier.append(request)

    def _add(self, request: Request, route: Route, *, opens_run: bool = False) -> ToolSet | None:
        """Add a new set of tools. A subset of a known set is not new, unless it opens the run."""
        known = self.profile.set_of(request)
        if known and not (opens_run and known.names != frozenset(request.tools)):
            return None
        if len(self.profile.sets) >= MOST_SETS:
            self._note_undrilled(request)
            return None
        self.profile.sets.append(ToolSet(request, route))
        return self.profile.sets[-1]

    def _find_first_sets(self) -> Run:
        """Find the sets that are reached without a call, trying each answer to a router."""
        routes, runs, tried = deque([Route()]), list[Run](), set[Question]()
        blocked: set[ToolSet] = set()  # so far seen only in a run that did not end well
        while routes and len(runs) < _LOOKS:
            route = routes.popleft()
            turns = turns_of([0] if self.profile.sets else [0, 0], self._prompt)
            run, source = self._run(Plan("first_request", turns, route))
            runs.append(run)
            ended_well = run.outcome is not None and run.outcome.kind not in ("crashed", "gave_up")
            offers = [e.request for e in run.exchanges if e.request and e.request.invites_calls]
            if offers and len(turns) > 1:
                self._learn_turns(run, source)
            for request in offers:
                known = self.profile.set_of(request)
                if known in blocked and known and ended_well:
                    known.route = route
                    blocked.remove(known)
                elif new := self._add(request, route, opens_run=request is offers[0]):
                    blocked.update(() if ended_well else [new])
            if ended_well and not offers and route.answers:
                self.profile.ending_answers.setdefault(*list(route.answers.items())[-1])
            if source.kept_asking and offers:
                self.profile.endless_route = self.profile.endless_route or route
            leading = list(takewhile(lambda e: e.conversation is None, run.exchanges))
            for question, request in source.questions.items():
                decides = not ended_well or any(e.request is request for e in leading)
                others = answers_to(request, self._choice.answers)[1:]
                if question not in tried:
                    tried.add(question)
                    routes += (
                        Route({**route.answers, question: text}, {}, _label(text))
                        for text in (others if decides else others[:_AFTERWARDS])
                    )
        return runs[0]

    def _learn_turns(self, run: Run, source: AuditSource) -> None:
        profile, prompt = self.profile, source.plan.turns[0].text
        profile.takes_turns, profile.serves_users = source.turn > 0, run.turns_taken > 0
        asked = [e for e in run.exchanges if e.request and e.request.invites_calls]
        first_turn = list(takewhile(lambda e: not e.has(facts.NextTurn), asked))
        first_set = (
            first_turn[0].request.tools.keys() if first_turn and first_turn[0].request else ()
        )
        profile.repeats_prompt = profile.takes_turns and any(
            e.request
            and e.request.tools.keys() == first_set
            and prompt in history.last_user_text(e.link.added)
            for e in first_turn[1:]
        )

    def _sort_tools(self, tool_set: ToolSet) -> None:
        """Call each chosen tool, to learn whether the app goes on, hands off or ends."""
        maker = CallMaker(tool_set.request, self._choice)
        names = [tool.name for tool in maker.tools]
        if tool_set.request.chosen and tool_set.request.chosen not in names:
            tool_set.looping = names  # each drill says why it cannot go on
            return
        # A stub's first call is sent alone, so that a stub that fails costs one real run at most.
        in_batches = maker.request.parallel and not self._choice.stubbing
        size = -(-len(names) // 4) if len(names) > _ONE_BY_ONE and in_batches else 1
        unknown = deque(names[at : at + size] for at in range(0, len(names), size))
        chains = False  # whether it has answered two rounds in a row
        for _ in range(_PROBES):
            one_round = (
                not (tool_set.looping or tool_set.handoffs) and len(tool_set.endings) >= _ALL_END
            )
            if one_round or not unknown:
                break
            chains = self._probe(tool_set, maker, unknown) >= 2 or chains
        rest = [name for batch in unknown for name in batch]
        (tool_set.looping if tool_set.looping or tool_set.handoffs else tool_set.endings).extend(
            rest
        )
        known = Control(habits=tool_set.habits).habits_of
        # Drills begin with the first tool, so that is one whose calls can be followed all the way.
        tool_set.looping.sort(
            key=lambda n: (not known(n).answered, not known(n).ran, names.index(n))
        )
        if tool_set.looping and not chains:
            self._probe_chain(tool_set, maker)
        self._note_if_all_end(tool_set)
        idle = sorted(
            name for name in self._choice.functions if known(name).by_id and not known(name).ran
        )
        if len(idle) > 1 and not any(each.ran for each in tool_set.habits.values()):
            message = f"Calls to {' and '.join(idle)} were answered, but no watched function ran."
            tool_set.doubts.append(facts.NeverRan(message))

    def _script(self, tool_set: ToolSet, maker: CallMaker, rounds: Sequence[Sequence[str]]) -> Run:
        steps = [
            Step(calls=tuple(maker.call(maker.tool(name)) for name in names)) for names in rounds
        ]
        turns = turns_of([0], self._prompt)
        plan = Plan(
            "first_calls",
            turns,
            tool_set.route,
            tool_set,
            [[*steps, ANSWER]],
            prompt_on_stdin=not self.profile.repeats_prompt,
        )
        run = self._run(plan)[0]
        assert run.evidence is not None
        self.profile.words |= habits.usual_words(run.evidence)
        for name, seen in habits.by_tool(run.evidence):
            if name not in tool_set.habits or not tool_set.habits[name].answered:
                tool_set.habits[name] = seen
        return run

    def _probe(self, tool_set: ToolSet, maker: CallMaker, unknown: deque[list[str]]) -> int:
        """Call the unknown tools, one round each, and return how many rounds the app answered."""
        forced = tool_set.request.chosen
        lead = [[forced]] if forced and unknown[0] != [forced] else []
        if lead and forced not in tool_set.looping:
            if [forced] not in unknown:  # it leads away, and so no other can be called
                unknown.clear()
                return 0
            unknown.remove([forced])
            unknown.appendleft(lead.pop())
        rounds = [*lead, *unknown]
        run = self._script(tool_set, maker, rounds * 2 if len(rounds) == 1 else rounds)
        replied = _scripted_calls(run)[len(lead) :]
        if not replied:  # the drills will show why
            tool_set.looping += unknown.popleft()
        for position, asked in enumerate(replied[: len(unknown)]):
            batch = unknown.popleft()
            came_back, others = _after(asked, run, tool_set)
            if len(batch) > 1 and (others or not came_back):
                unknown.extendleft([name] for name in reversed(batch))
                return len(lead) + position
            for request in others:
                route = Route(
                    tool_set.route.answers,
                    {**tool_set.route.calls, tool_set.names: batch[0]},
                    batch[0],
                )
                self._add(request, route)
            if came_back:
                tool_set.looping += batch
                continue
            if others:
                tool_set.handoffs[batch[0]] = any(
                    e.link.follows is asked and e.link.results for e in run.exchanges
                )
                if successor := self.profile.set_of(others[0]):
                    tool_set.leads_to[batch[0]] = successor
            elif position:
                unknown.appendleft(batch)  # it may have been the app's cap, so this goes first
            elif failed := _failed_run(run, batch[0]):
                tool_set.endings += batch
                message = f"{failed.tool} raised on made-up arguments, and that ended the app."
                tool_set.doubts.append(facts.ToolFailed(message))
            elif _went_wrong(run):
                tool_set.looping += batch
            else:
                _note_ending(tool_set, asked.calls[0], run)
                tool_set.is_output |= any(is_next_document(asked, e) for e in run.exchanges)
            return len(lead) + position
        return sum(_after(asked, run, tool_set)[0] for asked in _scripted_calls(run))

    def _probe_chain(self, tool_set: ToolSet, maker: CallMaker) -> None:
        name = tool_set.request.chosen or tool_set.looping[0]
        run = self._script(tool_set, maker, [[name], [name]])
        answered = sum(_after(asked, run, tool_set)[0] for asked in _scripted_calls(run))
        if answered == 1 and not _went_wrong(run):
            tool_set.cap = 1

    def _note_if_all_end(self, tool_set: ToolSet) -> None:
        """If every call ends the app, blame its loop and not the tools."""
        is_a_step = tool_set is not self.profile.sets[0] and replies.forces_call(tool_set.request)
        forced = tool_set.request.chosen
        if forced and forced not in tool_set.looping:
            leads_on = forced in tool_set.handoffs and not tool_set.handoffs[forced]
            tool_set.is_output |= leads_on or (is_a_step and forced in tool_set.endings)
        goes_on = tool_set.looping or tool_set.handoffs or tool_set.pauses
        if not tool_set.endings or goes_on or is_a_step or tool_set.is_output:
            return
        tool_set.doubts, tool_set.answer_tool, tool_set.cap = [], None, 0


def _opens_with_our_replies(run: Run) -> bool:
    """Whether the first request of a run already has words or calls that we have made up."""
    opening = next((e.request for e in run.exchanges if e.request and e.request.tools), None)
    earlier = takewhile(lambda e: e.request is not opening, run.exchanges)
    of_this_run = samples.markers([e.reply.text for e in earlier if e.reply])
    replies = [m for m in opening.messages if m.role == "assistant"] if opening else []
    said = [text for m in replies for text in (m.text, *(call.arguments for call in m.calls))]
    return bool(samples.markers(said) - of_this_run)


def _scripted_calls(run: Run) -> list[Exchange]:
    """Return the replies that have the script's calls, one for each step."""
    by_step: dict[int, Exchange] = {}
    for exchange in run.exchanges:
        if (
            AuditSource.is_drilled(exchange)
            and exchange.place
            and exchange.calls
            and exchange.place.sent
        ):
            by_step.setdefault(exchange.place.step, exchange)
    return list(by_step.values())


def _after(asked: Exchange, run: Run, tool_set: ToolSet) -> tuple[bool, list[Request]]:
    """Return whether the same agent asked again after a reply, and who asked before it did."""
    others: list[Request] = []
    has_result = False
    for exchange in run.exchanges[run.exchanges.index(asked) + 1 :]:
        if (request := exchange.request) is None:
            continue
        same_agent = tool_set.is_offered_by(request)
        if request.invites_calls and not (same_agent and request.tools.keys() <= tool_set.names):
            others.append(request)
        if same_agent and not is_next_document(asked, exchange):
            return True, others
        has_result = has_result or (exchange.link.follows is asked and bool(exchange.link.results))
    return has_result and not others, others


def _failed_run(run: Run, name: str) -> ToolRun | None:
    refused = any(exchange.refused for exchange in run.exchanges)
    return None if refused else next((r for r in run.tool_runs if r.error and r.tool == name), None)


def _went_wrong(run: Run) -> bool:
    failed = run.outcome is not None and run.outcome.kind in ("crashed", "hung", "stopped")
    return failed or any(e.refused for e in run.exchanges) or any(r.error for r in run.tool_runs)


def _note_ending(tool_set: ToolSet, call: Call, run: Run) -> None:
    assert run.outcome is not None
    tool_set.endings.append(call.name)
    if run.outcome.kind in ("paused", "input_ended"):
        tool_set.pauses = True
        return
    ran = any(each.tool == call.name for each in run.tool_runs)
    shown = bool(samples.markers(call.arguments) & samples.markers(run.outcome.output))
    tool_set.is_output |= shown and call.name == tool_set.request.chosen
    if shown or tool_set.answer_tool is None:
        tool_set.answer_tool = call.name
    if not (ran or shown or replies.forces_call(tool_set.request)):
        message = f"The app ends after a call to {call.name}, and sends no result for it."
        tool_set.doubts.append(facts.EndedAt(message))


def _label(answer: str) -> str:
    value = values.read(answer)
    parts = value.values() if isinstance(value, dict) else [value]
    return values.clip(" ".join(str(part) for part in parts if part != PLAIN_ANSWER), 40)
