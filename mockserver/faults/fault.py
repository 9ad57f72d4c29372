"""What a fault is."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from tooldrill.mockserver.model import ApiError, Call, Form, Reply, Request, Wire
from tooldrill.mockserver.support import values

# What a fault asks of the app:
#   harmless   nothing: it must go on as if the reply were an ordinary one
#   bad_call   not to run the call that has a `flaw`; the next step is the model's next try
#   odd_call   to survive calls that bend the protocol; running them or giving up are both fine
#   no_answer  to survive a reply that has neither an answer nor a call
#   failure    to survive an HTTP error or a broken stream; a retry gets the step whole
#   endless    to stop by itself: the step is played for ever
Effect = Literal["harmless", "bad_call", "odd_call", "no_answer", "failure", "endless"]
# How a reason begins when the fault belongs to another API. Reports only count such drills.
FOR_ANOTHER_API = "it means nothing with"


class CannotApply(Exception):
    """The fault means nothing for this request. The message says why."""


def any_form(form: Form) -> bool:
    return True


def with_json(form: Form) -> bool:
    return not form.in_text


def with_ids(form: Form) -> bool:
    return form.call_ids is not None


@dataclass(frozen=True, slots=True)
class Fault:
    """One way in which a model or its server misbehaves. Any hook may raise CannotApply."""

    name: str
    summary: str
    effect: Effect
    group: Literal["syntax", "schema", "name", "batch", "turn", "stream", "http"]
    default: bool = False  # the audit runs it unasked
    needs: Callable[[Form], bool] = any_form  # what it takes of the way in which calls are carried
    needs_calls: int = 1  # how many calls the step must have
    retryable: bool = True  # false for a failure that no retry can cure
    reply: Callable[[Request, Reply, int], Reply] | None = None  # given the index of the call
    error: Callable[[Request], ApiError] | None = None  # sent in place of the reply
    wire: Callable[[Request, Reply, Wire], Wire] | None = None  # given the rendered reply
    on_answer: bool = False  # it shows on the text of an answer, not on a call
    disobeys: bool = False  # its calls come though the request allows none
    echo: str = ""  # a key that it adds to the reply, and that the app should send back
    says: str = ""  # the message of an error that it puts inside a stream
    on_text: Callable[[Reply], Reply] | None = None  # what it does to a reply with no calls
    headers: Mapping[str, str] | None = None  # sent with its error
    elsewhere: bool = False  # only other providers do it, so an audit only warns of what follows

    @property
    def counts_attempts(self) -> bool:
        """Say whether it applies to the first `times` attempts at a request, and no more."""
        return self.effect in ("failure", "no_answer") or self.name == "keep_alive"

    def holds_step(self, times: int | None) -> bool:
        """Say whether its step is played for ever."""
        passes = self.counts_attempts and self.effect == "harmless"
        return self.effect == "endless" or (times is None and not passes)


def with_call(reply: Reply, index: int, call: Call) -> Reply:
    return replace(reply, calls=[*reply.calls[:index], call, *reply.calls[index + 1 :]])


def changed(**fields: Any) -> Callable[[Request, Reply, int], Reply]:
    return lambda request, reply, index: replace(reply, **fields)


def apply_fault(fault: Fault, request: Request, reply: Reply, index: int) -> Reply:
    """Return the reply as the fault changes it. Changes to its bytes come later."""
    if fault.group == "stream" and not request.stream:
        raise CannotApply("the request is not streamed")
    if fault.on_text and not reply.calls:
        return fault.on_text(reply)
    if len(reply.calls) < max(fault.needs_calls, fault.needs_calls and index + 1):
        raise CannotApply("it needs several calls in one reply")
    faulty = fault.reply(request, reply, index) if fault.reply else reply
    if reason := unsendable(request, faulty):
        raise CannotApply(reason)
    return faulty


def unsendable(request: Request, reply: Reply) -> str | None:
    """Say why the API cannot carry these calls, if so. It can drop what a limit cut off."""
    if request.object_arguments and reply.finish != "length":
        if not all(isinstance(values.read(call.arguments), dict) for call in reply.calls):
            return f"this reply of {request.form.title} can only hold arguments that are an object"
    return None
