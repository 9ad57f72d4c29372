"""Answers for an app's requests that offer no tools: to a router, a guardrail or for a title."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NewType

from tooldrill.harness.judge import heuristics
from tooldrill.mockserver.model import Request
from tooldrill.mockserver.schema import samples, validation
from tooldrill.mockserver.support import values

PLAIN_ANSWER = "OK."
_MOST = 8  # answers that are tried for one question

# Equal for the requests that one piece of the app makes, whatever its user said.
Question = NewType("Question", str)


def question_of(request: Request, user_texts: Iterable[str]) -> Question:
    if request.output_schema:
        return Question(values.dumps(request.output_schema))
    opening = request.messages[0].text if request.messages else ""
    for text in user_texts:
        opening = opening.partition(text)[0]
    return Question(f"{request.model} {''.join(filter(str.isalpha, opening[:200]))[:60]}")


def answers_to(request: Request, given: Sequence[str] = ()) -> list[str]:
    """List answers that may each send the app another way, the user's `given` ones first."""
    schema = request.output_schema
    prompt = "\n".join(m.text for m in request.messages if m.role in ("system", "user"))[:4000]
    if schema:
        fitting = [text for text in given if not validation.problems(schema, values.read(text))]
        made = list(map(values.dumps, _choices(schema)))
        return list(dict.fromkeys([*fitting, *made]))[:_MOST] or [PLAIN_ANSWER]
    labels = heuristics.labels_in(prompt)
    if schema is not None and (keys := re.findall(r'"(\w+)"\s*:', prompt)):
        options = [*(label for label in labels if label not in keys), True, False]
        labels = [values.dumps(dict.fromkeys(keys, option)) for option in options]
        return list(dict.fromkeys([*given, *labels]))[:_MOST]
    return list(dict.fromkeys([*given, PLAIN_ANSWER, *labels]))[:_MOST]


def _choices(schema: dict[str, Any]) -> Iterator[Any]:
    """Yield a valid value, and then the same with each other enum member, or a flag flipped."""
    with suppress(samples.CannotSample):
        first = samples.sample(schema, 0, text=PLAIN_ANSWER)
        yield first
        if not isinstance(first, dict):
            return
        others = [samples.sample(schema, n, text=PLAIN_ANSWER) for n in range(1, _MOST)]
        flags = {key: not value for key, value in first.items() if isinstance(value, bool)}
        for other in map(values.as_dict, others):
            yield first | {k: v for k, v in other.items() if isinstance(v, str | list)}
        yield first | flags
        yield from (first | {key: value} for key, value in flags.items())
