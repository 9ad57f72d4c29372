"""All that the judge is given about one run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from tooldrill.mockserver.transcript import Conversation, Exchange, Note

    from .findings import Check, Finding


@dataclass(frozen=True, slots=True)
class Outcome:
    """How the app ended.

    returned    as if all was well
    crashed     a built-in, JSON or validation exception, or a failing exit that nothing explains
    gave_up     any other exception, or an exit code that the user declared
    input_ended it ran out of standard input
    hung        we ended it when its time was up
    stopped     we ended it because it would not stop asking
    unknown     it is still running, the test's own assertion ended it, or this is a recording
    """

    kind: Literal["returned", "crashed", "gave_up", "input_ended", "hung", "stopped", "unknown"]
    summary: str = ""  # "KeyError: 'lat'", "exit code 3", "no end after 60 s"
    exception: str = ""  # the class as a traceback names it: "json.decoder.JSONDecodeError"
    trace: str = ""  # the app's own last frames, or the end of its standard error
    output: str | None = None  # the end of a command's standard output


@dataclass(slots=True)
class ToolRun:
    """One run of a watched function."""

    tool: str
    arguments: dict[str, Any]  # by parameter name, as given: no defaults, no `self`
    after: int  # how many requests had come when it started
    bound: bool = True  # false when the arguments did not fit, so that the body never ran
    finished: bool = False
    result: Any = None
    error: BaseException | None = None
    stubbed: bool = False


@dataclass(slots=True)
class Evidence:
    exchanges: Sequence[Exchange]
    conversations: Sequence[Conversation]
    outcome: Outcome
    source: Literal["script", "replay", "record", "lint"] = "script"
    notes: Sequence[Note] = ()  # about the run as a whole
    watched: frozenset[str] = frozenset()  # the names of the tools under the spy
    tool_runs: Sequence[ToolRun] = field(default_factory=list)
    generated: bool = False  # we wrote the script, so the app's own cap may end it early

    def noted(self, checks: Mapping[str, Check]) -> Iterator[Finding]:
        """A finding for each note of one of these kinds."""
        for exchange in self.exchanges:
            for note in exchange.notes:
                if note.kind in checks:
                    yield checks[note.kind].found(note.message, exchange)
        yield from (checks[n.kind].found(n.message) for n in self.notes if n.kind in checks)
