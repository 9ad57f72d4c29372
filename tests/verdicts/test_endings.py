"""What an ending costs the app, and what the user can say about it."""

import asyncio
import contextlib
import json

import openai
import pytest

import tooldrill
from support import findings_of, found_in, slow, spelt, tiny, tiny_app, tools
from support.inprocess import cli, run_pytest
from support.loops import Streamed
from tooldrill.mockserver.support.errors import UsageError

CALL, SAY = {"call": "lookup", "args": {"city": "Paris"}}, {"say": "Sunny."}
BAD = {**CALL, "fault": "truncated_json"}
ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": tools.TOOLS}


def judged(app, *script, **keys):
    """Like `findings_of`, for an app that is given the drill."""
    with contextlib.suppress(tooldrill.DrillFailed), tooldrill.Drill() as drill:
        drill.play(*script, **keys)
        app(drill)
    return spelt(drill.runs[0].findings)


def on_the_command_line(folder, steps, changes, *flags):
    (folder / "s.yaml").write_text(json.dumps(steps))
    cli("run", "s.yaml", "--json=r.json", *flags, "--", *tiny_app(changes), cwd=folder)
    return found_in(folder / "r.json")


def in_place_of_the_tool(code):
    return f"import sqlite3, sys\ndef run(self, name, arguments):\n    {code}\nTiny.run = run\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("raise ValueError(arguments)", "arguments.gave_up?"),
        ("sqlite3.connect(':memory:').execute(arguments)", "arguments.crashed_on_syntax"),
        slow("assert arguments.endswith('}')", "arguments.crashed_on_syntax"),
        slow("sys.exit('Error: bad arguments')", "arguments.gave_up?"),
        slow("sys.exit(4)", "arguments.crashed_on_syntax?"),
    ],
)
def test_a_command_and_a_test_agree(code, expected, tmp_path):
    changes, steps = in_place_of_the_tool(code), [BAD, CALL, SAY]
    (tmp_path / "app.py").write_text(changes)
    names = {"Tiny": type("App", (tiny.Tiny,), {})}
    exec(compile(changes, str(tmp_path / "app.py"), "exec"), names)
    drill = tooldrill.Drill()
    with contextlib.suppress(Exception, SystemExit), drill:
        drill.play(steps)
        names["Tiny"]().ask()
    assert spelt(drill.runs[0].findings) == [expected]
    assert on_the_command_line(tmp_path, steps, changes) == [expected]


@pytest.mark.parametrize(
    ("code", "declared", "expected"),
    [
        ("json.loads(arguments)", "JSONDecodeError", "arguments.gave_up?"),
        ("json.loads(arguments)", "1", "arguments.crashed_on_syntax"),
        slow("json.loads(arguments)", "json.JSONDecodeError", "arguments.gave_up?"),
        slow("json.loads(arguments)", "other.JSONDecodeError", "arguments.crashed_on_syntax"),
        slow("sys.exit(4)", "4", "arguments.gave_up?"),
    ],
)
def test_gives_up_with_on_the_command_line(code, declared, expected, tmp_path):
    changes, flag = in_place_of_the_tool(code), f"--gives-up-with={declared}"
    assert on_the_command_line(tmp_path, [BAD, CALL, SAY], changes, flag) == [expected]
    assert flag in json.loads((tmp_path / "r.json").read_bytes())["runs"][0]["command"]


def test_a_doubtful_crash_says_what_would_settle_it(tmp_path):
    on_the_command_line(tmp_path, [BAD, CALL, SAY], in_place_of_the_tool("sys.exit(4)"))
    (finding,) = json.loads((tmp_path / "r.json").read_bytes())["runs"][0]["findings"]
    assert "may have crashed" in finding["message"] and "--gives-up-with 4" in finding["hint"]


def test_an_error_that_a_command_prints_is_reported_though_it_exits_with_0(tmp_path):
    changes = """
def complete(self):
    try:
        return post(self.options())
    except urllib.error.HTTPError as error:
        return {"content": "Sorry: " + json.load(error)["error"]["message"]}
Tiny.complete = complete"""
    on_the_command_line(tmp_path, [{**SAY, "fault": "bad_key"}], changes)
    (run,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert (run["outcome"]["kind"], run["findings"]) == ("gave_up", [])


class Unguarded(tiny.Tiny):
    def run(self, name, arguments):
        return json.loads(arguments)


def test_a_declared_class_covers_its_subclasses():
    def app():
        Unguarded().ask()

    assert findings_of(app, BAD, SAY, gives_up_with=ValueError) == ["arguments.gave_up?"]
    assert findings_of(app, BAD, SAY, gives_up_with=[KeyError]) == ["arguments.crashed_on_syntax"]
    with pytest.raises(UsageError, match="an exit code or an exception class, got 'no such'"):
        tooldrill.Drill(gives_up_with="no such")


def test_a_failure_that_is_reported_as_a_value():
    def app(drill, tell):
        with contextlib.suppress(openai.APIError):
            Streamed().ask()
        if tell:
            drill.gave_up()

    broken = {**SAY, "fault": "stream_error"}
    assert judged(lambda drill: app(drill, False), broken) == ["recover.broken_reply_ignored?"]
    assert judged(lambda drill: app(drill, True), broken) == []


def test_what_the_test_says_holds_for_that_conversation_alone():
    def app(drill):
        ask("one")
        drill.gave_up()
        ask("two")

    def ask(text):
        tiny.post({**ASK, "messages": [{"role": "user", "content": text}]})

    assert judged(app, BAD, SAY) == ["arguments.dropped_call", "arguments.gave_up?"]


def test_a_pause_excuses_only_the_calls_that_wait():
    def pauses(drill):
        tiny.post(ASK)
        drill.paused()

    def goes_on_and_drops_a_call(drill):
        app = tiny.Tiny()
        app.messages += ASK["messages"]
        app.messages.append(app.complete())
        drill.paused()
        app.answer(app.messages[-1]["tool_calls"])
        app.complete()

    assert judged(pauses, CALL, SAY) == []
    assert judged(goes_on_and_drops_a_call, CALL, CALL, SAY) == ["chain.step_not_reached"]


def test_in_an_audit():
    result = run_pytest("""
import json, tooldrill
from support import tiny

class Unguarded(tiny.Tiny):
    def run(self, name, arguments):
        return json.loads(arguments)

@tooldrill.audit(tools=["lookup"], drills=["truncated_json"], gives_up_with=json.JSONDecodeError)
def test_declared():
    Unguarded().ask()

@tooldrill.audit(tools=["lookup"], drills=["single_call", "two_rounds"])
def test_paused(drill):
    tiny.post({"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": tiny.TOOLS})
    drill.paused()
""")
    result.assert_outcomes(passed=2, skipped=1)
    assert [spelt(run["findings"]) for run in result.runs] == [["arguments.gave_up?"], [], []]


def test_one_crash_is_one_cause_and_two_on_one_line_are_two(tmp_path):
    def causes(code):
        drills = [f"--drill={name}" for name in ("single_call", "cut_off", "unknown_tool")]
        app = tiny_app(in_place_of_the_tool(code))
        cli("audit", "--all-tools", *drills, "--json=r.json", "--", *app, cwd=tmp_path)
        found = json.loads((tmp_path / "r.json").read_bytes())["causes"]
        return {cause["check"]: len(cause["runs"]) for cause in found}

    assert causes("[][0]") == {"dispatch.crashed": 3}
    assert causes("return {'lookup': lookup}[name](**json.loads(arguments))") == {
        "arguments.crashed_on_syntax": 1,
        "arguments.crashed_on_unknown_tool": 1,
    }


def test_a_reply_that_never_came_is_not_held_against_the_app():
    def app():
        with contextlib.suppress(openai.APITimeoutError):
            client = openai.OpenAI(max_retries=0)
            client.models.list()  # so that the time-out is not spent on a first connection
            client.chat.completions.create(**ASK, timeout=0.5)

    assert findings_of(app, {**CALL, "delay": 60}, SAY) == []


def test_a_cancelled_stream():
    def app():
        with openai.OpenAI().chat.completions.create(**ASK, stream=True) as stream:
            next(stream)

    both = {"say": "Let me look.", "calls": [CALL]}
    assert findings_of(app, both, SAY) == ["dispatch.stopped_at_text?"]
    assert findings_of(app, {**both, "pace": 30}, SAY) == []
    assert findings_of(app, {**CALL, "pace": 30}, SAY) == []
    assert findings_of(lambda: tiny.post(ASK), both, SAY) == ["dispatch.stopped_at_text"]


def test_a_client_that_outlives_its_event_loop():
    clients = []

    async def ask():
        clients.append(openai.AsyncOpenAI(max_retries=0))
        await clients[0].chat.completions.create(**ASK)

    assert [findings_of(lambda: asyncio.run(ask()), SAY) for _ in range(3)] == [[]] * 3


@pytest.mark.slow
def test_a_slow_start_names_the_timeout(tmp_path):
    assert on_the_command_line(tmp_path, [SAY], "time.sleep(60)", "--timeout=0.3") == [
        "chain.no_request"
    ]
    (finding,) = json.loads((tmp_path / "r.json").read_bytes())["runs"][0]["findings"]
    assert "timeout of 0.3 s" in finding["message"] and "--timeout" in finding["hint"]
    assert finding["blame"] == "setup"
