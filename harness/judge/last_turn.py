"""Where a conversation stood when the app ended."""

from __future__ import annotations

from enum import Enum

from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.scenario.steps import describe, is_endless
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Conversation, Exchange

from .evidence import Evidence
from .quoting import show, written

_FLAWS: dict[str | None, str] = {
    "syntax": "arguments that are not a JSON object",
    "schema": "arguments that do not fit the tool",
    "unknown_tool": "a call to a tool that it does not have",
}


class Situation(Enum):
    FORCED = "the request forces a call, and the answer is due"
    RUNAWAY = "the app passed the cap on requests"
    EXPLAINED = "another finding has the cause, or there is nothing to judge"
    UNSEEN = "the app cancelled the last request, or gave up waiting for its reply"
    AT_CAP = "the app stopped under a model that never does"
    BAD_CALL = "the last reply has a malformed call"
    BAD_REPLY = "the last reply was an error, broke off or was empty"
    EARLY = "the last reply was good, and the script had more"


class LastTurn:
    """What the table of endings may ask about a conversation."""

    def __init__(self, evidence: Evidence, conversation: Conversation) -> None:
        self.evidence, self.conversation = evidence, conversation
        self.outcome, self.generated = evidence.outcome_of(conversation), evidence.generated
        self.last = last = conversation.exchanges[-1]
        self.fault = last.fault
        self.step = last.place.next if last.place else None
        self.bad_call = next((c for c in last.calls if c.flaw), None) if last.delivered else None
        self.cut_off = last.reply is not None and last.reply.finish == "length"
        self.unseen = last.lost or last.under_way  # the app left before it had the whole reply
        self.stalled = last.fault is not None and last.fault.name == "stall"
        self.owed = bool(last.calls and self.step and self.step.user is None and not self.unseen)

    def first_with(self, kind: type[Fact]) -> Exchange | None:
        return next((e for e in self.conversation.exchanges if e.facts and e.has(kind)), None)

    @property
    def situation(self) -> Situation:
        last, finished = self.last, self.conversation.finished
        if not finished and self.first_with(facts.ForcedCall):
            return Situation.FORCED
        if last.has(facts.Runaway):
            return Situation.RUNAWAY
        we_ended_it = self.outcome.kind in ("hung", "stopped") or (
            last.error and last.error.is_ours
        )
        if we_ended_it or last.refused or self.first_with(facts.NotOffered):
            return Situation.EXPLAINED
        if self.outcome.kind == "paused" and last.calls:
            return Situation.EXPLAINED
        if self.unseen and not (last.fault and self.outcome.kind == "crashed"):
            return Situation.UNSEEN
        spoiled = Situation.BAD_CALL if self.bad_call else Situation.BAD_REPLY
        if self.evidence.source != "script":
            fatal = self.outcome.kind == "crashed" and last is self.evidence.exchanges[-1]
            return spoiled if fatal and last.spoiled else Situation.EXPLAINED
        if self._under_endless_model():
            return Situation.AT_CAP
        if last.spoiled:
            return spoiled
        return Situation.EXPLAINED if finished else Situation.EARLY

    def _under_endless_model(self) -> bool:
        last, place = self.last, self.last.place
        if place is None or place.next is None or self.struck_by("no_answer"):
            return False
        if self.generated and not last.spoiled and self.conversation.rounds >= 1:
            return any(map(is_endless, place.scenario.steps[place.step :]))
        reached = place.round or place.call or last.fault or last.has(facts.WrapUp)
        return bool(reached) and is_endless(place.next) and (last.spoiled or not self.generated)

    @property
    def rounds_of_its_agent(self) -> int:
        """An app that summarises begins new conversations, and its cap counts them all."""
        tools = self.last.request.tools.keys() if self.last.request else None
        answered = {e.link.follows for e in self.evidence.exchanges if e.link.results}
        own = sum(bool(e and e.request and e.request.tools.keys() == tools) for e in answered)
        return max(own, self.conversation.rounds)

    @property
    def _others(self) -> list[Conversation]:
        return [each for each in self.evidence.conversations if each is not self.conversation]

    @property
    def another_failed(self) -> bool:
        """An app that fails in one conversation takes those beside it along."""
        if self.outcome.kind not in ("gave_up", "crashed"):
            return False
        beside = (c for c in self._others if self.evidence.outcome_of(c) is self.outcome)
        ends = (each.exchanges[-1] for each in beside)
        return any(end.refused or (end.fault and end.spoiled) for end in ends)

    @property
    def only_begins(self) -> bool:
        """Whether its agent opens one conversation after another, and sends no result in any."""
        tools = self.last.request.tools.keys() if self.last.request else None
        openings = (each.exchanges[0].request for each in self._others)
        again = any(request and request.tools.keys() == tools for request in openings)
        return again and not self.rounds_of_its_agent

    @property
    def quoted_by(self) -> list[Exchange]:
        """Later requests that quote its last calls, and so may hold their results."""
        calls = self.last.calls
        marks = {*samples.markers([call.arguments for call in calls]), *(c.id for c in calls)}
        later = (e for e in self.evidence.exchanges if e.number > self.last.number)
        return [e for e in later if any(mark and mark.encode() in e.raw for mark in marks)]

    @property
    def was_summed_up(self) -> bool:
        """Whether its last round went into a request with no tools, and the app then went on."""
        offers = (e.number for e in self.evidence.exchanges if e.request and e.request.tools)
        last_offer = max(offers, default=0)
        aside = (e for e in self.quoted_by if e.request and not e.request.tools)
        return any(exchange.number < last_offer for exchange in aside)

    @property
    def had_a_fault(self) -> bool:
        """Then the app may have stopped because of that, and not at its cap."""
        return any(exchange.spoiled for exchange in self.conversation.exchanges)

    def struck_by(self, effect_or_group: str) -> bool:
        return self.fault is not None and effect_or_group in (self.fault.effect, self.fault.group)

    @property
    def tool_runs(self) -> list[ToolRun]:
        """Those since the last reply."""
        return [run for run in self.evidence.tool_runs if run.after >= self.last.number]

    @property
    def failed_run(self) -> ToolRun | None:
        return next((run for run in self.tool_runs if run.error), None)

    @property
    def stubbed_run(self) -> ToolRun | None:
        return next((run for run in self.tool_runs if run.stubbed), None)

    @property
    def survived_a_bad_call(self) -> bool:
        return any(call.flaw for e in self.conversation.exchanges[:-1] for call in e.calls)

    @property
    def could_really_happen(self) -> bool:
        """Strict mode rules out a call that does not fit the schema."""
        call, request = self.bad_call, self.last.request
        tool = request.tools.get(call.name) if call and request else None
        return not (call and call.flaw == "schema" and tool and tool.strict)

    @property
    def forces_a_tool(self) -> bool:
        return self.last.request is not None and self.last.request.choice == "named"

    @property
    def may_have_cancelled(self) -> bool:
        """A stream goes out in one write, so nobody sees a user stop it at its first words."""
        request, reply = self.last.request, self.last.reply
        shown = request and request.stream and reply and reply.text and not reply.text_last
        return bool(shown) and not (self.generated or self.tool_runs)

    @property
    def first_text_with_calls(self) -> bool:
        with_both = [e for e in self.conversation.exchanges if e.calls and e.reply and e.reply.text]
        return with_both == [self.last]

    @property
    def retried(self) -> Exchange | None:
        """The failure that a runaway app kept getting, if that is what it got."""
        answered = (e for e in reversed(self.conversation.exchanges) if not e.has(facts.Runaway))
        cause = next(answered, None)
        return cause if cause and (cause.error or (cause.spoiled and not cause.calls)) else None

    @property
    def agents_alternate(self) -> bool:
        calling = [e.request for e in self.evidence.exchanges if e.request and e.calls]
        offers = [frozenset(request.tools) for request in calling[-3:]]
        return len(offers) == 3 and offers[0] != offers[1] != offers[2]

    def words(self) -> dict[str, str]:
        """What a row's message may quote."""
        last, summary = self.last, self.outcome.summary
        call = self.bad_call or next(iter(last.calls), None)
        run = self.failed_run or self.stubbed_run or next(reversed(self.tool_runs), None)
        forced, retried = self.first_with(facts.ForcedCall), self.retried
        chosen = forced.request.chosen if forced and forced.request else ""
        return {
            "number": str(last.number),
            "summary": summary,
            "crashed": "may have crashed" if self.outcome.doubt else "crashed",
            "ending": f" It ended with {summary}" if summary else "",
            "call": show(call) if call else "",
            "flaw": _FLAWS.get(call.flaw, "") if call else "",
            "valid_reply": f"the valid call {show(call)}" if call else "a plain answer",
            "fault": self.fault.name
            if self.fault
            else "an error"
            if last.error
            else "an empty reply",
            "step": describe(self.step) if self.step else "",
            "tool": run.tool if run else "",
            "result": values.clip(written(run.result)) if run else "",
            "forced": f"a call to {chosen}" if chosen else "a call",
            "runaway": next((f.message for f in last.facts if isinstance(f, facts.Runaway)), ""),
            "retried": retried.fault.name if retried and retried.fault else "a refusal",
        }
