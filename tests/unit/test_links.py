"""A request's place is decided once, and says what it rests on."""

import asyncio
import json

from support import spelt
from support.tiny import TOOLS
from support.wire import incoming
from tooldrill.harness.judge.evidence import Observation, Outcome
from tooldrill.harness.run import LiveRun
from tooldrill.harness.settings import Settings
from tooldrill.mockserver import scenario
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.support.heuristics import HEURISTICS

ASKED = [{"role": "user", "content": "Hi"}]
CALL = {"call": "lookup", "args": {"city": "Oslo"}}


class Chat:
    def __init__(self, *steps, **keys):
        self.live = LiveRun(
            "", Player([scenario.build({"steps": list(steps), **keys})]), Settings()
        )

    def ask(self, messages, **offer):
        request = incoming("/v1/chat/completions", {"model": "m", "messages": messages, **offer})
        wire = asyncio.run(self.live.session.respond(request))
        self.link = self.live.session.exchanges[-1].link
        return json.loads(wire.frames[0])["choices"][0]["message"]

    def findings(self):
        return spelt(self.live.verdict(Observation(Outcome("returned"))).findings)


def answered(reply):
    return [reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "1"}]


def test_an_id():
    chat = Chat(CALL, {"say": "."})
    reply = chat.ask(ASKED, tools=TOOLS)
    assert chat.link.basis == "opening"
    chat.ask(ASKED + answered(reply), tools=TOOLS)
    assert (chat.link.basis, chat.link.heuristic, chat.findings()) == ("id", "", [])


def test_an_echo():
    chat, functions = Chat(CALL, {"say": "."}), [TOOLS[0]["function"]]
    reply = chat.ask(ASKED, functions=functions)
    result = {"role": "function", "name": "lookup", "content": "1"}
    chat.ask([*ASKED, reply, result], functions=functions)
    assert (chat.link.basis, chat.findings()) == ("echo", [])


def test_a_guess_names_its_heuristic():
    chat = Chat(CALL, {"say": "."})
    chat.ask(ASKED, tools=TOOLS)
    chat.ask([*ASKED, {"role": "user", "content": 'Result: {"a": 1}'}], tools=TOOLS)
    assert chat.link.basis == "guess" and chat.link.heuristic in HEURISTICS


def test_a_wrong_guess_stays_on_record_and_is_not_held_against_the_app():
    chat = Chat(CALL, CALL, {"say": "Done."}, otherwise="OK.")
    history = ASKED + answered(chat.ask(ASKED, tools=TOOLS))
    chat.ask([{"role": "user", "content": 'For "Hi", sum up {"a": 1}'}])  # the tool's own question
    stranger, guess = chat.live.session.exchanges[-1], chat.link
    assert guess.basis == "guess"
    history += answered(chat.ask(history, tools=TOOLS))
    assert (chat.link.basis, chat.link.refutes) == ("id", stranger)
    assert chat.ask(history, tools=TOOLS)["content"] == "Done."
    assert stranger.link is guess
    assert chat.findings() == []


def test_a_title_for_an_earlier_runs_chat_takes_no_step():
    earlier = Chat(CALL, {"say": "."})
    history = ASKED + answered(earlier.ask(ASKED, tools=TOOLS))
    chat = Chat(CALL, {"say": "Cold."}, otherwise="A title")
    reply = chat.ask(ASKED, tools=TOOLS)
    assert chat.ask([*history, {"role": "user", "content": "Name it."}])["content"] == "A title"
    assert chat.link.basis == "opening"
    assert chat.ask(ASKED + answered(reply), tools=TOOLS)["content"] == "Cold."
    assert chat.findings() == []
