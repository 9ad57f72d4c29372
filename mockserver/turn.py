"""One turn of the model's: a step of the script, fitted to the request, with its faults."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from . import dialects, history, ids, speech, values
from .faults import FAULTS, CannotApply, Fault, flaw_of, strike
from .model import Call, Reply, Request, Wire, own_error
from .scenario import UNSET, BadReference, FaultSpec, Place, Scenario, Step, fill
from .transcript import Exchange, Note

# All our call ids start alike, so that one from an earlier drill is known for what it is.
ID_PREFIX = f"call_{os.urandom(3).hex()}"
_DISOBEYS = "call_without_tools"

Attempts = Counter[tuple[int, int, int]]  # by request, step and round


def opening(scenario: Scenario) -> str:
    first = scenario.steps[0].user if scenario.steps else None
    return (scenario.prompt or first or "").strip()


def describe(step: Step) -> str:
    """A step in a few words, for a message."""
    if step.user is not None:
        what = f"user: {values.clip(step.user, 40)}"
    elif step.calls:
        what = "call: " + ", ".join(call.name for call in step.calls)
    elif step.say is not None:
        what = f"say: {values.clip(str(step.say), 40)}"
    else:
        what = f"fault: {step.fault.name if step.fault else ''}"
    return f"`{what}`" + (f" (line {step.line})" if step.line else "")


def is_endless(step: Step) -> bool:
    if step.repeat is None:
        return True
    specs = [spec for spec in (step.fault, *(call.fault for call in step.calls)) if spec]
    return any(spec.times is None or FAULTS[spec.name].effect == "endless" for spec in specs)


class _NotChosen(Exception):
    pass


class Turn:
    """The working state of one answer."""

    wire: Wire
    may_call: Collection[str] | None = None

    def __init__(
        self,
        attempts: Attempts,
        exchange: Exchange,
        request: Request,
        store: dialects.Store,
        place: Place,
    ) -> None:
        self._attempts, self._exchange, self._store = attempts, exchange, store
        self.request = request
        self.place = self.start = place
        self.delay: float = 0
        self.side = False  # the request is no part of a conversation

    def play(self) -> None:
        try:
            while not self._take(self.place.next):
                self.place = Place(
                    self.place.scenario, self.place.step + 1, results=self.place.results
                )
        except BadReference as error:
            assert self.place.next is not None
            self.refuse("bad_reference", f"In {describe(self.place.next)}: {error}")
        except _NotChosen as name:
            self.refuse("not_chosen", f"The app forces a call to {name}, which was not chosen.")

    def _take(self, step: Step | None) -> bool:
        """Answer with this step. False when it is behind us and the next one is due."""
        if step is None:
            self.aside("script_ended", "The scenario has no step left for this request.")
            return True
        if step.user is not None:
            if self._carries(step.user):
                return False
            self.aside("user_turn", f"The scenario expects {describe(step)} next.")
            return True
        self.delay = step.delay
        if step.calls:
            self._call(step)
        elif step.say is None:
            return self._strike(step, Reply("Let me see."), [(0, step.fault)], alone=True)
        elif self._is_side_request():
            self.aside("side_request", "")
        else:
            self._say(step)
        return True

    def _carries(self, turn: str) -> bool:
        texts = [m.text for m in self._exchange.added if m.role == "user"]
        if self.request.dialect == "react" or self._exchange.repeats:
            texts.append(history.last_user_text(self.request.messages))
        wanted = values.folded(speech.text_of(turn, self.place.results))
        return any(wanted in values.folded(text) for text in texts)

    def _is_side_request(self) -> bool:
        scenario, request = self.place.scenario, self.request
        if scenario.otherwise is None or request.tools or self._exchange.follows:
            return False
        asked = history.last_user_text(request.messages).strip()
        uses_tools = request.dialect != "react" and any(step.calls for step in scenario.steps)
        return uses_tools or opening(scenario) not in ("", asked) and request.dialect != "react"

    def aside(self, kind: str, message: str) -> None:
        """Answer a request that the script does not expect."""
        exchange, request, text = self._exchange, self.request, self.place.scenario.otherwise
        last = exchange.conversation.exchanges[-1] if exchange.conversation else None
        if last and not last.spoiled and not last.calls and _adds_nothing(exchange, last):
            self.refuse("asked_again", "The model had already given its final answer.")
        elif text is None or (request.tools and kind == "user_turn"):
            self.side = kind == "side_request" or (not request.tools and not exchange.results)
            self.refuse(kind, message)
        else:
            self.side, self.delay = not exchange.results or bool(exchange.repeats), 0
            self._send(self._words(text))

    def _words(self, text: str) -> Reply:
        """A reply that says the text, in whatever form the request leaves open."""
        request = self.request
        if not speech.forces_call(request):
            return Reply(speech.shaped(text, request.output_schema))
        forced = request.tools.get(request.chosen) or next(iter(request.tools.values()))
        allowed = self.may_call is None or forced.name in self.may_call
        if not allowed and not speech.final_tool(request):
            raise _NotChosen(forced.name)
        return speech.answer_through(speech.final_tool(request) or forced, text, self._id())

    def _say(self, step: Step) -> None:
        request, conversation = self.request, self._exchange.conversation
        text = speech.text_of(step.say, self.place.results)
        if not speech.forces_call(request) or speech.final_tool(request):
            self._strike(step, self._words(text), [(0, step.fault)])
            return
        earlier = reversed(conversation.exchanges if conversation else [])
        again = speech.last_fitting((call for e in earlier for call in e.calls[::-1]), request)
        forced = request.chosen or "some tool"
        message = f"The model wants to answer in words, but the request forces a call to {forced}."
        if again is not None:
            self._exchange.notes.append(Note("forced_again", message))
            self._send(Reply(calls=[Call(self._id(), again.name, again.arguments, again.custom)]))
        elif self.place.scenario.otherwise is not None and request.chosen:
            self._strike(step, self._words(text), [(0, step.fault)])  # structured output
        else:
            self.refuse("forced_call", message)

    def _call(self, step: Step) -> None:
        request, place, exchange = self.request, self.place, self._exchange
        specs = step.calls[place.call :] if request.parallel else step.calls[place.call :][:1]
        faults = [(0, step.fault if place.call == 0 else None)]
        faults += [(index, spec.fault) for index, spec in enumerate(specs)]
        invented = {i for i, spec in faults if spec and FAULTS[spec.name].group == "name"}
        disobeys = any(spec and spec.name == _DISOBEYS for _, spec in faults)
        for index, spec in enumerate(specs):
            reason = speech.why_not(request, None if index in invented else spec.name)
            if reason and not disobeys:
                self._cannot_call(step, spec.name, reason)
                return
        calls = [
            speech.call_of(spec, self._id(), request, place.results, alone=len(specs) == 1)
            for spec in specs
        ]
        for index, (spec, call) in enumerate(zip(specs, calls, strict=True)):
            if spec.raw_args is not None:
                call.flaw = flaw_of(call, request)
            elif index not in invented and (problem := speech.misfit(call, request)):
                message = f"The arguments in {describe(step)} do not fit {call.name}: {problem}"
                exchange.notes.append(Note("misfit", message))
        says = step.say is not None and place.call == 0
        text = speech.text_of(step.say, place.results) if says else None
        expected = [
            s.returns if s.returns is UNSET else fill(s.returns, place.results) for s in specs
        ]
        self._strike(step, Reply(text, calls), faults)
        sent = exchange.calls
        if len(sent) >= len(calls):
            expected = [UNSET if c.flaw else e for c, e in zip(sent, expected, strict=False)]
            self.place = replace(self.place, sent=specs, expected=tuple(expected))

    def _cannot_call(self, step: Step, name: str, reason: str) -> None:
        exchange, request = self._exchange, self.request
        message = f"The model's next step is to call {name}, but this request {reason}."
        answers_us = exchange.results or (exchange.follows and exchange.follows.calls)
        if self.place.scenario.otherwise is not None and not request.tools and not answers_us:
            self.aside("side_request", message)
        elif speech.forces_call(request) and not speech.final_tool(request):
            self.refuse("not_offered", message)
        else:
            exchange.notes.append(Note("wrap_up" if is_endless(step) else "not_offered", message))
            self._send(self._words(f"I could not finish: I was not able to call {name}."))

    def _strike(
        self,
        step: Step,
        reply: Reply,
        faults: Sequence[tuple[int, FaultSpec | None]],
        *,
        alone: bool = False,
    ) -> bool:
        """Send the reply with its faults. A fault that is `alone` sends nothing once spent."""
        exchange, request, whole = self._exchange, self.request, reply
        wire, stays = None, False
        for index, spec in faults:
            if spec is None:
                continue
            fault = FAULTS[spec.name]
            passing = fault.effect in ("failure", "no_answer")
            if (passing or alone) and not self._is_due(spec, fault):
                continue
            try:
                struck = strike(fault, request, reply, index)
                if fault.error:
                    exchange.fault, exchange.error = fault, fault.error(request)
                    self.wire = dialects.render_error(exchange.error)
                    return True
                if fault.wire:
                    wire = fault.wire(request, struck, self._render(struck))
            except CannotApply as reason:
                exchange.notes.append(Note("skipped", f"{fault.name} cannot apply: {reason}"))
                continue
            reply, exchange.fault = struck, exchange.fault or fault
            stays = stays or passing or spec.times is None or fault.effect == "endless"
            if fault.effect == "failure":
                reply = replace(reply, complete=False)
        if alone and exchange.fault is None:
            return False
        self._send(reply, wire)
        if not stays:
            self.place = _after(self.place, step, len(whole.calls))
        return True

    def _is_due(self, spec: FaultSpec, fault: Fault) -> bool:
        """Attempts count per identical request, and along a conversation that rewords its own."""
        exchange, place = self._exchange, self.place
        key = exchange.fingerprint, place.step, place.round
        self._attempts[key] += 1
        struck = sum(
            earlier.fault is fault
            and earlier.place is not None
            and (earlier.place.step, earlier.place.round) == (place.step, place.round)
            for earlier in (exchange.conversation.exchanges if exchange.conversation else ())
        )
        return spec.times is None or max(self._attempts[key], struck + 1) <= spec.times

    def _id(self) -> str:
        if self.request.dialect in ("functions", "react"):
            return ""
        return ID_PREFIX + ids.call_id()[len(ID_PREFIX) :]

    def _render(self, reply: Reply) -> Wire:
        return dialects.render(self.request, reply, self._store)

    def _send(self, reply: Reply, wire: Wire | None = None) -> None:
        self._exchange.reply, self.wire = reply, wire or self._render(reply)

    def refuse(self, kind: str, message: str) -> None:
        self._exchange.notes.append(Note(kind, message))
        self._exchange.error, self.delay = own_error(message, kind), 0
        self.wire = dialects.render_error(self._exchange.error)


def _after(place: Place, step: Step, sent: int) -> Place:
    scenario, results = place.scenario, place.results
    if place.call + sent < len(step.calls):
        return Place(scenario, place.step, place.round, place.call + sent, results)
    if step.repeat is None or place.round + 1 < step.repeat:
        return Place(scenario, place.step, place.round + 1, 0, results)
    return Place(scenario, place.step + 1, 0, 0, results)


def _adds_nothing(exchange: Exchange, last: Exchange) -> bool:
    """Whether a request brings no instruction that the one before it lacked."""
    now, before = exchange.request, last.request
    if now is None or before is None or now.output_schema != before.output_schema:
        return False
    if now.chosen != before.chosen or (before.tools and not now.tools):
        return False
    if exchange.repeats:
        return True
    systems = [sum(m.role == "system" for m in r.messages) for r in (now, before)]
    return systems[0] <= systems[1] and not any(m.role == "user" for m in exchange.added)
