"""Passes each line between an MCP host and its server, for `tooldrill mcp`.

Lines pass byte for byte. The one exception is a tool call inside a drill, which the drill may
answer in the server's place.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from tooldrill.harness.spy import mcp_link

from . import discovery, jsonrpc
from .jsonrpc import Message

_SHOWN_CHARACTERS = 80
_FORWARD: Message = {"forward": True}
_Send = Callable[[bytes], None]


class Relay:
    def __init__(self, to_host: _Send, to_server: _Send, die: Callable[[], None]) -> None:
        """`die` ends the server and this process at once, as a crash would."""
        self._to_host, self._to_server, self._die = to_host, to_server, die
        self._drill = discovery.find_drill()
        self._pages: list[Any] = []  # of tools that were listed before there was a drill
        self.server_has_spoken = False
        self._handshake = ""  # the id of the host's `initialize`
        self._handshake_done = threading.Event()  # clear while the host waits for the handshake
        self._handshake_done.set()
        self._awaited: dict[str, Callable[[Message], object]] = {}  # takes the reply, by request id
        self._held: dict[str, threading.Thread] = {}  # calls that wait their turn, by request id

    def from_host(self, line: bytes) -> None:
        messages = jsonrpc.messages_in(line)
        if messages is None:
            self._unreadable_from_host(line)
            return
        orders = [self._order_for(message) for message in messages]
        if all(order.get("forward") and not order.get("delay") for order in orders):
            self._to_server(line)
            return
        for message, order in zip(messages, orders, strict=True):  # this splits a batch
            self._schedule(order, message, line if len(messages) == 1 else jsonrpc.line_of(message))

    def from_server(self, line: bytes) -> None:
        messages = jsonrpc.messages_in(line)
        self.server_has_spoken |= messages is not None
        if messages is None and line.strip():
            self.report(
                "noise",
                f"The MCP server wrote a line that is not a JSON message: {_quoted(line)}. "
                "A server must write its logs to standard error.",
            )
        # The drill hears first, so that it knows of a result before the model does.
        replies = {_key(m.get("id")): m for m in messages or () if "method" not in m}
        for key, reply in replies.items():
            if take := self._awaited.pop(key, None):
                take(reply)
        self._to_host(line)
        if self._handshake in replies:
            self._handshake_done.set()

    def server_environment(self) -> dict[str, str]:
        """Return our own variables. In a drill, add the guard, which a host seldom passes on."""
        own = dict(os.environ)
        return dict(self._ask("starting", env=own).get("env", own))

    def finish_held_calls(self) -> None:
        for thread in list(self._held.values()):
            thread.join()

    def server_has_ended(self) -> None:
        """Tell the drill that the calls which were under way have failed."""
        for take in list(self._awaited.values()):
            take({})

    def report(self, kind: str, problem: str) -> Message:
        """Tell the drill of a problem, and say it where the host keeps its server's log."""
        print(f"tooldrill: {problem}", file=sys.stderr, flush=True)
        return self._ask(kind, message=problem)

    def _ask(self, kind: str, **fields: Any) -> Message:
        """Ask the drill what to do. Outside a drill, the answer is always to forward."""
        if self._drill is None:
            return _FORWARD
        address, lineage = self._drill
        return mcp_link.ask(address, {"kind": kind, "peer": "relay", "lineage": lineage, **fields})

    def _unreadable_from_host(self, line: bytes) -> None:
        """Report a line that is not JSON.

        In a drill it is not passed on, since a more forgiving server might find a call in it.
        """
        problem = f"The MCP host wrote a line that is not a JSON message: {_quoted(line)}."
        if not line.strip() or self.report("noise", problem).get("forward"):
            self._to_server(line)
        else:
            self._to_host(jsonrpc.line_of(jsonrpc.failure({}, jsonrpc.PARSE_ERROR, "Parse error")))

    def _order_for(self, message: Message) -> Message:
        """Return what to do with a message of the host's, and prepare for the server's reply."""
        method, key = message.get("method"), _key(message.get("id"))
        if method in ("tools/list", "tools/call") and self._drill is None:
            self._drill = discovery.find_drill()  # a pytest fixture may start us before any drill
            while self._drill and self._pages:
                self._ask("listed", tools=self._pages.pop(0))
        if method == "initialize":
            self._handshake = key
            self._handshake_done.clear()
        elif method == "tools/list":
            self._awaited[key] = self._listed
        elif method == "notifications/cancelled":
            self._held.pop(_key(jsonrpc.part(message, "params").get("requestId")), None)
        elif method == "tools/call":
            order = self._ask("call", params=jsonrpc.part(message, "params"))
            if "run" in order:
                self._awaited[key] = lambda reply: self._ask("ended", run=order["run"], reply=reply)
            return order
        return _FORWARD

    def _listed(self, reply: Message) -> None:
        tools = jsonrpc.part(reply, "result").get("tools")
        if self._drill:
            self._ask("listed", tools=tools)
        elif tools not in self._pages:
            self._pages.append(tools)

    def _schedule(self, order: Message, request: Message, line: bytes) -> None:
        if not order.get("delay") and (order.get("forward") or self._handshake_done.is_set()):
            self._carry_out(order, request, line)
            return
        key = _key(request.get("id"))

        def later() -> None:
            # A host that sends all its lines at once still expects the handshake's reply first.
            self._handshake_done.wait()
            time.sleep(order.get("delay", 0))
            if key in self._held:  # or else the host has cancelled it
                self._carry_out(order, request, line)
                self._held.pop(key, None)

        self._held[key] = thread = threading.Thread(target=later, daemon=True)
        thread.start()

    def _carry_out(self, order: Message, request: Message, line: bytes) -> None:
        if order.get("forward"):
            self._to_server(line)
        elif order.get("dies"):
            self._die()
        elif "id" not in request:
            return
        elif "error" in order:
            self._to_host(jsonrpc.line_of(jsonrpc.failure(request, **order["error"])))
        else:
            self._to_host(jsonrpc.line_of(jsonrpc.success(request, order["result"])))


def _key(request_id: Any) -> str:
    return json.dumps(request_id)


def _quoted(line: bytes) -> str:
    """Quote whole words only, since a secret that is cut in two could not be redacted."""
    text = line.decode("utf-8", "replace").strip()
    if len(text) > _SHOWN_CHARACTERS:
        text = text[:_SHOWN_CHARACTERS].rpartition(" ")[0] + " ..."
    return repr(text)
