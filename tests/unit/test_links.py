"""A request's place is decided once, and says what it rests on."""

import asyncio
import json

import pytest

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
    def __init__(self, *steps, shared=False, **keys):
        self.live = LiveRun(
            "", Player([scenario.build({"steps": list(steps), **keys})]), Settings(), shared=shared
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
    mislinked, guess = chat.live.session.exchanges[-1], chat.link
    assert guess.basis == "guess"
    history += answered(chat.ask(history, tools=TOOLS))
    assert (chat.link.basis, chat.link.refutes) == ("id", mislinked)
    assert chat.ask(history, tools=TOOLS)["content"] == "Done."
    assert mislinked.link is guess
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


def says(role, text):
    return {"role": role, "content": text}


SAVED_ROUND = answered(
    {
        "role": "assistant",
        "tool_calls": [
            {"id": "old", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
        ],
    }
)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (ASKED, [says("user", "Earlier"), *SAVED_ROUND, says("assistant", "Dry."), *ASKED]),
        (ASKED, [says("user", "Earlier"), says("assistant", "Dry."), *ASKED]),
        (ASKED, [says("system", "The user is Ann."), *ASKED]),
        ([says("system", "Help."), *ASKED], [says("system", "Help. It is Ann."), *ASKED]),
    ],
)
def test_another_users_opening_gets_the_first_step(first, second, shared):
    chat = Chat(CALL, {"say": "Cold."}, shared=shared)
    replies = [chat.ask(messages, tools=TOOLS) for messages in (first, second)]
    assert chat.link.basis == "opening"
    for messages, reply in zip((first, second), replies, strict=True):
        assert chat.ask(messages + answered(reply), tools=TOOLS)["content"] == "Cold."
    assert chat.findings() == []


def test_to_ask_again_after_empty_arguments_is_a_retry():
    chat = Chat({**CALL, "args": {}, "fault": "empty_string"}, CALL, {"say": "Cold."})
    optional = [{"type": "function", "function": {"name": "lookup"}}]
    chat.ask(ASKED, tools=optional)
    reply = chat.ask(ASKED, tools=optional)
    assert chat.link.repeats is not None
    chat.ask(ASKED + answered(reply), tools=optional)
    assert chat.findings() == []


def gemini_chat(script, view, result=lambda call: {"ok": True}, questions=("Hi",)):
    """Runs a loop on a Gemini model whose calls have no ids. `view` picks what it sends."""
    chat, contents = Chat(*script), []
    tools = [{"functionDeclarations": [{"name": name} for name in ("sky", "wind")]}]
    for question in questions:
        contents.append({"role": "user", "parts": [{"text": question}]})
        while contents[-1]["role"] == "user":
            body = {"contents": view(contents), "tools": tools}
            request = incoming("/v1beta/models/gemini-2.5-flash:generateContent", body)
            wire = asyncio.run(chat.live.session.respond(request))
            contents.append(json.loads(wire.frames[0])["candidates"][0]["content"])
            calls = [p["functionCall"] for p in contents[-1]["parts"] if "functionCall" in p]
            answers = [{"name": call["name"], "response": result(call)} for call in calls]
            parts = [{"functionResponse": each} for each in answers if each["response"]]
            contents += [{"role": "user", "parts": parts}] if parts else []
    return [check for check in chat.findings() if check != "chain.history_lost?"]


def rounds(*cities):
    return [{"calls": [{"call": n, "args": {"city": c}} for n in ("sky", "wind")]} for c in cities]


def last_two_rounds(contents):
    return contents[:1] + contents[1:][-4:]


def only_this_turn(contents):
    return contents[max(n for n, each in enumerate(contents) if "text" in each["parts"][0]) :]


def window_in_this_turn(contents):
    turn = only_this_turn(contents)
    return contents[: -len(turn)] + last_two_rounds(turn)


def with_old_results_blanked(contents):
    copies = json.loads(json.dumps(contents))
    for part in (part for each in copies[:-4] for part in each["parts"]):
        part.get("functionResponse", {})["response"] = {"cleared": True}
    return copies


@pytest.mark.parametrize("view", [only_this_turn, window_in_this_turn, with_old_results_blanked])
@pytest.mark.parametrize("cities", ["ABCDE", "AAAAA"])
@pytest.mark.parametrize("result", [lambda call: {"ok": True}, dict], ids=["constant", "varied"])
def test_without_ids_an_app_may_trim_blank_and_restore_older_rounds(view, cities, result):
    script = [*rounds(*cities), {"say": "Fine."}, {"user": "More"}, *rounds(*cities[:2])]
    assert gemini_chat([*script, {"say": "Good."}], view, result, ["Hi", "More"]) == []


def test_without_ids_a_missing_result_is_found_in_a_trimmed_history():
    def result(call):
        return call != {"name": "wind", "args": {"city": "D"}} and {"ok": True}

    found = gemini_chat([*rounds(*"ABCD"), {"say": "Fine."}], last_two_rounds, result)
    assert "dispatch.unanswered_call" in found


def test_without_ids_the_loss_of_an_older_equal_result_is_no_error():
    script = [{"call": "sky", "args": {}}] * 5 + [{"say": "Fine."}]
    assert gemini_chat(script, last_two_rounds) == []
