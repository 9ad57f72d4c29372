"""What the JSON report says of who speaks, of long texts and of redacted commands."""

import json

import pytest

from support import tiny_app
from support.inprocess import cli
from support.tiny import Tiny, post
from tooldrill import Drill
from tooldrill.harness import reports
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
    assert run["agents"] == [{"system": "It is 12:01. You help.", "tools": ["lookup"]}]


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
