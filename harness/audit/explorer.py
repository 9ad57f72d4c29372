"""Learning an app by running it: which sets of tools it offers, and what follows a call to each.

Nothing here goes by a tool's name. These runs are not reported: what goes wrong in one goes wrong
again in a drill, which has a name and a command that repeats it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from itertools import takewhile

from tooldrill.harness.judge.checks.dispatch import RESULT_NOT_SENT
from tooldrill.harness.judge.heuristics import is_next_document
from tooldrill.harness.judge.verdict import Run
from tooldrill.mockserver import facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.model import Call, Request
from tooldrill.mockserver.scenario import Step
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.sources.script import replies
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange

from .calls import CallMaker, Choice
from .prompts import turns_of
from .questions import PLAIN_ANSWER, Question, answers_to
from .source import AuditSource, Plan
from .stage import ANSWER
from .tool_sets import Profile, Route, ToolSet

Play = Callable[[AuditSource], Run]  # runs the app once, and gives the verdict

MOST_SETS = 16
_LOOKS = 24  # runs that try other answers to routers and guardrails
_PROBES = 30  # runs for the tools of one set
_ONE_BY_ONE = 8  # more tools than this are first tried in batches
_ALL_END = 4  # if so many tools end the app and none does not, it makes one round


class Explorer:
    def __init__(self, choice: Choice, prompt: str | None, play: Play) -> None:
        self.profile = Profile()
        self._choice, self._prompt, self._play = choice, prompt, play

    def explore(self) -> Run:
        """Fills the profile. Gives the first run, in which no tool is called."""
        first = self._look_around()
        for tool_set in self.profile.sets:  # which grows meanwhile
            self._sort_tools(tool_set)
        return first

    def _run(self, plan: Plan) -> tuple[Run, AuditSource]:
        source = AuditSource(plan, self.profile, self._choice)
        run = self._play(source)
        profile = self.profile
        profile.watched |= run.watched
        conversations = {e.conversation for e in run.exchanges if e.conversation}
        openings = {each.exchanges[0].link.fingerprint for each in conversations}
        profile.reopens |= len(openings) < len(conversations)
        found = {finding.check for finding in (*run.findings, *run.allowed)}
        profile.rewrites_results |= RESULT_NOT_SENT.id in found
        return run, source

    def _add(self, request: Request, route: Route) -> ToolSet | None:
        if self.profile.set_of(request) or len(self.profile.sets) >= MOST_SETS:
            return None
        self.profile.sets.append(ToolSet(request, route))
        return self.profile.sets[-1]

    def _look_around(self) -> Run:
        """Find the sets that need no call, with each answer that a question on the way may get."""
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
                elif (new := self._add(request, route)) and not ended_well:
                    blocked.add(new)
            if ended_well and not offers and route.answers:
                self.profile.ways_out.setdefault(*list(route.answers.items())[-1])
            leading = list(takewhile(lambda e: e.conversation is None, run.exchanges))
            for question, request in source.questions.items():
                # What comes after the tools, such as a title, matters only if it stops the app.
                if question not in tried and (
                    not ended_well or any(e.request is request for e in leading)
                ):
                    tried.add(question)
                    routes += (
                        Route({**route.answers, question: text}, {}, _label(text))
                        for text in answers_to(request, self._choice.answers)[1:]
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
        maker = CallMaker(tool_set.request, self._choice)
        names = [tool.name for tool in maker.tools]
        if tool_set.request.chosen and tool_set.request.chosen not in names:
            tool_set.looping = names  # each drill says why it cannot go on
            return
        size = -(-len(names) // 4) if len(names) > _ONE_BY_ONE and maker.request.parallel else 1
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
        tool_set.looping.sort(key=names.index)
        if tool_set.looping and not chains:
            self._probe_chain(tool_set, maker)
        self._weigh_endings(tool_set)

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
        results = (r for e in run.exchanges if AuditSource.is_drilled(e) for r in e.link.results)
        tool_set.keeps_history |= any(result.via == "message" for result in results)
        return run

    def _probe(self, tool_set: ToolSet, maker: CallMaker, unknown: deque[list[str]]) -> int:
        """Call the unknown tools, round by round, while the app stays. Gives how many it took."""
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

    def _weigh_endings(self, tool_set: ToolSet) -> None:
        """Where every call ends the app, that is its loop, and no property of a tool."""
        is_a_step = tool_set is not self.profile.sets[0] and replies.forces_call(tool_set.request)
        forced = tool_set.request.chosen
        if forced and forced not in tool_set.looping and not tool_set.drops_calls:
            leads_on = forced in tool_set.handoffs and not tool_set.handoffs[forced]
            tool_set.is_output |= leads_on or (is_a_step and forced in tool_set.endings)
        goes_on = tool_set.looping or tool_set.handoffs or tool_set.pauses
        if not tool_set.endings or goes_on or is_a_step or tool_set.is_output:
            return
        tool_set.doubts, tool_set.answer_tool = [], None
        if tool_set.gives_up:  # a tool failed, perhaps, and the drills will show how
            tool_set.looping, tool_set.endings = tool_set.endings, []
        else:
            tool_set.cap = 0


def _scripted_calls(run: Run) -> list[Exchange]:
    """The replies that have the script's calls, each step once."""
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
    """Whether the same agent asked again after a reply, and the other offers that came first."""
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
    dropped = call.name in run.watched and not (ran or shown)
    tool_set.drops_calls = tool_set.drops_calls or dropped
    tool_set.gives_up |= run.outcome.kind == "gave_up"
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
