"""Each report agrees with pytest, test by test, whatever the outcome."""

import json
import re
from xml.etree import ElementTree

import pytest

from support import ROOT, needs, slow, spelt
from support.inprocess import run_pytest

HEAD = """
import os, pathlib, unittest
import pytest, tooldrill
from support.tiny import Tiny

CALL, SAY = {"call": "lookup", "args": {"city": "Paris"}}, {"say": "Sunny."}

class Drops(Tiny):
    def answer(self, calls):
        pass

def good(drill):
    drill.play(CALL, SAY)
    return Tiny().ask()

def bad(drill):
    drill.play(CALL, SAY)
    try:
        Drops().ask()
    except Exception:
        pass
"""
SUITE = """
def first_time(name):
    path = pathlib.Path(name)
    return not path.exists() and not path.touch()

@pytest.fixture
def broken():
    raise OSError("no database")

@pytest.fixture
def played_and_broken(drill):
    good(drill)
    raise OSError("no database")

@pytest.fixture
def messy():
    yield
    raise OSError("cannot clean up")

@pytest.fixture
def own_drill():
    with tooldrill.Drill() as drill:
        yield drill

def test_no_drill():
    assert False

def test_passes(drill):
    good(drill)

def test_has_a_bug(drill):
    bad(drill)

def test_plays_twice(drill):
    bad(drill)
    good(drill)

def test_asserts(drill):
    assert good(drill) == "Rainy."

def test_does_not_raise(drill):
    with pytest.raises(ValueError):
        good(drill)

def test_calls_fail(drill):
    good(drill)
    pytest.fail("not good enough")

def test_plays_nothing(drill):
    pass

def test_no_cassette(drill):
    drill.cassette()

def test_set_up_before(broken, drill):
    pass

def test_set_up_after(played_and_broken):
    pass

def test_no_such_fixture(drill, absent):
    pass

def test_teardown(drill, messy):
    good(drill)

def test_bug_and_teardown(drill, messy):
    bad(drill)

def test_with():
    with tooldrill.Drill() as drill:
        good(drill)

def test_with_a_bug():
    with tooldrill.Drill("named") as drill:
        bad(drill)

def test_with_an_expected_bug():
    with pytest.raises(tooldrill.DrillFailed), tooldrill.Drill() as drill:
        bad(drill)

def test_with_and_asserts():
    with tooldrill.Drill() as drill:
        answer = good(drill)
    assert answer == "Rainy."

def test_with_in_a_fixture(own_drill):
    bad(own_drill)

class TestUnit(unittest.TestCase):
    def test_unittest(self):
        with tooldrill.Drill() as drill:
            self.assertEqual(good(drill), "Rainy.")

@pytest.mark.skip(reason="not today")
def test_marked_skip(drill):
    pass

def test_skips_itself(drill):
    good(drill)
    pytest.skip("not today")

@pytest.mark.xfail(reason="known")
def test_xfails(drill):
    bad(drill)

@pytest.mark.xfail(run=False)
def test_never_runs(drill):
    pass

@pytest.mark.xfail
def test_xpasses(drill):
    good(drill)

@pytest.mark.xfail(strict=True)
def test_xpasses_strictly(drill):
    good(drill)

@pytest.mark.timeout(1, func_only=True)
def test_times_out(drill):
    drill.play({**SAY, "delay": 30})
    Tiny().ask()

@pytest.mark.flaky(reruns=1)
def test_passes_on_a_rerun(drill):
    (bad if first_time("ran") else good)(drill)

@pytest.mark.flaky(reruns=2)
def test_fails_on_each_rerun(drill):
    bad(drill)

@tooldrill.audit(tools=["lookup"], drills=["single_call"])
def test_audit(drill):
    Tiny().ask()

@tooldrill.audit(tools=["lookup"], drills=["single_call"])
def test_audit_asserts(drill):
    assert Tiny().ask() == "Rainy."

@pytest.mark.skip
@tooldrill.audit(tools=["lookup"], drills=["single_call"])
def test_audit_skipped(drill):
    pass
"""
BUG, OWN = "protocol.unanswered_call", "test.failed"
EXPECTED = {
    "passes": ("passed", []),
    "has_a_bug": ("failed", [BUG]),
    "plays_twice": ("failed", [BUG]),
    "asserts": ("failed", [OWN]),
    "does_not_raise": ("failed", [OWN]),
    "calls_fail": ("failed", [OWN]),
    "plays_nothing": ("failed", [OWN]),
    "no_cassette": ("failed", [OWN]),
    "set_up_before": ("error", [OWN]),
    "set_up_after": ("error", [OWN]),
    "no_such_fixture": ("error", [OWN]),
    "teardown": ("error", [OWN]),
    "bug_and_teardown": ("failed", [BUG, OWN]),
    "with": ("passed", []),
    "with_a_bug": ("failed", [BUG]),
    "with_an_expected_bug": ("passed", []),
    "with_and_asserts": ("failed", [OWN]),
    "with_in_a_fixture": ("error", [BUG]),
    "unittest": ("failed", [OWN]),
    "marked_skip": ("skipped", []),
    "skips_itself": ("skipped", []),
    "xfails": ("xfailed", []),
    "never_runs": ("xfailed", []),
    "xpasses": ("xpassed", []),
    "xpasses_strictly": ("failed", [OWN]),
    "times_out": ("failed", [OWN]),
    "passes_on_a_rerun": ("passed", []),
    "fails_on_each_rerun": ("failed", [BUG]),
    "audit[single_call]": ("passed", []),
    "audit_asserts[single_call]": ("failed", [OWN]),
    "audit_skipped[single_call]": ("skipped", []),
}
REPORTS = "--drill-json=r.json", "--drill-junit=r.xml", "--drill-html=r.html"


def short(name):
    return name.rpartition("test_")[2]


def outcomes_in(junit):
    """pytest writes a case for each try, and a second for the teardown of a test that failed."""
    found = {}
    for case in ElementTree.parse(junit).iter("testcase"):
        name = short(case.get("name"))
        tags = [(e.tag, e.get("type") == "pytest.xfail") for e in case if "system" not in e.tag]
        if not (found.get(name) == [("failure", False)] and tags == [("error", False)]):
            found[name] = tags[:1]
    return found


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))

    def run(source, *options):
        pytester.makepyfile(test_it=HEAD + source)
        result = pytester.runpytest_subprocess(*REPORTS, *options, timeout=200)
        return result, json.loads((pytester.path / "r.json").read_bytes())

    return run


@pytest.mark.main_job
@needs("pytest_timeout", "pytest_rerunfailures")
@pytest.mark.parametrize("options", [slow([]), slow(["-n2"], marks=[needs("xdist")])], ids=str)
def test_every_outcome_is_in_every_report(run, pytester, options):
    result, report = run(SUITE, "--junitxml=pytest.xml", "-v", *options)
    runs, tests = report["runs"], {short(test["id"]): test for test in report["tests"]}

    def errors(test):
        return sorted({c for i in test["runs"] for c in spelt(runs[i]["findings"]) if "?" not in c})

    assert {name: (test["outcome"], errors(test)) for name, test in tests.items()} == EXPECTED
    assert len(report["tests"]) == len(EXPECTED)
    assert not report["ok"]

    pytests = outcomes_in(pytester.path / "pytest.xml")
    assert pytests.pop("no_drill")
    assert outcomes_in(pytester.path / "r.xml") == pytests
    statuses = {"failure": "failed", "error": "failed", "skipped": "skipped"}
    for name, test in tests.items():
        wanted = statuses[pytests[name][0][0]] if pytests[name] else "passed"
        assert runs[test["runs"][0]]["status"] == wanted, name

    page = (pytester.path / "r.html").read_text(encoding="utf-8")
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert data["tests"] == report["tests"]
    assert [r["status"] for r in data["runs"]] == [r["status"] for r in runs]

    listed = re.findall(r"^  (\w+) +(test_it\.py::\S+)", result.stdout.str(), re.MULTILINE)
    assert listed == [(test["outcome"], test["id"]) for test in report["tests"]]
    tally = "15 failed, 5 passed, 3 skipped, 2 xfailed, 1 xpassed, 5 errors"
    assert f"Tests that used a drill: {tally}" in result.outlines

    assert {name: test["reruns"] for name, test in tests.items() if test["reruns"]} == {
        "passes_on_a_rerun": 1,
        "fails_on_each_rerun": 2,
    }
    first = {name: runs[test["runs"][0]] for name, test in tests.items()}
    for name in ("times_out", "does_not_raise", "set_up_after", "skips_itself", "with"):
        assert first[name]["timeline"], name
    assert first["with_a_bug"]["name"] == "test_it.py::test_with_a_bug (named)"
    assert first["with"]["command"] == ["pytest", "test_it.py::test_with"]
    assert first["xfails"]["skipped"] == "expected to fail: known"
    assert BUG in spelt(first["xfails"]["allowed"])
    assert first["no_cassette"]["findings"][0]["blame"] == "setup"


@pytest.mark.slow
@needs("xdist")
def test_a_worker_that_dies(run):
    _, report = run("def test_dies(drill):\n    os._exit(1)", "-n1")
    assert [(test["outcome"], report["ok"]) for test in report["tests"]] == [("failed", False)]
    assert "crashed" in report["runs"][0]["findings"][0]["message"]


def test_failures_with_no_line_are_not_one_cause():
    tests = "def test_one(drill, absent): pass\ndef test_two(drill, missing): pass"
    causes = run_pytest(tests).report["causes"]
    assert [(cause["check"], len(cause["runs"])) for cause in causes] == [("test.failed", 1)] * 2


def test_a_file_that_cannot_be_collected_is_not_green():
    (run,) = run_pytest("import no_such_module").runs
    assert (run["name"], run["ok"], run["test"]["outcome"]) == ("test_it.py", False, "error")
    assert "no_such_module" in run["findings"][0]["message"]


def test_a_failure_says_where_and_keeps_no_secret(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.tooldrill]\nredact = ['ACME-\\d+']")
    source = f"""{HEAD}
@pytest.mark.parametrize("account", ["ACME-1", "ACME-2"])
def test_one(drill, account):
    assert good(drill) == account

def test_two(drill):
    assert not good(drill)
"""
    result = run_pytest(source, folder=tmp_path)
    text = (tmp_path / "report.json").read_text(encoding="utf-8")
    assert not re.search(r"ACME-\d", text)
    line = source.splitlines().index("    assert good(drill) == account") + 1
    assert [(cause["site"], cause["runs"]) for cause in json.loads(text)["causes"]] == [
        (f"test_it.py:{line}", [0, 1]),
        (f"test_it.py:{line + 3}", [2]),
    ]
    assert len(json.loads(text)["tests"]) == 3
    message = result.runs[2]["findings"][0]["message"]
    assert message.startswith(
        f"The test failed at test_it.py:{line + 3}: AssertionError: assert not"
    )


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize(
    ("inside", "outcome", "checks"),
    [("assert 0", "failed", [OWN]), ("pytest.skip()", "passed", [])],
)
def test_a_subtest(inside, outcome, checks):
    body = f"    good(drill)\n    with subtests.test():\n        {inside}"
    (run,) = run_pytest(f"{HEAD}\ndef test_it(drill, subtests):\n{body}").runs
    assert (run["test"]["outcome"], spelt(run["findings"])) == (outcome, checks)


@pytest.mark.main_job
@pytest.mark.parametrize("body", ["bad(drill)", "assert bad(drill)"])
@pytest.mark.parametrize("option", ["--tb=auto", "--tb=short", "--tb=native", "--tb=no", "-vv"])
def test_in_ci_a_failure_is_printed_once(tmp_path, body, option):
    source = f"{HEAD}\ndef test_it(drill):\n    {body}"
    result = run_pytest(source, option, "--junitxml=j.xml", folder=tmp_path, env={"CI": "true"})
    assert result.stdout.str().count(f"error {BUG}") == 1
    assert f"error {BUG}" in ElementTree.parse(tmp_path / "j.xml").find(".//failure").get("message")


def test_in_ci_a_failure_that_is_not_ours_keeps_its_whole_summary():
    source = f"{HEAD}\ndef test_it(drill):\n    good(drill)\n    raise OSError('one\\ntwo')"
    output = run_pytest(source, env={"CI": "true"}).stdout.str()
    assert "FAILED test_it.py::test_it - OSError: one\ntwo" in output


def test_a_drill_that_outlives_a_test_is_reported_once():
    source = f"""{HEAD}
@pytest.fixture(scope="module")
def shared():
    with tooldrill.Drill() as drill:
        yield drill

@pytest.mark.parametrize("n", range(3))
def test_it(shared, n):
    good(shared)
"""
    runs = run_pytest(source).runs
    assert sum(len(run["timeline"]) for run in runs) == 6
    assert {run["test"]["number"] for run in runs} == {1, 2, 3}


def test_a_suite_with_a_drill_of_its_own_is_left_alone():
    source = "import pytest\n@pytest.fixture\ndef drill(): return 1\ndef test_it(drill): assert 0"
    assert run_pytest(source).runs == []


def test_an_audit_that_a_mark_skips_is_no_error():
    audit = "@pytest.mark.skip\n@tooldrill.audit(tools=['lookup'])\ndef test_it(drill): pass"
    assert run_pytest(HEAD + audit).ret == 0


# The audit calls the tool first in a run that pytest does not report.
IN_A_HIDDEN_RUN = """
import time

runs = []

@pytest.fixture
def flaky():
    runs.append(1)
    if len(runs) == 2:
        {set_up}

class Ends(Tiny):
    def answer(self, calls):
        {in_tool}
        super().answer(calls)

@tooldrill.audit(tools=["lookup"], drills=["single_call"])
def test_it(drill, flaky):
    Ends().ask()
"""


@pytest.mark.parametrize(
    ("set_up", "in_tool", "outcome"),
    [
        ("pass", "pytest.fail('no database')", "failed"),
        ("pass", "pytest.skip('no database')", "skipped"),
        ("raise OSError('no database')", "pass", "failed"),
        ("pytest.skip('no database')", "pass", "skipped"),
    ],
)
def test_what_ends_a_hidden_run_of_an_audit_ends_the_test(set_up, in_tool, outcome):
    result = run_pytest(HEAD + IN_A_HIDDEN_RUN.format(set_up=set_up, in_tool=in_tool))
    assert result.parseoutcomes() == {outcome: 1}
    (test,) = result.report["tests"]
    assert test["outcome"] == outcome and "no database" in json.dumps(result.runs)


@pytest.mark.slow
@needs("pytest_timeout")
def test_a_timeout_in_a_hidden_run_of_an_audit_is_not_lost(run):
    result, report = run(
        IN_A_HIDDEN_RUN.format(set_up="pass", in_tool="time.sleep(20)"), "--timeout=3"
    )
    assert (result.parseoutcomes(), report["ok"]) == ({"failed": 1}, False)
    assert "Timeout" in report["runs"][0]["findings"][0]["message"]


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_the_manual_has_every_key_of_the_json_report(tmp_path):
    run_pytest(f"{HEAD}\ndef test_it(drill):\n    good(drill)\n    bad(drill)", folder=tmp_path)
    keys = keys_in(json.loads((tmp_path / "report.json").read_bytes()))
    manual = (ROOT / "docs/reference/reports.md").read_text(encoding="utf-8")
    page = manual.partition("## The JSON report")[2]
    assert {"call_id", "blame", "reruns", "tail"} < keys
    assert [key for key in keys if f"`{key}`" not in page] == []
