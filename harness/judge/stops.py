"""Find the replies that the app did not continue from, and how it ended after each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from tooldrill.mockserver import facts
from tooldrill.mockserver.scenario.steps import is_endless
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.transcript import Conversation

from . import output
from .evidence import Evidence, Outcome, ToolRun


class Stop:
    """A conversation's last exchange, and what the app did then."""

    def __init__(self, evidence: Evidence, conversation: Conversation, outcome: Outcome) -> None:
        self.evidence, self.conversation, self.outcome = evidence, conversation, outcome
        self.last = last = conversation.exchanges[-1]
        self.calls = evidence.calls_of(last)
        self.step = last.place.next if last.place else None
        self.bad_call = next((c for c in self.calls if c.call.flaw and last.delivered), None)
        self.cut_off = last.reply is not None and last.reply.finish == "length"
        self.unseen = last.lost or last.under_way  # the app left before it had the whole reply

    @cached_property
    def lines(self) -> list[str]:
        """Return the lines that the app printed in its own words."""
        return output.own_lines(self.evidence, self.outcome)

    @property
    def crashed(self) -> bool:
        """Whether it crashed, or may have. A bare exit code after a message is no crash."""
        return self.outcome.kind == "crashed" and not (
            self.outcome.doubt == "silent" and self.lines
        )

    @property
    def told_user(self) -> bool:
        """Whether the app told its user that it stopped, with whatever exit code."""
        return self.outcome.kind == "gave_up" or (not self.crashed and bool(self.lines))

    @property
    def silent(self) -> bool:
        """Whether it ended as if all was well."""
        later = [e.reply.text for e in self.evidence.after(self.last) if e.reply and e.reply.text]
        answers = samples.markers(later) & samples.markers(self.outcome.output or "")
        return self.outcome.kind in ("returned", "input_ended") and not (self.told_user or answers)

    @property
    def ending(self) -> str:
        """Describe how the app ended, as the last part of a message."""
        if self.outcome.summary and self.outcome.kind != "input_ended":
            return f" It ended with {self.outcome.summary}"
        return output.quoted(self.lines)

    @cached_property
    def runs(self) -> list[ToolRun]:
        """Return the runs of watched tools since the last reply."""
        return [run for run in self.evidence.tool_runs if run.after >= self.last.number]

    @property
    def failed_run(self) -> ToolRun | None:
        return next((run for run in self.runs if run.error), None)

    @property
    def under_endless_model(self) -> bool:
        """Whether the script had reached a step that never ends. There any stop is right."""
        place, last = self.last.place, self.last
        reached = place and (place.round or place.call or last.fault or last.has(facts.WrapUp))
        return bool(reached and self.step and is_endless(self.step))

    @property
    def owes_results(self) -> bool:
        """Whether the last reply was good, and the script has more for the model to say."""
        more = self.step is not None and self.step.user is None
        good = self.last.delivered and not (self.bad_call or self.unseen)
        return bool(self.calls) and good and more and not self.conversation.finished

    @property
    def asked_again(self) -> bool:
        """Whether the same agent asked later on, with a history that has nothing of this reply."""
        tools = self.last.request.tools.keys() if self.last.request else None
        later = self.evidence.after(self.last)
        return any(e.request and e.request.tools.keys() == tools for e in later)

    @property
    def may_have_gone_on(self) -> bool:
        """Whether a request that we took for a new conversation begins with this one's messages."""
        before = self.last.request.messages if self.last.request else []
        openings = (e.request for e in self.evidence.after(self.last) if e.link.basis == "opening")
        longer = (r.messages for r in openings if r and len(r.messages) > len(before))
        return any(messages[: len(before)] == before for messages in longer)


def stops(evidence: Evidence) -> Iterator[Stop]:
    """Yield the stops that the app chose. If we refused or ended it, that has its own finding."""
    if evidence.source == "lint" or any(e.has(facts.Runaway) for e in evidence.exchanges):
        return
    turns = [e.number for e in evidence.exchanges if e.has(facts.NextTurn)]
    earlier = dict(evidence.earlier)  # a test may run the app again after it has ended once
    for conversation in evidence.conversations:
        last = conversation.exchanges[-1]
        outcome = earlier.get(last.number, evidence.outcome)
        by_us = outcome.kind in ("hung", "stopped") or (last.error and last.error.is_ours)
        by_us = by_us or last.number <= evidence.killed_at
        if by_us or last.refused or last.number < max(turns, default=0):
            continue
        if outcome.kind == "paused" and last.calls:
            continue
        held_back = any(e.has(facts.NotOffered, facts.ForcedCall) for e in conversation.exchanges)
        if not held_back or (conversation.finished and outcome.kind == "crashed"):
            yield Stop(evidence, conversation, outcome)
