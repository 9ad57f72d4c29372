"""Playing one step of a script: fitted to the request, and with its faults."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from tooldrill import _clock
from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.conversations import history
from tooldrill.mockserver.conversations.side import asks_again, is_side_request
from tooldrill.mockserver.dialects import FAULTS
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.faults import (
    CannotApply,
    Fault,
    apply_fault,
    failures,
    flaw_of,
    transport,
)
from tooldrill.mockserver.faults.fault import Effect, unsendable
from tooldrill.mockserver.model import Call, Reply, Wire
from tooldrill.mockserver.scenario import UNSET, BadReference, FaultSpec, Place, Step, fill
from tooldrill.mockserver.scenario.steps import describe, is_endless
from tooldrill.mockserver.sources.base import Answer, Ask
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import FileError
from tooldrill.mockserver.transcript import Exchange

from . import replies

Attempts = Counter[tuple[int, int, int, int]]  # by request, script, step and round
_SHORT_STALL_SECONDS = 4  # an audit cannot wait out a time-out, which is often minutes long
_MOST_APOLOGIES = 3  # made-up answers for a call that cannot be made, in one conversation


class _NotChosen(Exception):
    pass


class _NoStep(Exception):
    pass


class StepPlayer:
    """Builds the answer to one request."""

    def __init__(
        self,
        ask: Ask,
        place: Place,
        attempts: Attempts,
        may_call: Collection[str] | None = None,
        answer_tool: str | None = None,
    ) -> None:
        """`may_call` are the only tools that may carry words where the request forces a call."""
        assert ask.request is not None
        self._answer_tool = replies.answer_tool(
            ask.request, answer_tool or place.scenario.answer_tool
        )
        self._ask, self._request, self._link = ask, ask.request, ask.link
        self._past = ask.link.conversation.exchanges if ask.link.conversation else []
        self._place, self._attempts, self._may_call = place, attempts, may_call
        self._facts: list[Fact] = []

    def play(self) -> Answer:
        start = self._place
        try:
            while (answer := self._take(self._place.next)) is None:
                place = self._place
                self._place = Place(place.scenario, place.step + 1, results=place.results)
        except BadReference as error:
            assert self._place.next is not None
            answer = self._ask.refuse(
                facts.BadReference(f"In {describe(self._place.next)}: {error}")
            )
        except _NotChosen as name:
            answer = self._ask.refuse(facts.NotChosen(replies.not_chosen(str(name))))
        except _NoStep as cause:
            answer = self._ask.refuse(facts.StepFailed(str(cause)))
        answer.facts = [*self._facts, *answer.facts]
        answer.place, answer.place_if_lost = self._place, start
        return answer

    def _take(self, step: Step | None) -> Answer | None:
        """Answer with this step. Return None if it is already done, so that the next one is due."""
        if step is None:
            return self._unexpected(
                facts.ScriptEnded("The scenario has no step left for this request.")
            )
        if step.user is not None:
            if self._carries(step.user):
                return None
            return self._unexpected(facts.UserTurn(f"The scenario expects {describe(step)} next."))
        written = self._place.scenario.steps[self._place.step]
        if written.function and not self._place.call:
            if is_side_request(self._request, self._link, self._place):
                return self._on_the_side()
            step = self._made_by(written)
        if step.say is None and not step.calls:
            answer = self._with_faults(step, Reply("Let me see."), [(0, step.fault)])
            if answer.fault is None:
                return None  # a step with only a fault is skipped once its attempts are used up
        elif not _disobeys(step) and is_side_request(self._request, self._link, self._place):
            return self._on_the_side()
        else:
            answer = self._call(step) if step.calls else self._say(step)
        answer.delay = 0 if answer.error and answer.error.is_ours else step.delay
        if step.pace and self._request.stream:
            answer.wire.pace = step.pace
        if step.expect and (why := step.expect.explain(self._request)):
            message = f"The step {describe(step)} expects {step.expect}: {why}."
            self._facts.append(facts.NotAsExpected(message))
        return answer

    def _made_by(self, written: Step) -> Step:
        assert written.function is not None
        try:
            step = written.function(values.loaded(self._ask.incoming.body))
        except FileError as error:
            raise _NoStep(f"{describe(written)} gave no step: {error.cause}") from None
        except BaseException as error:  # pytest.fail() raises no Exception
            own = traceback.format_tb(error.__traceback__)[2:]
            said = "".join(traceback.format_exception_only(error))
            raise _NoStep(f"{describe(written)} raised {said}{''.join(own)}".rstrip()) from None
        self._place = replace(self._place, made=step)
        return step

    def _carries(self, turn: str) -> bool:
        texts = [m.text for m in self._link.added if m.role == "user"]
        if self._request.form.in_text or self._link.repeats:
            texts.append(history.last_user_text(self._request.messages))
        wanted = values.folded(replies.text_of(turn, self._place.results))
        return any(wanted in values.folded(text) for text in texts)

    def _unexpected(self, fact: Fact) -> Answer:
        """Answer a request for which the script has no step."""
        request, otherwise = self._request, self._place.scenario.otherwise
        if asks_again(request, self._link):
            again = facts.AskedAgain("The model had already given its final answer.")
            return self._answer_again(again) or self._ask.refuse(again)
        if otherwise is None or (request.tools and isinstance(fact, facts.UserTurn)):
            answer = self._ask.refuse(fact)
        else:
            answer = self._send(self._words(otherwise))
        answer.side = is_side_request(request, self._link, self._place)
        return answer

    def _answer_again(self, fact: Fact) -> Answer | None:
        """Repeat the last answer of a generated script, since an app may rightly ask twice."""
        scenario = self._place.scenario
        last = scenario.steps[-1] if scenario.generated and scenario.steps else None
        if last is None or last.calls or last.say is None:
            return None
        self._facts.append(fact)
        self._place = replace(self._place, step=len(scenario.steps) - 1)
        return self._say(last)

    def _on_the_side(self) -> Answer:
        answer = self._send(self._words(self._place.scenario.otherwise or ""))
        answer.side = True
        return answer

    def _words(self, text: str) -> Reply:
        """Make a reply that says the text, through a tool or in JSON if the request demands it."""
        request = self._request
        if self._answer_tool:
            return replies.answer_through(self._answer_tool, text, self._id())
        if not replies.forces_call(request):
            return Reply(replies.shaped(text, request.output_schema))
        self._require_chosen()
        forced = request.tools.get(request.chosen) or next(iter(request.tools.values()))
        return replies.answer_through(forced, text, self._id())

    def _require_chosen(self) -> None:
        """Raise _NotChosen if the request may force a tool that the user did not choose."""
        forced = [self._request.chosen] if self._request.chosen else self._request.tools
        if self._may_call is not None and (
            others := [n for n in forced if n not in self._may_call]
        ):
            raise _NotChosen(values.clip(" or ".join(others)))

    def _say(self, step: Step) -> Answer:
        request = self._request
        text = replies.text_of(step.say, self._place.results)
        if not replies.forces_call(request) or self._answer_tool:
            return self._with_faults(step, self._words(text), [(0, step.fault)])
        self._require_chosen()
        earlier = (call for exchange in reversed(self._past) for call in exchange.calls[::-1])
        forced = request.chosen or "some tool"
        fact = facts.ForcedCall(
            f"The model wants to answer in words, but the request forces a call to {forced}."
        )
        if again := replies.last_fitting(earlier, request):
            self._facts.append(fact)
            return self._send(
                Reply(calls=[Call(self._id(), again.name, again.arguments, again.custom)])
            )
        if self._place.scenario.otherwise is not None and request.chosen:
            return self._with_faults(
                step, self._words(text), [(0, step.fault)]
            )  # structured output
        return self._ask.refuse(fact)

    def _call(self, step: Step) -> Answer:
        request, place = self._request, self._place
        specs = step.calls[place.call :] if request.parallel else step.calls[place.call :][:1]
        faults = [(0, step.fault if place.call == 0 else None)]
        faults += [(index, spec.fault) for index, spec in enumerate(specs)]
        invented = {i for i, spec in faults if spec and FAULTS[spec.name].group == "name"}
        for index, spec in enumerate(specs):
            reason = replies.why_not(request, None if index in invented else spec.name)
            if reason and not _disobeys(step):
                return self._cannot_call(step, spec.name, reason)
        calls = [
            replies.call_of(spec, self._id(), request, place.results, alone=len(specs) == 1)
            for spec in specs
        ]
        for index, (spec, call) in enumerate(zip(specs, calls, strict=True)):
            if spec.raw_args is not None:
                if reason := unsendable(request, Reply(calls=[call], finish=step.finish)):
                    call.arguments = "{}"
                    message = f"`raw_args` cannot apply, so {{}} was sent: {reason}"
                    self._facts.append(facts.FaultSkipped(message, reason))
                call.flaw = flaw_of(call, request)
            elif index not in invented and (problem := replies.misfit(call, request)):
                message = f"The arguments in {describe(step)} do not fit {call.name}: {problem}"
                self._facts.append(facts.Misfit(message))
        says = step.say is not None and place.call == 0
        text = replies.text_of(step.say, place.results) if says else None
        expected = [
            s.returns if s.returns is UNSET else fill(s.returns, place.results) for s in specs
        ]
        answer = self._with_faults(step, Reply(text, calls), faults)
        sent = answer.reply.calls if answer.reply else ()
        if len(sent) >= len(calls):
            expected = [UNSET if c.flaw else e for c, e in zip(sent, expected, strict=False)]
            self._place = replace(self._place, sent=specs, expected=tuple(expected))
        return answer

    def _cannot_call(self, step: Step, name: str, reason: str) -> Answer:
        message = f"The model's next step is to call {name}, but this request {reason}."
        # An app that acts on the words which we make up here could go round for ever.
        lost = (
            not self._place.scenario.generated
            and sum(e.has(facts.NotOffered) for e in self._past) >= _MOST_APOLOGIES
        )
        if lost or (replies.forces_call(self._request) and not self._answer_tool):
            return self._ask.refuse(facts.NotOffered(message))
        self._facts.append(facts.WrapUp(message) if is_endless(step) else facts.NotOffered(message))
        made_up = self._place.scenario.generated and self._place.scenario.otherwise
        apology = made_up or f"I could not finish: I was not able to call {name}."
        return self._send(self._words(apology))

    def _with_faults(
        self, step: Step, reply: Reply, faults: Sequence[tuple[int, FaultSpec | None]]
    ) -> Answer:
        """Apply the faults and render the reply. The script moves on, unless a retry is due."""
        request, sent = self._request, len(reply.calls)
        alone = step.say is None and not step.calls
        reply.finish, reply.usage = step.finish, step.usage
        first: Fault | None = None
        wire, stays = None, False
        for index, spec in faults:
            if spec is None:
                continue
            passing = FAULTS[spec.name].effect in ("failure", "no_answer")
            if (FAULTS[spec.name].counts_attempts or alone) and not self._is_due(spec):
                continue
            try:
                fault = self._fault(spec)
                faulty = apply_fault(fault, request, reply, index)
                if fault.error:
                    error = fault.error(request)
                    wire = transport.with_headers(self._ask.error_wire(error), fault.headers)
                    if _clock.sleep_is_mocked():
                        error = replace(error, wait=0)  # the judge could not see the app wait
                    return Answer(wire, error=error, fault=fault)
                if fault.wire:
                    wire = fault.wire(request, faulty, self._render(faulty))
                    if wire.status >= 400:  # an error that quotes the reply
                        error = dialects.of(request).read_error(wire.status, b"".join(wire.frames))
                        return Answer(wire, error=error, fault=fault)
            except CannotApply as reason:
                self._facts.append(
                    facts.FaultSkipped(f"{spec.name} cannot apply: {reason}", str(reason))
                )
                continue
            reply, first = faulty, first or fault
            stays = stays or passing or fault.holds_step(spec.times)
            if fault.effect == "failure":
                reply = replace(reply, complete=False)
        if not stays and (first or not alone):
            self._place = _after(self._place, step, sent)
        if step.finish and (first is None or first.effect == "harmless"):
            first = _ended_early(step.finish, reply)
        return Answer(wire or self._render(reply), reply, fault=first)

    def _fault(self, spec: FaultSpec) -> Fault:
        if spec.options:
            return transport.WITH_OPTIONS[spec.name](**spec.options)
        if spec.name == "stall" and self._place.scenario.generated:
            return transport.stall(_SHORT_STALL_SECONDS)
        if spec.name == failures.RETRY_AFTER.name and _clock.sleep_is_mocked():
            raise CannotApply("the test has replaced `sleep`, so the app cannot wait")
        return dialects.fault_for(self._request, spec.name)

    def _is_due(self, spec: FaultSpec) -> bool:
        """Count this attempt, and say whether the fault still applies to it.

        Attempts are counted among identical requests, and also within the conversation, since an
        app may reword its retry.
        """
        place = self._place
        key = self._link.fingerprint, id(place.scenario.steps), place.step, place.round
        self._attempts[key] += 1
        failed = [
            earlier
            for earlier in self._past
            if earlier.fault and earlier.place and earlier.place.scenario is place.scenario
            if (earlier.fault.name, earlier.place.step, earlier.place.round)
            == (spec.name, place.step, place.round)
        ]
        if spec.times is None or max(self._attempts[key], len(failed) + 1) <= spec.times:
            return True
        return spec.name == failures.RETRY_AFTER.name and self._is_early(failed[: spec.times])

    def _is_early(self, limited: list[Exchange]) -> bool:
        """Say whether a rate limit still holds. Each model has a limit of its own."""
        return any(
            earlier.names_wait_beyond(_clock.now())
            for earlier in limited
            if earlier.request and earlier.request.model == self._request.model
        )

    def _id(self) -> str:
        ids = self._request.form.call_ids
        return ids.new() if ids else ""

    def _render(self, reply: Reply) -> Wire:
        return dialects.render(self._request, reply, self._ask.context.memory)

    def _send(self, reply: Reply) -> Answer:
        return Answer(self._render(reply), reply)


def _disobeys(step: Step) -> bool:
    return any(FAULTS[spec.name].disobeys for spec in step.faults)


def _ended_early(finish: str, reply: Reply) -> Fault:
    """Treat an early finish as a fault: the app may use the reply, ask again or give up."""
    effect: Effect = "odd_call" if reply.calls else "no_answer"
    return Fault(f"finish: {finish}", "The reply ends early.", effect, "turn")


def _after(place: Place, step: Step, sent: int) -> Place:
    scenario, results = place.scenario, place.results
    if place.call + sent < len(step.calls):
        return Place(scenario, place.step, place.round, place.call + sent, results, made=place.made)
    if step.repeat is None or place.round + 1 < step.repeat:
        return Place(scenario, place.step, place.round + 1, 0, results, made=place.made)
    return Place(scenario, place.step + 1, 0, 0, results)
