"""What the JSON report says of who speaks, of long texts and of redacted commands."""

import json
from dataclasses import replace

import pytest

from support import tiny_app
from support.inprocess import cli
from support.tapes import send, tool
from support.tiny import Tiny, post
from tooldrill import Drill
from tooldrill.harness import reports
from tooldrill.harness.judge.findings import Finding, Proof
from tooldrill.harness.judge.verdict import Run
from tooldrill.harness.reports.text import put_back

CALL, SAY = {"call": "lookup", "args": {"city": "Paris"}}, {"say": "Sunny."}


def data_of(app, *script):
    with Drill() as drill:
        drill.play(*script)
        app()
    return reports.to_data(drill.runs[0])


def column(run, key):
    return [step[key] for step in run["timeline"]]


def test_a_turn_begins_after_an_answer_and_not_with_a_note_beside_a_result():
    class Reminds(Tiny):
        def answer(self, calls):
            super().answer(calls)
            self.messages.append({"role": "user", "content": "Be brief."})

    app = Reminds()
    run = data_of(lambda: [app.ask(), app.ask("And tomorrow?")], CALL, SAY, CALL, SAY)
    assert column(run, "turn") == [1, 1, 2, 2]
    assert set(column(run, "user")) == {1} and set(column(run, "provider")) == {"openai"}


def test_a_prompt_that_has_the_time_is_still_one_agent():
    class Dated(Tiny):
        def options(self):
            system = {"role": "system", "content": f"It is 12:0{len(self.messages)}. You help."}
            return {**super().options(), "messages": [system, *self.messages]}

    run = data_of(Dated().ask, CALL, SAY)
    assert column(run, "agent") == [1, 1]
    assert run["agents"] == [
        {
            "system": "It is 12:01. You help.",
            "own_part": "It is 12:01. You help.",
            "tools": ["lookup"],
        }
    ]


SHARED = (
    "You are one of several agents in the support system of ACME. Hand over when you must. " * 5
)


@pytest.mark.parametrize(
    ("first", "second", "agents"),
    [
        (("Route.", "lookup refund"), ("Refund.", "refund"), [1, 2]),
        (("Route.", "lookup"), ("Refund.", "lookup refund"), [1, 2]),
        (("Route.", "lookup refund"), ("Route.", "refund"), [1, 1]),
        (("Notes: none.", "lookup"), ("Notes: it is sunny.", "lookup"), [1, 1]),
    ],
)
def test_agents_whose_prompts_begin_alike_are_told_apart(first, second, agents):
    class HandsOver(Tiny):
        def options(self):
            role, names = second if len(self.messages) > 1 else first
            tools = [tool(name, city={"type": "string"}) for name in names.split()]
            system = {"role": "system", "content": SHARED + role}
            return {"model": "m", "messages": [system, *self.messages], "tools": tools}

    run = data_of(HandsOver().ask, CALL, SAY)
    assert column(run, "agent") == agents
    if agents == [1, 2]:
        assert [agent["own_part"] for agent in run["agents"]] == ["Route.", "Refund."]


@pytest.mark.parametrize("failed", [True, False])
def test_a_result_that_the_app_marks_as_an_error_is_one(failed):
    def app():
        use = {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {}}
        result = {
            "type": "tool_result",
            "tool_use_id": "toolu_1",
            "content": "No",
            "is_error": failed,
        }
        turns = [("user", "Hi"), ("assistant", [use]), ("user", [result])]
        messages = [{"role": role, "content": content} for role, content in turns]
        body = {"model": "m", "max_tokens": 99, "messages": messages}
        send(body, "/messages", anthropic_version="2023-06-01")

    assert data_of(app, SAY)["timeline"][0]["sent"][-1]["is_error"] is failed


def test_long_messages_are_whole_until_the_run_has_no_more_room():
    messages = [{"role": "user", "content": f"{n:02} " * 30_000} for n in range(14)]
    run = data_of(lambda: post({"model": "m", "messages": messages}), SAY)
    lengths = [len(message["text"]) for message in run["timeline"][0]["sent"]]
    assert lengths[:12] == [90_000] * 12 and max(lengths[12:]) < 10_100


@pytest.mark.parametrize(
    ("command", "places"),
    [
        ("tooldrill audit --prompt=[REDACTED] --redact=[REDACTED] -- app", "--prompt and --redact"),
        ("tooldrill audit --tool [REDACTED] -- app", "--tool"),
        ("tooldrill run s.yaml -- app --key=[REDACTED] [REDACTED]", "the app's command"),
        ("pytest test_it.py::test_order[[REDACTED]]", "the name"),
    ],
)
def test_a_command_says_where_it_lost_text(command, places):
    assert f" in {places}, " in put_back(command.split())
    assert put_back(command.replace("[REDACTED]", "x").split()) == ""


def test_a_redacted_command_that_is_run_as_printed_says_so():
    flags = ["--tool=lookup", "--drill=single_call", "--cold", "--prompt=Where is [REDACTED]?"]
    done = cli("audit", *flags, "--", *tiny_app())
    assert "Put back what [REDACTED] stands for in --prompt" in done.stderr


def test_the_command_that_lints_again_keeps_redact(tmp_path):
    cli("lint", "cassettes/weather-plain.yaml", r"--redact=ACME-\d", f"--json={tmp_path}/r.json")
    (run,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert run["command"][-1] == r"--redact=ACME-\d"


@pytest.mark.parametrize(
    ("warning", "expected"),
    [
        ({}, [("error", [0, 1])]),
        ({"circumstances": ("a reply has several calls",)}, [("error", [0, 1])]),
        ({"topic": "something else"}, [("error", [1]), ("warning", [0])]),
    ],
)
def test_a_warning_joins_the_error_that_proves_the_same_bug(warning, expected):
    suspected = Finding("terminate.no_cap", "warning", "It goes on.", None, "")
    findings = [replace(suspected, **warning), suspected.proved(Proof("expectation", "You said."))]
    report = reports.document([reports.to_data(Run("drill", [each])) for each in findings])
    assert [(cause["severity"], cause["runs"]) for cause in report["causes"]] == expected
    assert report["causes"][0]["example"] == 1
