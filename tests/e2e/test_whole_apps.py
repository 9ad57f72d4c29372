"""Scenarios for apps with several callers of the model."""

import json
import urllib.error
from contextlib import suppress

import pytest

import tooldrill
from support import findings_of, serving, spelt
from support.tiny import CITY, OPENER, post

CALL = {"call": "lookup", "args": {"city": "Paris"}}
SAY = {"say": "Sunny."}


def user(text):
    return {"role": "user", "content": text}


def ask(history, system="", tools=(), model="big", **more):
    """One request. Gives the reply's message."""
    history = [user(history)] if isinstance(history, str) else history
    messages = [{"role": "system", "content": system}] * bool(system) + history
    if tools:
        more["tools"] = [
            {"type": "function", "function": {"name": n, "parameters": CITY}} for n in tools
        ]
    return post({"model": model, "messages": messages, **more})["choices"][0]["message"]


def said(*arguments, **options):
    return ask(*arguments, **options)["content"]


def agent(history, system, tools, run=lambda name: "ok"):
    """A loop, which a tool leaves by giving None."""
    while calls := (message := ask(history, system, tools)).get("tool_calls"):
        history.append(message)
        results = [run(call["function"]["name"]) for call in calls]
        for call, result in zip(calls, results, strict=True):
            history.append(
                {"role": "tool", "tool_call_id": call["id"], "content": result or "handed off"}
            )
        if None in results:
            return None
    history.append(message)
    return message["content"]


def shaped(name):
    schema = {
        "type": "object",
        "properties": {"next": {"enum": ["weather", "FINISH"]}},
        "required": ["next"],
    }
    return {
        "response_format": {"type": "json_schema", "json_schema": {"name": name, "schema": schema}}
    }


def verdict(app, *script, **keys):
    drill = tooldrill.Drill()
    with suppress(tooldrill.DrillFailed), drill:
        drill.play(*script, **keys)
        with suppress(urllib.error.HTTPError):
            app()
    return drill.runs[0].findings


@pytest.mark.parametrize(
    ("when", "fitting"),
    [
        ({"model": "*-mini"}, {"model": "gpt-4o-mini"}),
        ({"system": "NAME the\nchat"}, {"system": "Please name the chat."}),
        (
            {"user": "TITLE"},
            {"history": [user("x"), {"role": "assistant", "content": "y"}, user("A title?")]},
        ),
        ({"tools": []}, {"tools": []}),
        ({"tools": ["b", "a"]}, {"tools": ["a", "b", "c"]}),
        ({"format": "route"}, shaped("route")),
    ],
)
def test_each_entry_of_a_matcher(drill, when, fitting):
    drill.play(
        {"say": {"by": "main"}},
        others=[{"when": when, "steps": [{"say": {"by": "other"}}]}],
        otherwise="no",
    )
    usual = {
        "history": "Hi",
        "system": "Help.",
        "tools": ["a"],
        "model": "x-mini-2",
        **shaped("routes"),
    }
    assert json.loads(said(**{**usual, **fitting})) == {"by": "other"}
    assert json.loads(said(**usual)) == {"by": "main"}


def test_a_pipeline_gets_its_steps_in_order(drill):
    drill.play(
        {"say": "one"}, CALL, {"say": "two"}, {"say": "three"}, sequence=True, otherwise="no"
    )
    forced = {"tool_choice": {"type": "function", "function": {"name": "lookup"}}}
    assert said("Sum up") == "one"
    assert ask("Extract", tools=["lookup"], **forced)["tool_calls"]
    assert [said("Translate"), said("Translate"), said("More")] == ["two", "three", "no"]


@pytest.mark.parametrize(
    ("requests", "checks"), [(1, ["chain.step_not_reached"]), (2, []), (3, ["chain.script_ended"])]
)
def test_a_sequence_is_played_whole_and_once(requests, checks):
    found = verdict(lambda: [said(f"Part {n}") for n in range(requests)], SAY, SAY, sequence=True)
    assert spelt(found) == checks


def test_a_call_in_a_sequence_is_still_owed_its_result():
    found = verdict(lambda: ask("Hi", tools=["lookup"]), CALL, SAY, sequence=True)
    assert spelt(found) == ["dispatch.unanswered_call"]


def supervised():
    history = [user("Weather?")]
    while json.loads(said(history, "You supervise.", **shaped("route")))["next"] != "FINISH":
        agent(history, "You know the weather.", ["lookup"])


ROUTING = [{"say": {"next": name}} for name in ("weather", "weather", "FINISH")]


def test_a_supervisor():
    flat = [ROUTING[0], CALL, SAY, ROUTING[1], CALL, SAY, ROUTING[2]]
    assert findings_of(supervised, flat, sequence=True) == []
    supervisor = {"when": {"system": "supervise"}, "sequence": True, "steps": ROUTING}
    assert findings_of(supervised, CALL, SAY, CALL, SAY, others=[supervisor]) == []


def test_we_do_not_keep_a_supervisor_going_with_made_up_answers():
    assert set(spelt(verdict(supervised, ROUTING[0], CALL | {"call": "other"}, SAY))) <= {
        "chain.tool_not_offered",
        "chain.step_not_reached",
    }


def nested():
    def research(name):
        return agent(
            [user("Weather?\nBe thorough."), user("Weather?")], "You research.", ["lookup"]
        )

    return agent([user("Weather?")], "You lead.", ["research"], research)


def test_an_agent_inside_a_tool():
    main = [CALL | {"call": "research"}, {"say": "I hear: ${research}"}]
    inner = {"when": {"tools": ["lookup"]}, "steps": [CALL, {"say": "It is ${lookup}."}]}
    answers = []
    assert findings_of(lambda: answers.append(nested()), main, others=[inner]) == []
    assert answers == ["I hear: It is ok."]


def test_a_hand_off_and_back():
    def app():
        history = [user("Weather?")]
        agent(history, "Triage.", ["to_weather"], lambda name: None)
        agent(history, "Weather.", ["lookup", "back"], {"lookup": "sunny"}.get)
        assert agent(history, "Triage.", ["to_weather"]) == "Done."

    weather = {"when": {"system": "weather"}, "steps": [CALL, CALL | {"call": "back"}]}
    assert findings_of(app, CALL | {"call": "to_weather"}, {"say": "Done."}, others=[weather]) == []
    triage = {
        "when": {"system": "triage"},
        "steps": [CALL | {"call": "to_weather"}, {"say": "Done."}],
    }
    assert findings_of(app, triage, weather) == []


def test_a_title_that_quotes_the_chat_is_no_turn_of_it():
    def app():
        history = [user("Weather?")]
        agent(history, "Help.", ["lookup"])
        assert said([history[0], history[-1]], "Name the chat.") == "A title"
        history.append(user("Thanks"))
        assert agent(history, "Help.", ["lookup"]) == "Welcome."

    title = {"when": {"tools": []}, "steps": [{"say": "A title"}]}
    assert (
        findings_of(app, CALL, SAY, {"user": "Thanks"}, {"say": "Welcome."}, others=[title]) == []
    )


def test_otherwise_answers_a_caller_that_has_none_of_the_tools(drill):
    drill.play(SAY, otherwise="A title")
    assert [said("Hi", tools=["lookup"]), said("Hi", "Name it.")] == ["Sunny.", "A title"]
    drill.play(CALL | {"call": "research"}, {"say": "${research}"}, otherwise="Found.")
    assert (
        agent([user("Hi")], "Lead.", ["research"], lambda _: said("Dig", tools=["lookup"]))
        == "Found."
    )


def test_a_script_keeps_its_conversation_when_the_user_goes_on(drill):
    refund = {
        "when": {"user": "refund"},
        "steps": [{"say": "Sure?"}, {"user": "Yes"}, {"say": "Done."}],
    }
    drill.play({"when": {"user": "weather"}, "steps": [SAY]}, refund)
    history = [user("A refund")]
    agent(history, "Help.", ["lookup"])
    assert agent([*history, user("Yes")], "Help.", ["lookup"]) == "Done."
    assert said("The weather?") == "Sunny."


def test_a_request_that_fits_nothing_shows_the_nearest_matcher():
    far = {"when": {"model": "small", "tools": ["x"]}, "optional": True, "steps": [SAY]}
    near = {"when": {"model": "big", "system": "billing"}, "steps": [SAY]}
    (found,) = verdict(lambda: said("Hi", "You handle invoices."), far, near)
    assert found.check == "chain.no_scenario"
    assert '{model: "big", system: "billing"}: `system` fails' in found.message
    assert "You handle invoices." in found.message and "`model`" not in found.message


@pytest.mark.parametrize(("optional", "checks"), [(False, ["chain.script_not_played"]), (True, [])])
def test_a_script_in_others_must_be_played(optional, checks):
    title = {"when": {"model": "*-mini"}, "optional": optional, "steps": [SAY]}
    found = verdict(lambda: said("Hi"), SAY, others=[title])
    assert spelt(found) == checks and all("the model is 'big'" in f.message for f in found)


def test_so_must_the_main_one():
    router = {"when": {"system": "route"}, "steps": [SAY]}
    assert spelt(verdict(lambda: said("Hi", "Route."), SAY, others=[router])) == [
        "chain.step_not_reached"
    ]


def test_a_scenario_that_was_never_played_warns():
    both = [{"prompt": prompt, "steps": [SAY]} for prompt in ("Paris?", "Rome?")]
    (found,) = verdict(lambda: said("Paris?"), *both)
    assert spelt([found]) == ["chain.scenario_not_played?"] and "Rome?" in found.message
    assert verdict(lambda: [said("Paris?"), said("Rome?")], *both) == []
    assert spelt(verdict(lambda: None, *both)) == ["chain.no_request"]


@pytest.mark.slow
def test_serve_warns_too_and_plays_a_sequence_again(tmp_path, monkeypatch):
    (tmp_path / "a.yaml").write_text("{prompt: Paris, sequence: true, steps: [{say: a}, {say: b}]}")
    (tmp_path / "b.yaml").write_text("{prompt: Rome, steps: [{say: c}]}")
    with serving(tmp_path) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        assert [said(f"Paris {n}") for n in range(4)] == list("abab")
        with OPENER.open(url.removesuffix("/v1") + "/tooldrill/verdict") as reply:
            assert spelt(json.load(reply)["runs"][0]["findings"]) == ["chain.scenario_not_played?"]


@pytest.mark.parametrize(
    ("system", "checks"), [("Never guess.", []), ("Help.", ["chain.not_as_expected"])]
)
def test_expect(system, checks):
    steps = [CALL, SAY | {"expect": {"system": "never guess"}}]
    assert findings_of(lambda: agent([user("Hi")], system, ["lookup"]), steps) == checks


def test_a_step_may_be_a_function(drill):
    def echo(body):
        return {"call": "lookup", "args": {"city": body["messages"][-1]["content"]}}

    drill.play(echo, {"say": "${lookup}"})
    assert agent([user("Oslo")], "Help.", ["lookup"]) == "ok"
    assert drill.calls[0].arguments == {"city": "Oslo"}
    drill.play(lambda body: {"say": len(body["messages"]), "repeat": "forever"})
    history = [user("Hi")]
    assert agent(history, "", []) == "1" and agent([*history, user("And?")], "", []) == "3"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda body: body["nope"], "KeyError: 'nope'"),
        (lambda body: pytest.fail("no tools"), "no tools"),
        (lambda body: None, "got nothing"),
        (lambda body: {"sey": "Hi"}, "Did you mean 'say'"),
    ],
)
def test_a_function_that_fails_is_the_scenarios_fault(function, cause):
    (found,) = verdict(lambda: said("Hi"), function)
    assert (found.check, found.blame) == (
        "chain.step_failed",
        "scenario",
    ) and cause in found.message


def test_vars_fill_a_file(drill, tmp_path):
    (path := tmp_path / "s.yaml").write_text("""
vars: {place: {city: Rome}, sign: "!"}
steps:
  - {call: lookup, args: "${place}", expect: {user: "${place.city}"}}
  - say: ${place.city} is ${lookup}${sign} $${place}
""")
    drill.play(path, vars={"place": {"city": "${Oslo}"}})
    assert agent([user("In ${Oslo}?")], "", ["lookup"]) == "${Oslo} is ok! ${place}"
    assert drill.calls[0].arguments == {"city": "${Oslo}"}


def test_routes_answer_under_any_prefix(drill):
    drill.play(SAY, routes={"POST /v1/vector_stores/*/search": {"data": ["${x}"]}}, vars={"x": 1})
    assert post({}, "/gateway/vector_stores/vs_1/search") == {"data": [1]}
    said("Hi")


@pytest.mark.parametrize(("asks", "checks"), [(False, []), (True, ["chain.unexpected_request"])])
def test_expect_no_requests(asks, checks):
    drill = tooldrill.Drill()
    with suppress(tooldrill.DrillFailed), drill:
        drill.play(SAY)
        said("Hi")
        drill.expect_no_requests()
        with suppress(urllib.error.HTTPError):
            asks and said("Hi")
    assert [spelt(run.findings) for run in drill.runs] == [[], checks]
