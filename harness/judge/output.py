"""Decide whether a command told its user anything, in whatever human language."""

from __future__ import annotations

import re

from tooldrill.mockserver.support import values

from .evidence import Evidence, Outcome

_WORD = re.compile(r"[^\W\d_]{2,}|[^\W\d_\x00-\u2e7f]")  # one ideograph is a word
_NUMBERED = re.compile(r"[A-Za-z_-]*\d[\w-]*", re.ASCII)  # ids, markers and times
_LABEL = re.compile(r"\S+:(?:\s|$)")  # such as "Bot: "
_NO_VALUE = re.compile(r"(?:\S+:\s*)?\b(?:None|null|undefined|nil)\b")  # with any label
_LAST_LINES = 2  # that count, where no control run shows the app's usual output
_SHOWN_LINES = 4


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(_NUMBERED.sub(" ", text).casefold()))


def printed(outcome: Outcome) -> str:
    """Return all that a command wrote, except the traceback of a chat whose input ran out."""
    log = outcome.log
    if outcome.kind == "input_ended":
        log = log.rpartition("Traceback (most")[0] if "Traceback (most" in log else ""
    return f"{log}\n{outcome.output or ''}"


def own_lines(evidence: Evidence, outcome: Outcome) -> list[str]:
    """Return the lines with a word that is not the model's, and that a good run does not print."""
    lines = [line.strip() for line in printed(outcome).splitlines() if line.strip()]
    usual = evidence.control.words if evidence.is_drill and evidence.control else None
    relayed = [each.result.text for each in evidence.calls if each.is_good and each.result]
    for exchange in evidence.exchanges:
        relayed += [f"{call.name} {call.arguments}" for call in exchange.calls]
        relayed.append(exchange.reply and exchange.reply.text or "")
    ours = "\n".join(dict.fromkeys(relayed)).casefold()  # a broken stream ends inside a word

    def is_own(line: str) -> bool:
        line = _NO_VALUE.sub("", line)
        words = words_in(_LABEL.sub("", line)) if usual is None else words_in(line) - usual
        return any(word not in ours for word in words)

    return list(filter(is_own, lines if usual is not None else lines[-_LAST_LINES:]))


def quoted(lines: list[str]) -> str:
    """Show the last of these lines, as the last part of a message."""
    shown = list(dict.fromkeys(values.clip(line, 200) for line in lines))[-_SHOWN_LINES:]
    return "\n".join([" It printed:", *shown]) if shown else ""
