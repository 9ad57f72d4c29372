"""The target for a command with `{session}`, which is started anew for each turn of a chat."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tooldrill.harness.judge.evidence import Observation, Outcome

from . import shell
from .base import Launch, Running, Target, Turn

KILLED = Outcome("unknown", "a signal that tooldrill sent on purpose")


def turns_of(launch: Launch, arguments: Sequence[str]) -> Iterable[Turn]:
    """Return all that the users say in a run, for a command that takes one turn at a time."""
    if launch.stdin is None and any(shell.PLACEHOLDER in argument for argument in arguments):
        return (Turn(line.strip()) for line in sys.stdin if line.strip())  # as they are typed
    opens = launch.turns and launch.turns[0].text.strip() == launch.prompt.strip()
    return launch.turns if opens else [Turn(launch.prompt), *launch.turns]


class ChatIds:
    """Gives each user of one run an id that no other run has."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._ids: dict[int, str] = defaultdict(lambda: os.urandom(8).hex())

    def launch_for(self, turn: Turn) -> Launch:
        """Return the launch of the process that takes this turn."""
        launch = self._launch
        is_whole_run = len(launch.turns) <= 1 and turn.text == launch.prompt
        stdin = launch.stdin if is_whole_run else f"{turn.text}\n"
        return replace(launch, prompt=turn.text, stdin=stdin, chat_id=self._ids[turn.user])


@dataclass(frozen=True, slots=True)
class Chats:
    app: Target  # starts one process
    arguments: Sequence[str]

    def start(self, launch: Launch) -> Running:
        return _Chat(self, launch)


class _Chat:
    def __init__(self, target: Chats, launch: Launch) -> None:
        self._target, self._launch, self._ids = target, launch, ChatIds(launch)

    def finish(self) -> Observation:
        taken: list[tuple[int, Observation]] = []  # each with the requests so far
        for turn in turns_of(self._launch, self._target.arguments):
            self._launch.spy_view.resumes = self._has_open_calls()
            seen = self._take(turn, is_first=not taken)
            taken.append((self._launch.session.count, seen))
            if self._launch.spy_view.tripped:
                break
            went_well = seen.outcome is KILLED or seen.outcome.kind in ("returned", "input_ended")
            if seen.outcome.kind in ("hung", "stopped") or not (went_well or turn.may_fail):
                break
        return _joined(taken) if taken else Observation(Outcome("returned"))

    def _has_open_calls(self) -> bool:
        """Say whether the app may have stored a call of the model's with no result."""
        session = self._launch.session
        answered = {id(result.call) for e in session.exchanges for result in e.link.results}
        return any(id(call) not in answered for e in session.exchanges for call in e.calls)

    def _take(self, turn: Turn, *, is_first: bool) -> Observation:
        launch = self._ids.launch_for(turn)
        has_it = any(shell.PLACEHOLDER in argument for argument in self._target.arguments)
        if has_it and (launch.stdin or "").strip() == turn.text.strip():
            launch = replace(launch, stdin="")  # an app that reads both would hear it twice
        if not is_first:  # these are for a tool's first run, and each process would count anew
            stubs = {n: replace(s, delay=0, interrupts=False) for n, s in launch.stubs.items()}
            launch = replace(launch, stubs=stubs)
        with launch.kill_switch.armed(launch.session):
            seen = self._target.app.start(launch).finish()
        if killed := launch.kill_switch.killed:
            return replace(seen, outcome=KILLED, facts=[*seen.facts, killed])
        return seen


def _joined(taken: Sequence[tuple[int, Observation]]) -> Observation:
    """Join the turns into one observation, which ends as the last turn did."""
    turns = [seen for _, seen in taken]
    outputs = "".join(seen.outcome.output or "" for seen in turns)
    runs = [run for seen in turns for run in seen.tool_runs]
    # A process that asked nothing has watched nothing, and has run no tool either.
    counts = [count for count, _ in taken]
    asking = [seen for seen, a, b in zip(turns, [0, *counts], counts, strict=False) if b > a]
    return Observation(
        replace(turns[-1].outcome, output=outputs),
        frozenset.intersection(*(seen.watched for seen in asking or turns)),
        [replace(run, number=number) for number, run in enumerate(runs)],
        list(dict.fromkeys(fact for seen in turns for fact in seen.facts)),
        [(count, seen.outcome) for count, seen in taken[:-1]],
        len(turns),
    )
