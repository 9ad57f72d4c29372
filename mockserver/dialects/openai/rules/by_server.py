"""OpenAI's rules as a compatible server has them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from tooldrill.mockserver.dialects.openai.compatible import KEPT_BY_ALL, Compatible
from tooldrill.mockserver.dialects.rules import Violation
from tooldrill.mockserver.model import Request


def inherited(row: Compatible, request: Request, found: Iterable[Violation]) -> Iterator[Violation]:
    """Reword breaches of OpenAI's rules for this server. One that it may lack only warns."""
    for violation in found:
        rule, error = violation.rule, violation.error
        if rule.name in KEPT_BY_ALL:
            after_user = ("user", "tool") in pairwise(m.role for m in request.messages)
            words = (r for r in row.rewords if rule.name in r.rules and after_user >= r.after_user)
            yield Violation(rule, next((reworded.error for reworded in words), error))
        elif rule.refuses:
            message = f"OpenAI refuses this, and {row.title} may: {error.message}"
            yield Violation(replace(rule, refuses=False), replace(error, message=message))
        else:
            yield violation


def own(row: Compatible, request: Request, found: Iterable[Violation]) -> Iterator[Violation]:
    """Make breaches of the server's own rules refuse or warn, by the evidence in its row."""
    for violation in found:
        added = row.added(violation.rule.name, request.model)
        sure = added is not None and added.evidence != "thin"
        yield Violation(replace(violation.rule, refuses=sure), violation.error)
