"""Answering a request that is not for the model: by `routes`, or as its provider does."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

from tooldrill.mockserver import dialects, facts
from tooldrill.mockserver.dialects import unserved
from tooldrill.mockserver.model import Incoming, Wire
from tooldrill.mockserver.scenario.script import Scenario
from tooldrill.mockserver.sources.base import Answer, Ask
from tooldrill.mockserver.support import values


def answer(ask: Ask, scenarios: Iterable[Scenario]) -> Answer:
    incoming = ask.incoming
    if ask.dialect and isinstance(ask.unreadable, facts.NotJson):
        error = ask.dialect.not_json()
        return Answer(ask.error_wire(error), error=error, facts=[ask.unreadable])
    if ask.unreadable:
        return ask.refuse(ask.unreadable)
    if wire := _routed(incoming, scenarios) or dialects.beside_the_model(
        incoming, ask.context.memory
    ):
        return Answer(wire)
    if api := unserved.api_of(incoming):
        return ask.refuse(facts.Unserved(api.explain(incoming)))
    endpoint = f"{incoming.method} {incoming.path}"
    if incoming.headers.get("upgrade", "").lower() == "websocket":
        told = f"WebSocket mode is not served ({endpoint}). Have the app use HTTP in this test."
        return ask.refuse(facts.Unserved(told))
    return ask.refuse(facts.Unserved(f"{endpoint} is not an endpoint that tooldrill answers."))


def _routed(incoming: Incoming, scenarios: Iterable[Scenario]) -> Wire | None:
    for scenario in scenarios:
        for route, reply in scenario.routes.items():
            method, _, path = route.partition(" ")
            # Azure and gateways each have their own prefix in the place of /v1.
            ending = path[3:] if path.startswith("/v1/") else path
            if method == incoming.method and fnmatchcase(incoming.path, f"*{ending}"):
                body = values.encode(values.dumps(reply))
                return Wire(200, {"content-type": "application/json"}, [body])
    return None
