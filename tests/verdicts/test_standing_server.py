"""`serve` with many users and no end: it keeps what places a request, and no more."""

import gc
import json

import pytest

from support import slow, spelt
from support.tiny import TOOLS
from tooldrill.harness.control import retention, shared_run
from tooldrill.harness.settings import Settings
from tooldrill.mockserver import scenario
from tooldrill.mockserver.model import Incoming, Message
from tooldrill.mockserver.transcript import Exchange

CALL = {"call": "lookup", "args": {"city": "Paris"}}
SAY = {"say": "Done"}


class Served:
    def __init__(self, *steps):
        self.shared = shared_run.SharedRun([scenario.build(list(steps))], Settings())

    def post(self, path, **body):
        incoming = Incoming("POST", path, json.dumps({"model": "m", **body}).encode())
        with pytest.raises(StopIteration) as answered:  # a script never waits
            self.shared.sessions.default.respond(incoming).send(None)
        return json.loads(b"".join(answered.value.value.chunks))

    def take_turns(self, users):
        """Each is a generator that yields after each request. Gives what they ended with."""
        ends = []
        while users:
            waiting = []
            for user in users:
                try:
                    next(user)
                    waiting.append(user)
                except StopIteration as end:
                    ends.append(end.value)
            users = waiting
        return ends

    @property
    def findings(self):
        return self.shared.run().findings


def chat(served, number, prompt="Be brief.", damage=lambda messages: None):
    messages = [
        {"role": "system", "content": prompt},
        {"role": "user", "content": f"I am {number}"},
    ]
    while True:
        reply = served.post("/v1/chat/completions", messages=messages, tools=TOOLS)
        if "error" in reply and reply["error"]["type"] == "tooldrill_error":
            return reply["error"]["code"]
        if "error" not in reply:
            message = reply["choices"][0]["message"]
            if not message.get("tool_calls"):
                return message["content"]
            result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"]}
            messages += [message, {**result, "content": f"{number}, {len(messages)}"}]
            damage(messages)
        yield


def legacy(served, number):
    messages = [{"role": "user", "content": f"I am {number}"}]
    while True:
        functions = [TOOLS[0]["function"]]
        reply = served.post("/v1/chat/completions", messages=messages, functions=functions)
        if not (message := reply["choices"][0]["message"]).get("function_call"):
            return message["content"]
        messages += [message, {"role": "function", "name": "lookup", "content": f"{len(messages)}"}]
        yield


def responses(served, number, by_reference=False):
    body = {"input": [{"role": "user", "content": f"I am {number}"}]}
    while True:
        tools = [{"type": "function", **TOOLS[0]["function"]}]
        reply = served.post("/v1/responses", tools=tools, **body)
        if (item := reply["output"][0])["type"] == "message":
            return item["content"][0]["text"]
        result = {"type": "function_call_output", "call_id": item["call_id"], "output": item["id"]}
        if by_reference:
            body["input"] += [{"type": "item_reference", "id": item["id"]}, result]
        else:
            body = {"previous_response_id": reply["id"], "input": [result]}
        yield


def references(served, number):
    return responses(served, number, by_reference=True)


@pytest.fixture
def small(monkeypatch):
    """The past is dropped after a few requests, and not after a thousand."""
    monkeypatch.setattr(shared_run, "_REQUESTS", 10)
    monkeypatch.setattr(retention, "_RECENT_REQUESTS", 3)


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("user", [chat, legacy, responses, references])
def test_users_who_take_turns_are_never_refused(user):
    served = Served({**CALL, "repeat": 4}, SAY)
    assert served.take_turns([user(served, n) for n in range(25)]) == ["Done"] * 25
    assert (served.findings, served.shared.sessions.default.count) == ([], 25 * 5)


@pytest.mark.slow
@pytest.mark.parametrize("user", [chat, references])
def test_five_hundred_users_of_twenty_rounds(user):
    served = Served({**CALL, "repeat": 20}, SAY)
    assert served.take_turns([user(served, n) for n in range(500)]) == ["Done"] * 500
    assert served.findings == []


@pytest.mark.parametrize(("users", "size"), [slow(30, 60_000), slow(6, 1_000_000)])
def test_long_prompts(users, size):
    served = Served({**CALL, "repeat": 10}, SAY)
    ends = served.take_turns([chat(served, n, "x" * size) for n in range(users)])
    assert (ends, served.findings) == (["Done"] * users, [])


@pytest.mark.usefixtures("small")
def test_a_retry_finds_its_conversation_among_many():
    served = Served({"fault": "rate_limit"}, CALL, {"fault": "rate_limit"}, CALL, SAY)
    assert served.take_turns([chat(served, n) for n in range(80)]) == ["Done"] * 80
    assert served.findings == []


@pytest.mark.usefixtures("small")
def test_a_bug_is_found_in_each_conversation_and_counted_once():
    def lose_a_round(messages):
        if len(messages) == 8:
            del messages[4:6]

    served = Served({**CALL, "repeat": 3}, SAY)
    served.take_turns([chat(served, n, damage=lose_a_round) for n in range(25)])
    assert [(f.check, f.count) for f in served.findings] == [("chain.history_lost", 25)]


@pytest.mark.usefixtures("small")
def test_a_loop_with_no_end_still_meets_the_cap():
    served = Served({**CALL, "repeat": "forever"})
    assert served.take_turns([chat(served, n) for n in range(2)]) == ["runaway"] * 2
    assert [(f.blame, f.count) for f in served.findings] == [("app", 2)]


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize(("limit", "value"), [("CONVERSATIONS", 5), ("BYTES", 2000)])
def test_a_refusal_at_a_limit_is_blamed_on_us(monkeypatch, limit, value):
    monkeypatch.setattr(retention, limit, value)
    served = Served(CALL, SAY)
    assert set(served.take_turns([chat(served, n) for n in range(40)])) == {"Done", "forgotten"}
    assert spelt(served.findings) == ["protocol.server_limit", "protocol.server_limit?"]
    assert {finding.blame for finding in served.findings} == {"tooldrill"}


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("abandoned", [False, True])
def test_what_is_kept_does_not_grow(monkeypatch, request, abandoned):
    gc.disable()  # `serve` seldom collects, so what it drops must go by itself
    request.addfinalizer(gc.enable)
    monkeypatch.setattr(retention, "CONVERSATIONS", 10)
    served, kept = Served(CALL, CALL, SAY), []
    for batch in range(2):
        for user in (chat(served, (batch, n)) for n in range(110)):
            next(user) if abandoned else list(user)
        kept.append(sum(type(each) in (Exchange, Message) for each in gc.get_objects()))
    assert kept[1] <= kept[0] + 20


def test_a_request_that_may_be_the_follow_up_or_another_user_proves_nothing():
    served, asked = Served(CALL, SAY), [{"role": "user", "content": "Hi"}]
    served.post("/v1/chat/completions", messages=asked, tools=TOOLS)
    more = [{"role": "assistant", "content": "One moment."}, {"role": "user", "content": "Sunny"}]
    reply = served.post("/v1/chat/completions", messages=[*asked, *more], tools=TOOLS)
    message = reply["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "ok"}
    served.post("/v1/chat/completions", messages=[*asked, *more, message, result], tools=TOOLS)
    assert spelt(served.findings) == ["dispatch.unanswered_call?"]
