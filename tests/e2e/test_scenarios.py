"""What the model does with each key of a scenario."""

import contextlib
import json
import time

import openai
import pytest

import tooldrill
from support import findings_of, tools
from support.loops import Loop, Responses, Streamed
from tooldrill.mockserver.dialects import FAULTS, forms_with

CALL = {"call": "lookup", "args": {"city": "Paris", "unit": "c", "days": 100}}
NOTE = {"call": "note", "args": {"text": "hello", "tags": ["a"]}}
SAY = {"say": "Done 🌧"}


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_a_reference_reads_what_the_app_really_sent(drill, write):
    drill.play(CALL, {"call": "note", "args": {"text": "${lookup.city}"}}, {"say": "${note}"})
    assert type("App", (Loop,), {"write": staticmethod(write)})().ask() == "noted Paris"
    assert [(call.name, call.result) for call in drill.calls][1] == ("note", "noted Paris")
    assert len(drill.requests) == 3


@pytest.mark.parametrize(
    ("steps", "checks"),
    [
        ([CALL, {"say": "${lookup.citty}"}], ["chain.bad_reference"]),
        ([{**CALL, "returns": {"city": "Rome"}}, SAY], ["dispatch.wrong_result"]),
        ([{**CALL, "returns": {"days": 100.0}}, SAY], []),
        ([CALL], ["chain.script_ended"]),
        ([SAY, {"user": "More"}, SAY], ["chain.step_not_reached"]),
        ([{"call": "lookup", "args": {"town": 1}}, SAY], ["arguments.scenario_misfit?"]),
        ([{"call": "lookup", "raw_args": "{oops"}, CALL, SAY], []),
        ([{**CALL, "fault": "stream_cut"}, SAY], ["arguments.fault_skipped?"]),
        ([{**CALL, "fault": {"name": "server_error", "times": 2}}, SAY], []),
        ([{**CALL, "fault": {"name": "server_error", "times": "forever"}}, SAY], []),
        ([{"call": "missing"}, SAY], ["chain.tool_not_offered"]),
    ],
)
def test_what_a_correct_loop_gets_for_a_script(steps, checks):
    assert findings_of(lambda: Loop().ask(), steps) == checks


def test_delay_and_repeat(drill):
    drill.play({**CALL, "repeat": 3, "delay": 0.05}, SAY)
    began = time.monotonic()
    Loop().ask()
    assert time.monotonic() - began >= 0.15
    assert len(drill.calls) == 3


def test_a_side_request_needs_otherwise():
    def app():
        loop = Loop()
        loop.ask()
        title = [{"role": "user", "content": "Write a title."}]
        assert (
            loop.client.chat.completions.create(model="m", messages=title)
            .choices[0]
            .message.content
            == "T"
        )

    assert findings_of(app, CALL, SAY, otherwise="T") == []
    assert findings_of(app, CALL, SAY) == ["chain.tool_not_offered"]


def test_the_users_turn_must_be_carried():
    def app():
        loop = Loop()
        loop.ask("One")
        loop.ask("Two")

    assert findings_of(app, SAY, {"user": "Two"}, SAY) == []
    assert findings_of(app, SAY, {"user": "Three"}, SAY) == ["chain.user_turn_missing"]


def test_parallel_calls_go_one_a_turn_for_legacy_functions(drill):
    drill.play({"calls": [CALL, NOTE]}, SAY)
    client, messages = openai.OpenAI(), [{"role": "user", "content": "Hi"}]
    functions = [tool["function"] for tool in tools.TOOLS]
    while True:
        reply = client.chat.completions.create(model="m", messages=messages, functions=functions)
        if not (call := reply.choices[0].message.function_call):
            break
        messages += [
            reply.choices[0].message,
            {"role": "function", "name": call.name, "content": "1"},
        ]
    assert [m["name"] for m in messages[2::2]] == ["lookup", "note"]


class Serial(Loop):
    def options(self):
        return {**super().options(), "parallel_tool_calls": False}


class Forcing(Loop):
    def options(self):
        return {**super().options(), "tool_choice": "auto" if self.round else "required"}


class Toolless(Loop):
    def options(self):
        return {"messages": self.messages}


class ResponsesStream(Responses):
    stream = True


@pytest.mark.parametrize("name", [n for n in FAULTS if {"tools", "responses"} & {*forms_with(n)}])
def test_a_scenario_can_inject_every_fault(name):
    fault = FAULTS[name]
    on_text = name in ("split_utf8", "split_surrogates", "empty_tool_calls")
    step = SAY if on_text else {"calls": [NOTE if name == "stringified_json" else CALL, NOTE]}
    loop = Streamed if fault.group == "stream" else Loop
    loop = ResponsesStream if forms_with(fault.name) == ["responses"] else loop
    loop = {"parallel_anyway": Serial, "call_without_tools": Toolless}.get(name, loop)
    loop = Forcing if name == "tool_not_called" else loop
    drill = tooldrill.Drill()
    with contextlib.suppress(Exception), drill:
        given = {"name": name, "seconds": 0.01} if name == "stall" else name
        drill.play({**step, "fault": given}, *([] if on_text else [SAY]))
        loop().ask()
    (run,) = drill.runs
    assert run.exchanges[0].fault.name == name
    assert not [f for f in run.findings if f.blame != "app"]


@pytest.mark.parametrize(
    ("name", "checks"), [("final_answer", []), ("submit_final_order", ["terminate.forced_choice"])]
)
def test_a_forced_call_takes_the_answer_only_through_a_tool_for_answers(name, checks):
    def app():
        offered = [{"type": "function", "function": {"name": name}}]
        messages = [{"role": "user", "content": "Hi"}]
        create = openai.OpenAI().chat.completions.create
        create(model="m", messages=messages, tools=offered, tool_choice="required")

    assert findings_of(app, SAY) == checks
