"""Decide whether the app meant to end, from the user's options and the app's last words."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from tooldrill.mockserver.transcript import Exchange

from .evidence import Outcome

_QUOTED_CHARS = 40  # the start is enough, since apps cut long messages
_LEAST_CHARS = 8
_DECLARE = "If it is on purpose, say so with --gives-up-with {0}, or gives_up_with= in pytest."
_DOUBTS = {
    "library": "The exception came from a library that may or may not mean to end the app.",
    "no_source": "The line that raised the exception could not be read.",
    "logged": "The app caught the exception, printed it and exited.",
    "foreign": "The output may be a stack trace in a language that tooldrill does not read.",
    "silent": "The app exited with no message.",
    "killed": "A signal ended the app, and may have come from outside it.",
    "unseen": "The service printed this, but the user's command succeeded. To settle it, let that "
    "command fail when it gets an error, as `curl --fail` does.",
    "expected": "The test expected the exception.",
}


def with_intent(
    outcome: Outcome, exchanges: Sequence[Exchange], gives_up_with: Collection[int | str]
) -> Outcome:
    """Refine a target's outcome with `gives_up_with`, and with what the app said last."""
    if outcome.kind not in ("returned", "crashed", "gave_up"):
        return outcome
    if any(_is_declared(outcome, each) for each in gives_up_with):
        summary = outcome.summary or "exit code 0"
        return replace(outcome, kind="gave_up", summary=summary, doubt="", declared=True)
    last = next((e for e in reversed(exchanges) if e.conversation), None)
    if last is None or not (outcome.doubt or outcome.kind == "returned"):
        return outcome
    reported = _quotes(outcome.said, _complaints(last))
    if outcome.kind == "returned":
        summary = "exit code 0, after it printed the error"
        return replace(outcome, kind="gave_up", summary=summary) if reported else outcome
    if reported and outcome.doubt in ("library", "no_source", "silent"):
        return replace(outcome, kind="gave_up", doubt="")
    if outcome.doubt == "library" and _quotes(outcome.said, [c.arguments for c in last.calls]):
        return replace(outcome, doubt="")  # so it was fed the model's text
    return outcome


def if_returned(outcome: Outcome) -> str:
    """Return advice for an app that a test calls, since we cannot see what it returns."""
    advice = "If the app reports the failure in its return value, call drill.gave_up() in the test."
    return advice if outcome.output is None else ""


def settle(outcome: Outcome) -> str:
    """Say why this ending proves nothing, and how the user can decide the question."""
    if outcome.doubt in ("killed", "unseen"):
        return _DOUBTS[outcome.doubt]
    name = outcome.exception.rpartition(".")[2]
    declare = _DECLARE.format(outcome.code if outcome.code is not None else name or "CLASS")
    return f"{_DOUBTS.get(outcome.doubt, '')} {declare}".strip()


def _is_declared(outcome: Outcome, ending: int | str) -> bool:
    if isinstance(ending, int):
        return outcome.code == ending  # an uncaught exception has none, so it outranks any
    names = [outcome.exception, *outcome.bases] if outcome.exception else []
    return any(_same_class(name, ending) for name in names)


def _same_class(one: str, other: str) -> bool:
    """Compare loosely: tracebacks may omit a module, and packages re-export their classes."""
    first, second = one.split("."), other.split(".")
    bare = len(first) == 1 or len(second) == 1 or "<locals>" in first
    return first[-1] == second[-1] and (bare or first[0] == second[0])


def _complaints(exchange: Exchange) -> list[str]:
    """Return the error texts that the server sent in this exchange."""
    error, reply, fault = exchange.error, exchange.reply, exchange.fault
    said = [error and error.message, reply and reply.refusal, fault and fault.says]
    return [text for text in said if text]


def _quotes(said: str, texts: Iterable[str]) -> bool:
    """Whether `said` quotes one of the texts. It may be escaped, so only letters count."""
    starts = [_letters(text)[:_QUOTED_CHARS] for text in texts]
    return any(len(start) >= _LEAST_CHARS and start in _letters(said) for start in starts)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
