"""What a provider has cached of a prompt stays unchanged, so that it is not paid for again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tooldrill.harness.judge.cache_losses import Loss, losses
from tooldrill.harness.judge.checks import chain
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding
from tooldrill.mockserver import facts
from tooldrill.mockserver.support import diffs, redact
from tooldrill.mockserver.transcript import Exchange

_PLACES = {
    "tools": "tools",
    "system": "system prompt",
    "opening": "messages",
    "history": "messages",
}
_OFTEN = (
    "Only append to a prompt. Put a state that changes at its end, and trim the history seldom "
    "and in large steps."
)


def prompts_keep_their_beginning(evidence: Evidence) -> Iterator[Finding]:
    control = evidence.control
    if control and not evidence.has(facts.WatchesCache):
        return  # every drill would say the same
    earlier_run = control.exchanges if control else ()
    by_place: dict[str, list[Loss]] = {}
    # In an audit it is we who decide how long a history grows.
    for loss in losses([*earlier_run, *evidence.exchanges], with_history=not evidence.generated):
        if loss.later not in earlier_run:
            by_place.setdefault(_PLACES[loss.before.section], []).append(loss)
    for place, (first, *others) in by_place.items():
        earlier = f"request {first.earlier.number}"
        message = _message(
            first, place, "an earlier run" if first.earlier in earlier_run else earlier
        )
        hint = "" if first.is_slip else _OFTEN
        finding = chain.CACHE_PREFIX_CHANGED.found(message, first.later, hint=hint, topic=place)
        yield replace(finding, count=1 + len(others))


def _message(loss: Loss, place: str, earlier: str) -> str:
    old, new = loss.before.text, loss.after.text
    old_tools, new_tools = _tool_names(loss.earlier), _tool_names(loss.later)
    if place == "tools" and old_tools != new_tools:
        old, new = ", ".join(old_tools), ", ".join(new_tools)
        place = "order of the tools" if sorted(old_tools) == sorted(new_tools) else "list of tools"
    if redactor := redact.IN_USE.get():  # now, since the diff may cut a secret in two
        old, new = redactor.text(old), redactor.text(new)
    often = "" if loss.is_slip else ", as on most requests"
    summary = (
        f"The {place} changed since {earlier}{often}. About {round(loss.tokens, -2):,} tokens that "
        "the provider had cached are paid for again."
    )
    return "\n".join([summary, *diffs.rows(old, new)[:2]])


def _tool_names(exchange: Exchange) -> list[str]:
    return list(exchange.request.tools) if exchange.request else []
