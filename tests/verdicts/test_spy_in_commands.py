"""The spy inside a Python command finds the app's tools, and proves what it proves in pytest."""

import json
import os
import shutil
import sys

import pytest

from support import ROOT, found_in, slow
from support.inprocess import cli

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the spy needs POSIX here")

CALL, SAY = {"call": "lookup", "args": {"city": "Paris"}}, {"say": "Sunny."}
START = "import enum, json, sys, tiny\ndel tiny.lookup\n"
END = (
    "\ntiny.Tiny.run = lambda self, name, arguments: use(json.loads(arguments))\ntiny.Tiny().ask()"
)


def found(folder, code, *steps):
    """`code` defines `use`, which is given a call's arguments."""
    shutil.copy(ROOT / "tests" / "support" / "tiny.py", folder)
    (folder / "app.py").write_text(START + code + END)
    (folder / "s.yaml").write_text(json.dumps([*steps, SAY]))
    cli("run", "s.yaml", "--json=r.json", "--", sys.executable, "app.py", cwd=folder)
    return found_in(folder / "r.json")


FORMS = {
    "a function": "def lookup(city): return city\nuse = lambda args: lookup(**args)",
    "a method": """
class Weather:
    def lookup(self, city): return city
use = lambda args: Weather().lookup(**args)""",
    "an entry of a table": """
TABLE = {"lookup": lambda city: city}
use = lambda args: TABLE["lookup"](**args)""",
    "a tool object": """
class WeatherTool:
    name = "lookup"
    def _run(self, city): return city
tool = WeatherTool()
use = lambda args: tool._run(**args)""",
    "beside a namesake": """
class Cache:
    def lookup(self, key, default): return default
def lookup(city): return city
use = lambda args: Cache().lookup(args["city"], None) or lookup(**args)""",
    "in a forked process": """
import multiprocessing
def lookup(city): return city
def use(args):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(lookup, (), args)""",
}


@pytest.mark.parametrize("form", [f if f == "a function" else slow(f) for f in FORMS])
def test_a_tool_is_found_and_its_runs_are_counted(form, tmp_path):
    assert found(tmp_path, FORMS[form], {**CALL, "runs": 1}) == []
    assert found(tmp_path, FORMS[form], {**CALL, "runs": 0}) == ["dispatch.ran_anyway"]


@pytest.mark.parametrize(
    "code",
    [
        "use = lambda args: args",
        slow("def lookup(city):\n    'Runs elsewhere.'\nuse = lambda args: args"),
        slow("def lookup(table, key): return key\nuse = lambda args: args"),
    ],
    ids=["no function", "only a declaration", "only a namesake"],
)
def test_a_tool_with_no_function_is_just_unwatched(code, tmp_path):
    assert found(tmp_path, code, CALL) == []
    assert json.loads((tmp_path / "r.json").read_bytes())["unwatched_tools"] == ["lookup"]


@pytest.mark.slow
def test_values_keep_their_types_on_the_way_out(tmp_path):
    changed = "def lookup(city): return city\nuse = lambda args: lookup([args['city']])"
    assert found(tmp_path, changed, CALL) == ["dispatch.wrong_arguments"]
    own_classes = """
class City(str, enum.Enum):
    PARIS = "Paris"
class Report:
    def __repr__(self):
        if hasattr(sys, "busy"):  # the spy must not run this while the app is at work
            __import__("os")._exit(9)
        return "Report()"
def lookup(city): return Report()
def use(args):
    sys.busy = True
    lookup(City(args["city"]))
    del sys.busy
    return "Paris"
"""
    assert found(tmp_path, own_classes, {**CALL, "runs": 1}) == []
