"""A dialect that the source has never heard of plays scenarios, and is audited."""

import json
import os
import sys
import urllib.error
import urllib.request
from dataclasses import replace

import pytest

from support import findings_of, spelt
from support.inprocess import run_pytest
from support.tiny import CITY, OPENER, GaveUp, Tiny
from tooldrill.mockserver import dialects
from tooldrill.mockserver.faults import failures
from tooldrill.mockserver.model import (
    ApiError,
    Call,
    CallIds,
    Form,
    Message,
    Reply,
    Request,
    Tool,
    Wire,
)

FORM = Form("parrot", "the Parrot API", CallIds("ticket-", 20))


def unpunched(view):
    messages = view.request.messages
    punched = {message.call_id for message in messages}
    for call in (call for message in messages for call in message.calls):
        if call.id not in punched:
            yield ApiError(f"squawk: {call.id} is not punched")


class Parrot(dialects.Dialect):
    """The model is in the path, and a turn is a list: who speaks, the words, and its tickets."""

    name, forms = "parrot", [FORM]
    provider = dialects.Provider(
        "parrot", "https://parrot.test", ("PARROT_URL",), {"PARROT_KEY": ("x-cracker-key", "")}
    )
    rules = [dialects.Rule("unpunched", "A ticket has no result.", "Punch each.", unpunched)]
    faults = [
        replace(failures.RATE_LIMIT, error=lambda request: ApiError("hush", status=429)),
        replace(
            failures.http_failure("moulting", "The parrot is moulting.", retryable=True),
            error=lambda request: ApiError("later", status=503),
        ),
    ]

    def claims(self, incoming):
        return "/squawk/" in incoming.path

    def parse(self, incoming, body, memory):
        messages = [
            Message("tool", words, call_id=tickets)
            if who == "tool"
            else Message(who, words, [Call(*ticket) for ticket in tickets])
            for who, words, tickets in body["turns"]
        ]
        tools = {name: Tool(name, schema) for name, schema in body["tricks"].items()}
        return Request(self.name, FORM, body, incoming.path.rpartition("/")[2], messages, tools)

    def render(self, request, reply, memory):
        tickets = [[call.id, call.name, call.arguments] for call in reply.calls]
        return Wire(200, {}, [json.dumps(["assistant", reply.text or "", tickets]).encode()])

    def render_error(self, error):
        return Wire(error.status, {}, [error.message.encode()])

    def read(self, request, body, memory):
        _, words, tickets = json.loads(body)
        return Reply(words or None, [Call(*ticket) for ticket in tickets])


class App(Tiny):
    def ask(self, question="What is the weather?"):
        self.messages.append(["user", question, []])
        for _ in range(self.cap):
            _, words, tickets = turn = self.complete()
            if not tickets:
                return words
            self.messages.append(turn)
            self.answer(tickets)
        raise GaveUp("too many rounds")

    def complete(self):
        body = json.dumps({"turns": self.messages, "tricks": {"lookup": CITY}}).encode()
        headers = {"x-cracker-key": os.environ["PARROT_KEY"]}
        request = urllib.request.Request(f"{os.environ['PARROT_URL']}/squawk/polly", body, headers)
        for _ in range(3):
            try:
                with OPENER.open(request) as reply:
                    return json.load(reply)
            except urllib.error.HTTPError as error:
                with error:
                    said = error.read().decode()
                if error.code == 400:
                    break
        raise GaveUp(said)

    def answer(self, tickets):
        for ticket, name, arguments in tickets:
            self.messages.append(
                ["tool", json.dumps(self.run(name, arguments), default=str), ticket]
            )


class FirstTicketOnly(App):
    def answer(self, tickets):
        super().answer(tickets[:1])


@pytest.fixture(autouse=True)
def parrot(monkeypatch):
    usual, faults = list(dialects.DIALECTS.values()), dict(dialects.FAULTS)
    dialects.use(*usual, Parrot())
    monkeypatch.setitem(sys.modules, "parrot", sys.modules[__name__])  # for the audits' own file
    yield
    dialects.use(*usual)
    dialects.FAULTS.clear()  # a dialect that has been loaded lists its faults in another order
    dialects.FAULTS.update(faults)


def test_it_plays_a_scenario(drill):
    call = {"call": "lookup", "args": {"city": "Oslo"}, "returns": {"city": "Oslo"}}
    drill.play({**call, "fault": "moulting"}, {"say": "Cold in ${lookup.city}."})
    assert App().ask() == "Cold in Oslo."
    assert len(drill.requests) == 3
    assert drill.calls[0].id.startswith("ticket-")


def test_its_rule_refuses_in_its_words_and_can_be_switched_off():
    calls = {"calls": [{"call": "lookup", "args": {"city": city}} for city in "ab"]}, {"say": "."}

    def refused():
        with pytest.raises(GaveUp, match="^squawk: ticket-"):
            FirstTicketOnly().ask()

    assert findings_of(refused, *calls) == ["protocol.unpunched"]
    found = findings_of(FirstTicketOnly().ask, *calls, rules_off=["unpunched"])
    assert found == ["dispatch.unanswered_call"]


def audit(app):
    source = f"""
import parrot, tooldrill
from support.tiny import lookup

@tooldrill.audit(tools=[lookup])
def test_it():
    parrot.{app}().ask()
"""
    return {run["name"].partition("[")[2][:-1]: run for run in run_pytest(source).runs}


def test_a_correct_app_passes_its_audit():
    runs = audit("App")
    assert [name for name, run in runs.items() if run["findings"]] == []
    for name in ("parallel_calls", "cut_off", "tool_raises", "rate_limit", "moulting"):
        assert runs[name]["status"] == "passed"
    assert runs["server_error"]["skipped"] == "it means nothing with the Parrot API"
    assert {step["dialect"] for step in runs["two_rounds"]["timeline"]} == {"parrot"}


def test_the_audit_finds_a_bug():
    runs = audit("FirstTicketOnly")
    assert spelt(runs["parallel_calls"]["findings"]) == ["protocol.unpunched"]
    assert runs["single_call"]["status"] == "passed"
