"""All that the judge is given about one run."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal

from tooldrill.harness.spy.hooks import ToolRun as ToolRun
from tooldrill.mockserver.conversations.linker import without_wrong_guesses
from tooldrill.mockserver.facts import Fact, Refuted
from tooldrill.mockserver.faults.failures import CONTEXT_OVERFLOW
from tooldrill.mockserver.transcript import Conversation, Exchange

from .findings import Check, Finding

Doubt = Literal[
    "", "library", "no_source", "logged", "foreign", "silent", "killed", "expected", "unseen"
]


@dataclass(frozen=True, slots=True)
class Outcome:
    """How the app ended.

    returned    as if all was well
    crashed     by accident; or, with a `doubt`, in a way that may be one
    gave_up     on purpose, with a failure
    paused      it waits for an approval
    input_ended it ran out of standard input
    hung        we ended it when its time was up
    stopped     we ended it because it would not stop asking
    unknown     it is still running, the test's own assertion ended it, or this is a recording
    """

    kind: Literal[
        "returned", "crashed", "gave_up", "paused", "input_ended", "hung", "stopped", "unknown"
    ]
    summary: str = ""  # "KeyError: 'lat'", "exit code 3", "no end after 60 s"
    exception: str = ""  # the class as a traceback names it: "json.decoder.JSONDecodeError"
    trace: str = ""  # the app's own last frames, or the end of its standard error
    output: str | None = None  # the end of a command's standard output
    doubt: Doubt = ""  # why a crash is not proved
    declared: bool = False  # the user said that this ending is on purpose
    code: int | None = None  # the exit code, where no uncaught exception is behind it
    said: str = ""  # the exception's whole message, or what the command wrote
    bases: Sequence[str] = ()  # the classes that `exception` inherits from, where they are known
    died: bool = False  # it is a service, which no reply may end


@dataclass(slots=True)
class Observation:
    """What a target saw of the app."""

    outcome: Outcome
    watched: frozenset[str] = frozenset()  # the names of the tools under the spy
    tool_runs: Sequence[ToolRun] = ()
    facts: Sequence[tuple[Fact, Exchange | None]] = ()  # each with the request that it is about
    earlier: Sequence[tuple[int, Outcome]] = ()  # endings before the last, after so many requests
    turns_taken: int = 0  # where the target says each turn itself, as any of several users


@dataclass(slots=True)
class Evidence:
    exchanges: Sequence[Exchange]
    conversations: Sequence[Conversation]
    outcome: Outcome
    source: Literal["script", "replay", "record", "lint"] = "script"
    facts: Sequence[tuple[Fact, Exchange | None]] = ()  # beside those of the exchanges
    watched: frozenset[str] = frozenset()
    tool_runs: Sequence[ToolRun] = ()
    generated: bool = False  # we wrote the script, so the app's own cap may end it early
    earlier: Sequence[tuple[int, Outcome]] = ()
    served: Sequence[Exchange] = ()  # answered with no script, such as embeddings

    def __post_init__(self) -> None:
        self.conversations = without_wrong_guesses(self.conversations)

    def without_served(self) -> Evidence:
        """What a script's run asked of other endpoints says nothing about its loop."""
        served = [e for e in self.exchanges if not (e.request or e.error or e.facts)]
        if self.source != "script" or not served:
            return self
        others = [e for e in self.exchanges if e.request or e.error or e.facts]
        return replace(self, exchanges=others, served=served)

    def outcome_of(self, conversation: Conversation) -> Outcome:
        """A test may run the app again after it has ended once."""
        last = conversation.exchanges[-1].number
        return next((outcome for count, outcome in self.earlier if count == last), self.outcome)

    def between(self, earlier: Exchange, later: Exchange) -> Sequence[Exchange]:
        numbered = attrgetter("number")
        start = bisect_right(self.exchanges, earlier.number, key=numbered)
        return self.exchanges[start : bisect_left(self.exchanges, later.number, key=numbered)]

    def asked_aside(self, earlier: Exchange, later: Exchange) -> bool:
        """Whether the app asked with no tools between these two, as for a summary."""
        return any(e.request and not e.request.invites_calls for e in self.between(earlier, later))

    def sequels(self) -> Iterator[tuple[Exchange, Exchange]]:
        """Each reply with the first accepted request that went on from it."""
        overflowed: set[Conversation | None] = set()
        for exchange in self.exchanges:
            link, trimmed = exchange.link, exchange.conversation in overflowed
            overflowed.discard(exchange.conversation)
            if exchange.error and _is_overflow(exchange):
                overflowed.add(exchange.conversation)
            if trimmed:
                continue  # after an overflow, an app does right to drop what it had sent
            if link.follows and exchange.conversation and not (link.repeats or exchange.refused):
                if not (exchange.facts and exchange.has(Refuted)):
                    yield link.follows, exchange

    def all_facts(self) -> Iterator[tuple[Fact, Exchange | None]]:
        """Less those that only came of our own wrong guess."""
        for exchange in self.exchanges:
            if exchange.facts and not exchange.has(Refuted):
                yield from ((fact, exchange) for fact in exchange.facts)
        yield from self.facts

    def findings_for(self, checks: Mapping[type[Fact], Check]) -> Iterator[Finding]:
        """One for each fact of these kinds."""
        for fact, exchange in self.all_facts():
            if check := checks.get(type(fact)):
                yield check.found(fact.message, exchange)


def _is_overflow(exchange: Exchange) -> bool:
    struck = exchange.fault is not None and exchange.fault.name == CONTEXT_OVERFLOW.name
    return struck or any(each.rule.name == "context_length" for each in exchange.violations)
