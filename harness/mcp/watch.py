"""Matches one run's MCP calls to the model's calls, and decides how each is answered."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter

from tooldrill.harness.spy.hooks import Stub
from tooldrill.harness.spy.stubbing import Stubbing
from tooldrill.mockserver import facts
from tooldrill.mockserver.facts import Fact
from tooldrill.mockserver.model import Call, Tool
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.support import values
from tooldrill.mockserver.transcript import Exchange

from . import answers, jsonrpc, names
from .hub import Peer, shared_hub
from .jsonrpc import Message
from .results import DoesNotFit
from .runs import McpRun

_FORWARD: Message = {"forward": True}
_INTERRUPT: Message = {"interrupts": True}
_PROBLEMS = {"no_start": facts.McpNoStart, "noise": facts.McpNoise}


class McpWatch:
    """Watches one run. It does nothing until it is opened, and may be closed more than once."""

    def __init__(self) -> None:
        self.processes: set[int] = set()
        self.has_service: Callable[[], bool] = lambda: False
        self.runs: list[McpRun] = []
        self.stubs: Mapping[str, Stub] = {}  # by the model's name for a tool, or the server's
        self.stubbing = Stubbing()
        # Adds to a server's environment the guard that keeps it from real model APIs.
        self.with_guard: Callable[[Mapping[str, str]], dict[str, str]] = dict
        self.on_run: Callable[[McpRun], None] = lambda run: None
        self._session: Session | None = None
        self._facts: list[Fact] = []
        self._answers = answers.Answers()
        self._under_way: dict[int, tuple[McpRun, Peer]] = {}  # at a server, by the run's number
        self._relayed: set[int] = set()  # the Python client's runs that a relay has passed on
        self._awaiting_input: list[McpRun] = []

    def open(self, session: Session, stubs: Mapping[str, Stub]) -> None:
        self._session, self.stubs = session, stubs
        shared_hub().add(self)

    def close(self) -> None:
        if self._session:
            shared_hub().remove(self)

    def follow(self, process: int) -> None:
        """Note a process of this run's, which tells its peers from those of runs beside it."""
        self.processes = {*self.processes, process}

    def stubbable(self, tools: Mapping[str, Tool]) -> set[str]:
        """Return those of a request's tools whose calls are certain to come to us."""
        with shared_hub().lock:
            return set(names.certain(tools, self._listed()))

    def listed_names(self) -> set[str]:
        """Return the servers' own names for their tools."""
        with shared_hub().lock:
            return {tool["name"] for tool in self._listed()}

    def watched(self) -> set[str]:
        """Return the model's names for all the MCP tools of this run."""
        return self.stubbable(self._offered()) | {run.tool for run in self.runs if run.call}

    def facts(self) -> Iterator[tuple[Fact, Exchange | None]]:
        yield from ((fact, None) for fact in dict.fromkeys(self._facts))
        if self._is_audit:  # which skips a drill whose fault was missed
            return
        answered = {id(result.call) for e in self._exchanges() for result in e.link.results}
        missed = answered - {id(run.call) for run in self.runs}
        for exchange, call, fault in self._calls():
            if fault and id(call) in missed and not call.flaw:
                message = (
                    f"The call to {call.name} has `mcp: {fault}`, but the app answered it with "
                    "no MCP call that tooldrill could see. The real tool may have run."
                )
                yield facts.McpFaultMissed(message), exchange

    def handle(self, peer: Peer, message: Message) -> Message:
        try:
            if message["kind"] == "call":
                return self._call(peer, message)
            if message["kind"] == "starting":
                return {"env": self.with_guard(message["env"])}
            if message["kind"] == "ended":
                self._ended(message["run"], message["reply"])
            else:
                self._facts.append(_PROBLEMS[message["kind"]](message["message"]))
        except Exception as error:
            self._facts.append(facts.Internal("".join(traceback.format_exception(error))))
            return {"result": jsonrpc.tool_error("tooldrill failed, so the tool was not run.")}
        return {}

    @property
    def _is_audit(self) -> bool:
        return self._session is not None and self._session.source.generated

    def _exchanges(self) -> list[Exchange]:
        """Copy the exchanges without the session's lock, which could deadlock with the hub's."""
        return list(self._session.exchanges) if self._session else []

    def _offered(self) -> dict[str, Tool]:
        requests = (exchange.request for exchange in self._exchanges() if exchange.request)
        return {name: tool for request in requests for name, tool in request.tools.items()}

    def _calls(self) -> Iterator[tuple[Exchange, Call, str]]:
        """Yield each of the model's calls, with the MCP fault that the script asks for on it."""
        for exchange in self._exchanges():
            specs = exchange.place.sent if exchange.place else ()
            for index, call in enumerate(exchange.calls):
                yield exchange, call, (index < len(specs) and specs[index].mcp) or ""

    def _listed(self) -> list[Message]:
        """Return each server's tools once, though both the client and a relay may list them."""
        peers = shared_hub().peers_of(self)
        relayed = [tool for peer in peers if peer.kind == "relay" for tool in peer.tools.values()]
        known = {tool["name"] for tool in relayed}
        return relayed + [
            t for peer in peers for t in peer.tools.values() if t["name"] not in known
        ]

    def _call(self, peer: Peer, message: Message) -> Message:
        params = message["params"]
        name, arguments = values.as_str(params.get("name")), jsonrpc.part(params, "arguments")
        if peer.kind == "relay" and self._is_from_watched_client(name, arguments):
            return _FORWARD
        if "inputResponses" in params or "requestState" in params:
            if run := next((r for r in self._awaiting_input if names.may_be(r.tool, name)), None):
                self._awaiting_input.remove(run)
                return self._forwarded(run, peer)
        assert self._session is not None
        call, fault = self._models_call(name, arguments)
        run = McpRun(call.name if call else name, arguments, self._session.count, call=call)
        stub = self._stub_for(call, name)
        is_first = not any(earlier.tool == run.tool for earlier in self.runs)
        timing = {"delay": stub.delay} if stub.delay and is_first else {}
        interrupts = stub.interrupts and is_first and peer.kind == "client"  # a server cannot
        run.stubbed = bool(fault or interrupts or stub.replaces)
        run.made_up = stub.made_up and not fault
        if not run.stubbed:
            self._record(run)
            return self._forwarded(run, peer) | timing
        if message.get("can_list"):
            return {"list_first": True}
        of_any_server = (tool for tool in self._listed() if tool["name"] == name)
        tool = peer.tools.get((message.get("session", 0), name)) or next(of_any_server, {})
        if refusal := answers.refusal(params, None if peer.tools and not tool else tool):
            if not (call and call.flaw):  # the model's call was good, so the host has changed it
                self._record(run)
                run.end(refusal)
            return refusal
        order = _INTERRUPT if interrupts else self._answer_for_server(run, stub, fault, tool)
        self._record(run)
        run.end(order)
        return order | timing

    def _stub_for(self, call: Call | None, name: str) -> Stub:
        """Return a call's stub. The user may have used the model's name for it, or the server's."""
        tool = call.name if call else self._users_name_for(name)
        own = self.stubs.get(tool) or self.stubs.get(name)
        return self.stubbing.stub_for(name if name in self.stubbing.named else tool, own) or Stub()

    def _users_name_for(self, name: str) -> str:
        """Return the user's name for a tool that the app calls by itself, with no model's call."""
        others = {tool["name"] for tool in self._listed()}
        named = (each for each in (*self.stubs, *self.stubbing.named) if each not in others)
        return next((each for each in named if names.may_be(each, name)), name)

    def _record(self, run: McpRun) -> None:
        self.runs.append(run)
        self.on_run(run)

    def _forwarded(self, run: McpRun, peer: Peer) -> Message:
        self._under_way[run.number] = run, peer
        return {**_FORWARD, "run": run.number}

    def _is_from_watched_client(self, name: str, arguments: Message) -> bool:
        """Say whether the Python client has already reported the call that a relay now has."""
        for number, (run, peer) in self._under_way.items():
            is_same = names.may_be(run.tool, name) and run.arguments == arguments
            if is_same and peer.kind == "client" and number not in self._relayed:
                self._relayed.add(number)
                return True
        return False

    def _models_call(self, name: str, arguments: Message) -> tuple[Call | None, str]:
        """Return the call that the host is carrying out, and the fault that is asked for on it."""
        listed = self._listed()
        known = names.certain(self._offered(), listed)
        possible = {name, *(tool["name"] for tool in listed)}
        candidates = []
        for exchange, call, fault in self._calls():
            if (known.get(call.name) or names.likeliest(call.name, possible)) == name:
                runs = sum(run.call is call for run in self.runs)
                is_equal = values.read(call.arguments or "{}") == arguments
                rank = is_equal and not runs, exchange.number, is_equal, -runs
                candidates.append((rank, (call, fault)))
        return max(candidates, key=itemgetter(0))[1] if candidates else (None, "")

    def _answer_for_server(self, run: McpRun, stub: Stub, fault: str, tool: Message) -> Message:
        try:
            # A host that starts its server again and retries gets an ordinary result.
            is_retry = any(earlier.call is run.call for earlier in self.runs)
            if fault and not (fault == "server_dies" and is_retry):
                answer, run.fault = self._answers.with_fault(fault, tool), fault
                return answer
            return self._answers.from_stub(stub, run, tool, in_audit=self._is_audit)
        except DoesNotFit as reason:
            problem = f"The stub of {run.tool} does not fit its `outputSchema`: {reason}."
            self._facts.append(facts.McpMisfit(problem))
            return {"result": jsonrpc.tool_error(f"tooldrill: {problem}")}

    def _ended(self, number: int | None, reply: Message) -> None:
        if number not in self._under_way:
            return
        run, _ = self._under_way.pop(number)
        self._relayed.discard(number)
        if jsonrpc.part(reply, "result").get("resultType") == "input_required":
            self._awaiting_input.append(run)  # the host's next call goes on with this run
            return
        run.end(reply)
        if run.error and run.call and run.call.flaw:
            # The server turned down the model's bad call, which is its job. No tool ran.
            self.runs = [other for other in self.runs if other is not run]
