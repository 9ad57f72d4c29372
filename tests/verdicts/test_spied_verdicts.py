"""What the spy's evidence proves, what it only suggests, and how a scenario settles that."""

import contextlib
import functools
import json

import pytest

import tooldrill
from support import spelt
from support.inprocess import run_pytest
from support.tiny import Tiny

SAY = {"say": "Done."}
TYPES = {"to": "string", "copies": "integer", "cc": "array", "note": "string"}
SCHEMA = {"type": "object", "properties": {key: {"type": kind} for key, kind in TYPES.items()}}
SCHEMA["properties"]["cc"]["items"] = {"type": "string"}
SEND = {"call": "send", "args": {"to": "Ann", "copies": 900}}


def send(to="", copies=1, cc=(), note=None):
    return {"to": to, "error": None, "limit": "not reached"}


def judged(dispatch, *steps, watch=None, offer=("send",)):
    """`dispatch` gets each call's name and the text of its arguments."""

    class App(Tiny):
        def options(self):
            tools = [{"name": name, "parameters": SCHEMA} for name in offer]
            tools = [{"type": "function", "function": tool} for tool in tools]
            return {**super().options(), "tools": tools}

        def run(self, name, arguments):
            try:
                return dispatch(name, arguments)
            except (TypeError, ValueError) as error:
                return str(error)

    with contextlib.suppress(tooldrill.DrillFailed), tooldrill.Drill() as drill:
        drill.play(*steps, SAY)
        drill.watch(**({"send": send} if watch is None else watch))
        App().ask()
    return drill.runs[0].findings


def verdict(*args, **keys):
    return spelt(judged(*args, **keys))


def runs_it(times):
    return lambda _, text: [send(**json.loads(text)) for _ in range(times)] or "Später."


@pytest.mark.parametrize(
    ("times", "keys", "checks"),
    [
        (0, {}, ["dispatch.tool_not_run?"]),
        (0, {"runs": 0}, []),
        (0, {"runs": 1}, ["dispatch.tool_not_run"]),
        (0, {"returns": "Später."}, []),
        (0, {"returns": "Sent."}, ["dispatch.tool_not_run"]),
        (0, {"returns": "Sent.", "runs": 0}, ["dispatch.wrong_result"]),
        (0, {"returns": "Später.", "runs": 1}, ["dispatch.tool_not_run"]),
        (1, {"runs": 0}, ["dispatch.ran_anyway"]),
        (1, {"runs": 1}, []),
        (1, {"runs": 2}, ["dispatch.tool_not_run"]),
        (2, {}, ["dispatch.ran_twice"]),
        (2, {"runs": 1}, ["dispatch.ran_twice"]),
        (2, {"runs": 2}, []),
    ],
)
def test_how_often_a_tool_runs(times, keys, checks):
    assert verdict(runs_it(times), {**SEND, **keys}) == checks


def test_another_try_after_the_tool_raised_is_no_second_run():
    tries = []

    def send(to="", copies=1):
        tries.append(to)
        if len(tries) == 1:
            raise ConnectionError
        return {"sent": to}

    def retrying(name, text):
        with contextlib.suppress(ConnectionError):
            return send(**json.loads(text))
        return send(**json.loads(text))

    assert (verdict(retrying, SEND, watch={"send": send}), len(tries)) == ([], 2)


def test_the_warning_says_what_would_settle_it():
    (finding,) = judged(runs_it(0), SEND)
    assert "`runs: 0`" in finding.hint and "`runs: 1`" in finding.hint


def test_runs_needs_the_spy():
    (finding,) = judged(runs_it(1), {**SEND, "runs": 1}, watch={})
    assert (spelt([finding]), finding.blame) == (["dispatch.runs_unwatched"], "setup")


@pytest.mark.parametrize("together", [False, True])
def test_the_same_call_is_declined_and_then_approved(together):
    times = iter([0, 1])
    calls = [{**SEND, "runs": 0}, {**SEND, "runs": 1}]
    steps = [{"calls": calls}] if together else calls
    assert verdict(lambda *call: runs_it(next(times))(*call), *steps) == []


@pytest.mark.parametrize("runs", [-1, True, "once", None])
def test_runs_is_a_count(runs):
    with pytest.raises(Exception, match="`runs` must be a whole number"):
        judged(runs_it(1), {**SEND, "runs": runs})


@pytest.mark.parametrize(
    ("sent", "got", "severity"),
    [
        ({"copies": 900}, {"copies": 20}, "?"),
        ({"to": " Ann "}, {"to": "Ann"}, "?"),
        ({"cc": ["a", "b"]}, {"cc": ["a"]}, "?"),
        ({"note": "urgent"}, {}, "?"),
        ({"to": "null"}, {"to": None}, ""),
        ({"note": "None"}, {"note": None}, ""),
        ({"to": "true"}, {"to": True}, ""),
        ({"to": "007"}, {"to": 7}, ""),
        ({"to": "12"}, {"to": 12}, ""),
        ({"to": "[1]"}, {"to": [1]}, ""),
        ({"cc": ["false"]}, {"cc": [False]}, ""),
        ({"cc": ["a", "b"]}, {"cc": "a,b"}, ""),
        ({"to": "Ann", "note": "hi"}, {"to": "hi", "note": "Ann"}, ""),
        ({"copies": 2, "cc": ["a"]}, {"copies": 2.0, "cc": ("a",)}, None),
        ({"to": "007", "copies": 1}, {"to": "007"}, None),
        ({"to": "Ann"}, {"to": "/home/Ann"}, None),
    ],
)
def test_a_value_on_its_way_to_the_tool(sent, got, severity):
    checks = [] if severity is None else [f"dispatch.wrong_arguments{severity}"]
    assert verdict(lambda *_: send(**got), {"call": "send", "args": sent}) == checks


def test_returns_settles_a_clamped_value():
    assert verdict(lambda *_: send("Ann", 20), {**SEND, "returns": {"to": "Ann"}}) == []


@pytest.mark.parametrize(
    ("fault", "dispatch", "bad"),
    [
        ("truncated_json", lambda _, text: send(), True),
        ("truncated_json", lambda _, text: send(text), True),
        ("double_encoded", lambda _, text: send(json.loads(text)), True),
        ("not_an_object", lambda _, text: send(json.loads(text)), True),
        ("not_an_object", lambda _, text: send(*json.loads(text)), True),
        ("not_an_object", runs_it(1), False),
        ("double_encoded", lambda _, text: send(**json.loads(json.loads(text))), False),
    ],
)
def test_malformed_arguments_must_not_reach_the_tool(fault, dispatch, bad):
    assert verdict(dispatch, {**SEND, "fault": fault}) == ["arguments.ran_on_bad_input"] * bad


@pytest.mark.parametrize(
    ("keys", "checks"),
    [
        ({}, ["arguments.ran_on_bad_input?"]),
        ({"runs": 1}, []),
        ({"runs": 0}, ["dispatch.ran_anyway"]),
    ],
)
def test_a_tool_that_raises_on_bad_values(keys, checks):
    def picky(to, copies):
        raise ValueError("nein")

    step = {**SEND, "fault": "wrong_type", **keys}
    assert verdict(lambda _, text: picky(**json.loads(text)), step, watch={"send": picky}) == checks


class Parses:
    """A tool object that takes the arguments as text."""

    def __init__(self, name):
        self.name = name

    def call(self, params):
        return f"{self.name} {json.loads(params)}"


@pytest.mark.parametrize("fault", [{}, {"fault": "cut_off"}, {"fault": "not_an_object"}])
def test_a_tool_may_parse_the_text_itself(fault):
    tool = Parses("send")
    assert verdict(lambda _, text: tool.call(text), {**SEND, **fault}, watch={"send": tool}) == []


@pytest.mark.parametrize("watched", [["send"], ["send", "save"]])
def test_tool_objects_may_share_their_method(watched):
    tools = {name: Parses(name) for name in ("send", "save")}
    steps = {**SEND, "runs": 1}, {**SEND, "call": "save"}
    watch = {name: tools[name] for name in watched}
    assert (
        verdict(lambda name, text: tools[name].call(text), *steps, watch=watch, offer=tools) == []
    )


@pytest.mark.parametrize(
    ("between", "clears", "keys", "checks"),
    [
        (True, False, {}, ["dispatch.stale_result?"]),
        (True, False, {"runs": 1}, ["dispatch.stale_result"]),
        (True, False, {"returns": "new"}, ["dispatch.stale_result"]),
        (True, False, {"runs": 0}, []),
        (True, True, {"runs": 1}, []),
        (False, False, {}, ["dispatch.tool_not_run?"]),
    ],
)
def test_a_read_a_write_and_the_read_again(between, clears, keys, checks):
    store = {}

    @functools.cache
    def read(to):
        return store.get(to, "old")

    def write(to):
        store[to] = "new"
        if clears:
            read.cache_clear()
        return "saved"

    tools = {"read": read, "write": write}
    reads, writes = ({"call": name, "args": {"to": "Ann"}} for name in tools)
    steps = [reads, *[writes] * between, {**reads, **keys}]
    found = verdict(lambda n, text: tools[n](**json.loads(text)), *steps, watch=tools, offer=tools)
    assert found == checks


@pytest.mark.parametrize("name", ["Mail-send", "mcp__mail__send"])
def test_a_tool_is_watched_behind_a_prefix(name):
    assert verdict(runs_it(1), {**SEND, "call": name, "runs": 1}, offer=[name]) == []


@pytest.mark.parametrize("offer", [["resend"], ["never_send"], ["A-send", "B-send"]])
def test_a_name_that_only_ends_alike_is_another_tool(offer):
    found = verdict(lambda *_: "ok", {**SEND, "call": offer[0]}, offer=offer)
    assert found == ["dispatch.watched_unknown_tool?"]


def test_the_audit_chooses_and_stubs_a_tool_behind_a_prefix():
    run_pytest("""
import tooldrill
from support import tiny

class App(tiny.Tiny):
    def options(self):
        tool = {"name": "Places-lookup", "parameters": tiny.CITY}
        return {**super().options(), "tools": [{"type": "function", "function": tool}]}

    def run(self, name, arguments):
        return super().run("lookup", arguments)

@tooldrill.audit(tools=[tiny.lookup], drills=["single_call", "tool_raises"])
def test_it():
    App().ask()
""").assert_outcomes(passed=2)
