"""The Python names, the plugin and the variables of each release are all still there."""

import inspect
import operator
import os
from importlib import metadata

import pytest

import tooldrill
from support import released, tiny
from support.inprocess import run_pytest

SURFACE = released.surface()
CALL = {"call": "lookup", "args": {"city": "Paris"}}
PLAYS = """
def test_it(drill):
    from support.tiny import Tiny
    drill.play({"say": "Hello"})
    assert Tiny().ask() == "Hello"
"""
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LANGSMITH_TRACING": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
}


def test_names():
    assert set(SURFACE["names"]) <= set(tooldrill.__all__)
    assert [name for name in SURFACE["names"] if not hasattr(tooldrill, name)] == []
    assert issubclass(tooldrill.DrillFailed, AssertionError)
    assert issubclass(tooldrill.UsageError, Exception)


@pytest.mark.parametrize("name", SURFACE["signatures"])
def test_each_call_that_worked_still_does(name):
    old = inspect.signature(eval(f"lambda {SURFACE['signatures'][name][1:-1]}: 0")).parameters
    new = released.parameters(operator.attrgetter(name)(tooldrill)).parameters
    assert {key: new.get(key) for key in old} == dict(old)

    def by_place(parameters):
        return [p.name for p in parameters.values() if p.kind <= p.VAR_POSITIONAL]

    assert by_place(new)[: len(by_place(old))] == by_place(old)
    added = [p for p in new.values() if p.name not in old]
    optional = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    assert [p for p in added if p.default is p.empty and p.kind not in optional] == []


def test_what_a_drill_tells():
    with tooldrill.Drill("mine") as drill:
        drill.play(CALL, {"say": "Done"})
        tiny.Tiny().ask("Hi")
        assert drill.base_url == drill.env["OPENAI_BASE_URL"]
    (call,), (run,) = drill.calls, drill.runs
    assert isinstance(call, tooldrill.ToolCall) and call.id.startswith("call_")
    assert (call.name, call.arguments, call.answered) == ("lookup", {"city": "Paris"}, True)
    assert call.result == {"city": "Paris"}
    assert [len(body["messages"]) for body in drill.requests] == [1, 3]
    assert (drill.name, run.ok, run.findings) == ("mine", True, [])


def test_what_a_failure_tells():
    with pytest.raises(tooldrill.DrillFailed) as caught, tooldrill.Drill() as drill:
        drill.play(CALL, {"say": "Done"})
        tiny.Tiny().ask("Hi")
        drill.play({"say": "Unheard"})
    (found,) = caught.value.findings
    assert isinstance(found, tooldrill.Finding) and found.message and found.hint
    assert (found.check, found.severity, found.request) == ("chain.no_request", "error", None)
    assert (found.count, found.blame) == (1, "setup")


def test_the_variables_that_a_drill_sets(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:2")
    with tooldrill.Drill() as drill:
        drill.play({"say": "Hello"})
        tiny.Tiny().ask()
        both = dict(os.environ), drill.env
    expected = {
        **QUIET,
        "OPENAI_BASE_URL": drill.base_url,
        "OPENAI_API_BASE": drill.base_url,
        "AZURE_OPENAI_ENDPOINT": drill.base_url.removesuffix("/v1"),
        "OPENAI_API_TYPE": "openai",
        "ANTHROPIC_BASE_URL": drill.base_url.removesuffix("/v1"),
        "GOOGLE_GEMINI_BASE_URL": drill.base_url.removesuffix("/v1"),
        "TOOLDRILL_EARLIER_OPENAI_API_KEY": "mine",
        "TOOLDRILL_EARLIER_OPENAI_BASE_URL": "http://127.0.0.1:1/v1",
    }
    for env in both:
        assert {name: env.get(name) for name in expected} == expected
        assert not {env["OPENAI_API_KEY"], env["AZURE_OPENAI_API_KEY"]} & {"", "mine"}
        assert env["OPENAI_API_VERSION"]
        assert {"127.0.0.1", "localhost"} <= set(env["NO_PROXY"].split(","))
    assert os.environ["OPENAI_API_KEY"] == "mine"


@pytest.mark.parametrize(
    "option", [*SURFACE["pytest_options"], "-otooldrill_env=test", "-otooldrill_env=session"]
)
def test_the_plugin_by_its_module_name_takes_an_option(option):
    # run_pytest loads the plugin with `-p tooldrill.harness.plugin`, and in no other way.
    run_pytest(PLAYS, "--strict-config", option).assert_outcomes(passed=1, warnings=0)


def test_the_plugin_is_installed_under_its_name(pytester):
    (entry,) = metadata.entry_points(group="pytest11", name="tooldrill")
    assert entry.value == "tooldrill.harness.plugin"
    pytester.makepyfile("def test_it(drill): pass")
    others = ("-pno:hypothesispytest", "-pno:recording")
    result = pytester.runpytest_subprocess("-p", "no:tooldrill", *others)
    result.stdout.fnmatch_lines(["*fixture 'drill' not found"])
