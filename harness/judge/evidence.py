"""All that the judge is given about one run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from tooldrill.harness.mcp.runs import McpRun
from tooldrill.harness.spy.hooks import ToolRun as ToolRun
from tooldrill.mockserver.conversations.linker import without_wrong_guesses
from tooldrill.mockserver.facts import Fact, Killed, MadeUpResult, Refuted
from tooldrill.mockserver.schema import samples
from tooldrill.mockserver.transcript import Conversation, Exchange

from .calls import FollowedCall, follow
from .control import Control, Habits
from .findings import Check, Finding, Proof
from .tool_values import carries, markers_in

_ONLY_ELSEWHERE = "Not every provider does this. If yours does, play a scenario with `fault: {}`."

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
    log: str = ""  # the end of a command's standard error


@dataclass(slots=True)
class Observation:
    """What a target saw of the app."""

    outcome: Outcome
    watched: frozenset[str] = frozenset()  # the names of the tools under the spy
    tool_runs: Sequence[ToolRun] = ()
    facts: Sequence[tuple[Fact, Exchange | None]] = ()  # each with the request that it is about
    earlier: Sequence[tuple[int, Outcome]] = ()  # endings before the last, after so many requests
    turns_taken: int = 0  # where the target says each turn itself, as any of several users


@dataclass
class Evidence:
    """The record of one run. What the judge derives from it is worked out once, on first use."""

    exchanges: Sequence[Exchange]
    conversations: Sequence[Conversation]
    outcome: Outcome
    source: Literal["script", "replay", "record", "lint"] = "script"
    facts: Sequence[tuple[Fact, Exchange | None]] = ()  # beside those of the exchanges
    watched: frozenset[str] = frozenset()
    tool_runs: Sequence[ToolRun] = ()
    generated: bool = False  # we wrote the script, so the app's own cap may end it early
    earlier: Sequence[tuple[int, Outcome]] = ()
    control: Control | None = None  # only an audit has one
    served: Sequence[Exchange] = ()  # answered with no script, such as embeddings

    def __post_init__(self) -> None:
        self.conversations = without_wrong_guesses(self.conversations)

    def without_served(self) -> Evidence:
        """Set aside the requests to other endpoints, which say nothing about the app's loop."""
        served = [e for e in self.exchanges if not (e.request or e.error or e.facts)]
        if self.source != "script" or not served:
            return self
        others = [e for e in self.exchanges if e.request or e.error or e.facts]
        return replace(self, exchanges=others, served=served)

    def all_facts(self) -> Iterator[tuple[Fact, Exchange | None]]:
        """Yield every fact, except those that came only of a request that we linked wrongly."""
        for exchange in self.exchanges:
            if exchange.facts and not exchange.has(Refuted):
                yield from ((fact, exchange) for fact in exchange.facts)
        yield from self.facts

    def has(self, *kinds: type[Fact]) -> bool:
        """Whether the source or the target noted such a fact about the whole run."""
        return any(isinstance(fact, kinds) for fact, _ in self.facts)

    def findings_for(self, checks: Mapping[type[Fact], Check]) -> Iterator[Finding]:
        """Yield a finding for each fact of these kinds."""
        for fact, exchange in self.all_facts():
            if check := checks.get(type(fact)):
                yield check.found(fact.message, exchange)

    # The calls

    @cached_property
    def _followed(self) -> tuple[dict[Exchange, list[FollowedCall]], list[ToolRun]]:
        return follow([e for e in self.exchanges if not e.has(Refuted)], self.tool_runs)

    @cached_property
    def calls(self) -> list[FollowedCall]:
        return [each for calls in self._followed[0].values() for each in calls]

    def calls_of(self, asked: Exchange) -> list[FollowedCall]:
        return self._followed[0].get(asked, [])

    @property
    def spare_runs(self) -> list[ToolRun]:
        """Return the runs of watched tools that no good call accounts for."""
        return self._followed[1]

    @cached_property
    def follow_ups(self) -> list[tuple[Exchange, Exchange]]:
        """Pair each reply with the first accepted request that continued from it."""
        return [
            (e.link.follows, e)
            for e in self.exchanges
            if e.link.follows and e.conversation
            if not (e.link.repeats or e.refused or e.has(Refuted))
        ]

    def after(self, exchange: Exchange) -> Iterator[Exchange]:
        """Yield the later requests to a model."""
        return (e for e in self.exchanges if e.number > exchange.number and e.request)

    @cached_property
    def _last_quotes(self) -> dict[str, int]:
        """Map each marker to the last request that quoted it outside the model's own messages."""
        found: dict[str, int] = defaultdict(int)
        for exchange in self.exchanges:
            words = [m.text for m in exchange.link.added if m.role != "assistant"]
            found.update(dict.fromkeys(samples.markers(" ".join(words)), exchange.number))
        return found

    def is_quoted(self, each: FollowedCall) -> bool:
        """Whether a later prompt or result holds a marker of the call or of what its tool gave."""
        markers = each.markers.union(*(markers_in(run.result) for run in each.runs[:1]))
        return any(self._last_quotes[marker] > each.asked.number for marker in markers)

    def is_summarised(self, asked: Exchange, before: Exchange | None = None) -> bool:
        """Whether the app had the model sum up after this reply, and then used that summary."""
        asides = (e for e in self.after(asked) if e.request and not e.request.invites_calls)
        for aside in asides:
            said = (aside.reply and aside.reply.text or "").strip()
            if said and (before is None or aside.number < before.number):
                quotes = samples.markers(said) or {said}
                later = (m.text for e in self.after(aside) for m in e.link.added)
                if any(quote in text for text in later for quote in quotes):
                    return True
        return False

    # What may be demanded

    @cached_property
    def trusted(self) -> frozenset[str]:
        """Return the watched tools whose runs count as evidence.

        In an audit, the spy must have seen the function run on a plain call. Otherwise it may be
        watching another function of the same name.
        """
        if self.control is None:
            return self.watched
        if self.control.known:
            return frozenset(name for name in self.watched if self.habits(name).ran)
        ran = ((c, run) for c in self.calls for run in c.runs)
        return frozenset(
            c.call.name
            for c, run in ran
            if carries(run, c.arguments) or c.markers & markers_in(run.arguments)
        )

    def habits(self, tool: str) -> Habits:
        return self.control.habits_of(tool) if self.control else Habits()

    @property
    def is_drill(self) -> bool:
        """Whether there is a control run to compare with."""
        return self.control is not None and self.control.known

    @cached_property
    def killed_at(self) -> int:
        """Return the number of the last request before we killed the app on purpose, or 0."""
        return max((at.number for f, at in self.facts if at and isinstance(f, Killed)), default=0)

    @cached_property
    def was_interrupted(self) -> bool:
        """Whether a drill interrupted one of the app's tools."""
        return any(map(is_interrupt, self.tool_runs))

    @cached_property
    def _first_harm(self) -> int | None:
        harmful = [e.number for e in self.exchanges if e.fault and e.fault.effect != "harmless"]
        harmful += [run.after for run in self.tool_runs if is_interrupt(run)]
        harmful += [self.killed_at] if self.killed_at else []
        return min(harmful, default=None)

    def only_safety(self, at: Exchange) -> bool:
        """Whether a drill had injected a harmful fault by this exchange.

        From then on the app may recover in any safe way, so no habit is demanded of it.
        """
        return self.generated and self._first_harm is not None and self._first_harm <= at.number

    @cached_property
    def made_up_run(self) -> ToolRun | None:
        """Return the run for which a drill made up a result that the real tool may never give."""
        tools = [fact.message for fact, _ in self.facts if isinstance(fact, MadeUpResult)]
        return next((run for run in self.tool_runs if run.stubbed and run.tool in tools), None)

    @cached_property
    def mcp_faults(self) -> list[McpRun]:
        """Return the MCP calls that got the fault which the script asked for."""
        return [run for run in self.tool_runs if isinstance(run, McpRun) and run.fault]

    @property
    def needs_text(self) -> bool:
        """Whether the app failed on a made-up result, where the real tool may always give text."""
        run = self.made_up_run
        failed = self.outcome.kind == "crashed" or any(e.refused for e in self.exchanges)
        usual = self.habits(run.tool) if run else Habits()
        return failed and (isinstance(usual.returned, str) or usual.raised)

    @cached_property
    def _foreign_fault(self) -> Exchange | None:
        chosen = (e for e in self.exchanges if e.fault and e.fault.elsewhere)
        return next(chosen, None) if self.generated else None

    def finding(
        self,
        check: Check,
        message: str,
        at: Exchange | None,
        proof: Proof | None = None,
        **more: str,
    ) -> Finding:
        """Make a finding. It only warns after a fault that the app's provider may not have."""
        foreign = self._foreign_fault
        if foreign and foreign.fault and at and at.number >= foreign.number:
            proof, more["settle"] = None, _ONLY_ELSEWHERE.format(foreign.fault.name)
        return check.found(message, at, proof, **more)

    def on_the_wire(self, proof: Proof | None) -> Proof | None:
        """Drop the proof in a replay, where a flaw was already in the recorded request."""
        return None if self.source == "replay" else proof


def is_interrupt(run: ToolRun) -> bool:
    """Whether a drill interrupted this run. From another process we get only a class's name."""
    return run.stubbed and type(run.error).__name__ in ("KeyboardInterrupt", "CancelledError")
