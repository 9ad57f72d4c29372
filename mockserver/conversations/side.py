"""Side requests: those for a title, a summary or a tool's own question, beside the app's loop."""

from __future__ import annotations

from tooldrill.mockserver.model import Request
from tooldrill.mockserver.scenario.script import Place
from tooldrill.mockserver.transcript import Link

from . import history


def is_side_request(request: Request, link: Link, place: Place) -> bool:
    """Whether a request is no part of a conversation, given what its script has next."""
    scenario, step = place.scenario, place.next
    if asks_again(request, link) or (link.results and not link.repeats):
        return False
    answerable = scenario.otherwise is not None
    if step is None or step.user is not None:
        return not request.tools or (answerable and step is None)
    if request.tools or not answerable:
        return False
    if not step.calls and (scenario.sequence or scenario.when):
        return False  # the scenario itself says that this request is the step's
    if step.calls:
        answers_a_call = link.follows is not None and bool(link.follows.calls)
        return (request.tools_known or request.choice == "none") and not answers_a_call
    if link.follows or request.form.in_text:
        return False
    asked = history.last_user_text(request.messages).strip()
    return any(each.calls for each in scenario.steps) or scenario.opening not in ("", asked)


def asks_again(request: Request, link: Link) -> bool:
    """Whether a request comes after an answer, and brings no instruction that the last lacked."""
    last = link.conversation.exchanges[-1] if link.conversation else None
    if last is None or last.may_be_retried or last.calls or (before := last.request) is None:
        return False
    if request.output_schema != before.output_schema or request.chosen != before.chosen:
        return False
    if before.tools and not request.tools:
        return False
    if link.repeats:
        return True
    systems = [sum(m.role == "system" for m in r.messages) for r in (request, before)]
    return systems[0] <= systems[1] and not any(m.role == "user" for m in link.added)
