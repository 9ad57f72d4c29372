"""No report is greener than the run, however the run ends."""

import json
import os
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from support import ROOT, needs, slow, spelt, tiny_app
from support.inprocess import cli, run_pytest

SCENARIO = ROOT / "scenarios" / "weather" / "greeting.yaml"
REPORTS = ["json=r.json", "junit=r.xml", "html=r.html"]
# It hangs in the run whose number is in HANG_AT, and says so with a file.
HANGS = """
import pathlib, time
def count_and_hang():
    with open("starts", "a") as starts:
        starts.write(".")
        number = starts.tell()
    if number == int(os.environ["HANG_AT"]):
        pathlib.Path("hanging").touch()
        time.sleep(300)
"""
APP = ["--cold", "--", *tiny_app(f"{HANGS}\ncount_and_hang()")]
HEAD = """
import os, unittest, pytest, tooldrill
from support.tiny import Tiny

def good(drill):
    drill.play({"say": "Sunny."})
    return Tiny().ask()
"""


def stopped(folder, arguments, number, hang_at, ready=lambda: True):
    """Send a signal once the app hangs. Give the exit status, the output and the JSON report."""
    cli("lint", SCENARIO, *(f"--{each}" for each in REPORTS), cwd=folder)  # an earlier, green run
    env = {**os.environ, "HANG_AT": str(hang_at), "PYTHONPATH": str(ROOT / "tests")}
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not ((folder / "hanging").exists() and ready()) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        output = process.communicate(timeout=120)[0]
    report = json.loads((folder / "r.json").read_bytes())
    assert (report["ok"], report["complete"]) == (False, False)
    assert ElementTree.parse(folder / "r.xml").find(".//error").get("type") == "incomplete"
    assert '"complete":false' in (folder / "r.html").read_text(encoding="utf-8")
    return process.returncode, output, report


@pytest.mark.parametrize(
    ("arguments", "number", "hang_at"),
    [
        (["run", SCENARIO, SCENARIO, SCENARIO], signal.SIGTERM, 2),
        slow(["audit", "--all-tools", "--drill=arguments"], signal.SIGINT, 8),
        slow(["fuzz", "--all-tools", "--seed=1"], signal.SIGTERM, 8),
    ],
)
def test_an_interrupted_command_reports_what_it_has(tmp_path, arguments, number, hang_at):
    command = ["tooldrill", *arguments, *(f"--{each}" for each in REPORTS), *APP]
    status, output, report = stopped(tmp_path, command, number, hang_at)
    finished = len(report["runs"])
    assert status == report["exit_status"] == 130 and finished > 0
    assert f"Incomplete: only {finished} of " in output
    assert f"interrupted. Only {finished} of " in report["problem"]


@pytest.mark.slow
def test_runs_that_overtook_a_hung_one_are_reported(tmp_path):
    def fifth_has_begun():
        return (tmp_path / "starts").stat().st_size == 5

    command = ["tooldrill", "run", *[SCENARIO] * 5, "--jobs=2", *(f"--{r}" for r in REPORTS), *APP]
    assert len(stopped(tmp_path, command, signal.SIGTERM, 1, fifth_has_begun)[2]["runs"]) >= 3


@pytest.mark.parametrize(
    ("number", "finished"),
    [
        slow(signal.SIGTERM, 2),
        slow(signal.SIGINT, 2),
        slow(signal.SIGKILL, 0),
    ],
)
def test_an_interrupted_pytest_reports_what_it_has(tmp_path, number, finished):
    test = "@pytest.mark.parametrize('n', range(5))\ndef test_it(drill, n):\n"
    (tmp_path / "test_it.py").write_text(f"{HEAD}{HANGS}{test}    good(drill); count_and_hang()")
    command = ["pytest", *(f"--drill-{each}" for each in REPORTS)]
    status, output, report = stopped(tmp_path, command, number, 3)
    assert status and len(report["runs"]) == finished
    assert ("Only 2 of 5 tests were finished" in output) == bool(finished)


@pytest.mark.slow
def test_a_child_of_a_test_still_dies_of_sigterm():
    test = """
def test_it(drill):
    good(drill)
    if not (child := os.fork()):
        os._exit(signal.getsignal(signal.SIGTERM) != signal.SIG_DFL)
    assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL and os.waitpid(child, 0)[1] == 0
"""
    assert run_pytest(f"import signal\n{HEAD}{test}").ret == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["lint", SCENARIO, "absent.yaml"], "1 of 2 files could not be read"),
        (["run", "absent.yaml", "--", "app"], "absent.yaml: cannot be read"),
        (["audit", "--drill=nonsense", "--", "app"], "nonsense"),
        (["audit", "--stub-tool", "--", "app"], "The command line is wrong"),
        (["audit", "--jobs=many", "--", "app"], "The command line is wrong"),
        (["audit", "--html"], "The command line is wrong"),
        (["audit"], "The command line is wrong"),
    ],
)
def test_a_command_that_exits_with_2_leaves_no_green_report(tmp_path, arguments, said):
    cli("lint", SCENARIO, "--json=r.json", cwd=tmp_path)
    assert cli(arguments[0], "--json=r.json", *arguments[1:], cwd=tmp_path).returncode == 2
    report = json.loads((tmp_path / "r.json").read_bytes())
    assert (report["ok"], report["complete"], report["exit_status"]) == (False, False, 2)
    assert said in report["problem"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["audit", "--json=r.json", "--help"],
        ["diff", "--json=r.json"],
        ["audit", "--wrong", "--", "app", "--json=r.json"],
        ["audit", "--wrong", "--json=notes.json", "--html=new.html", "--", "app"],
    ],
    ids=" ".join,
)
def test_a_command_line_that_runs_nothing_changes_no_other_file(tmp_path, arguments):
    cli("lint", SCENARIO, "--json=r.json", cwd=tmp_path)
    (tmp_path / "notes.json").write_text('{"mine": 1}')
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    cli(*arguments, cwd=tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("command", ["audit", "run", "fuzz", "record", "serve", "lint"])
def test_each_command_with_reports_marks_them_after_a_wrong_option(tmp_path, command):
    cli("lint", SCENARIO, *(f"--{each}" for each in REPORTS), cwd=tmp_path)
    assert cli(command, "--wrong", *(f"--{each}" for each in REPORTS), cwd=tmp_path).returncode == 2
    for name in ("r.json", "r.xml", "r.html"):
        assert "The command line is wrong" in (tmp_path / name).read_text(encoding="utf-8")


MIXED = """
def test_drilled(drill): good(drill)
def test_fails(): assert False
@pytest.mark.xfail
def test_xfails(): assert False
def test_errs(absent): pass
"""


@pytest.mark.parametrize("options", [[], ["-pno:terminal"]])
def test_a_report_has_pytests_own_totals_and_status(tmp_path, options):
    report = run_pytest(HEAD + MIXED, "--drill-junit=r.xml", *options, folder=tmp_path).report
    assert report["pytest"] == {"failed": 1, "passed": 1, "xfailed": 1, "error": 1}
    assert (report["ok"], report["complete"], report["exit_status"]) == (False, True, 1)
    error = ElementTree.parse(tmp_path / "r.xml").find(".//error")
    assert "1 failed, 1 passed, 1 xfailed, 1 error" in error.get("message")


@pytest.mark.parametrize(
    ("more", "options", "complete"),
    [
        (MIXED, ["-x"], False),
        (MIXED, ["-x", "-k", "drilled or errs"], True),
        (MIXED, ["--collect-only"], False),
        ("def test_a(drill): good(drill)\ndef test_b(): pytest.exit('no', 0)", [], False),
    ],
    ids=["first failure", "last test fails", "collect only", "exit with 0"],
)
def test_a_session_that_left_tests_out_is_incomplete(more, options, complete):
    report = run_pytest(HEAD + more, *options).report
    assert (report["ok"], report["complete"]) == (False, complete)


@pytest.fixture
def own_conftest():
    """Keep a test's conftest.py from being taken for that of the next pytest run."""
    yield
    sys.modules.pop("conftest", None)


def test_a_conftest_that_cannot_be_imported_leaves_no_green_report(tmp_path, own_conftest):
    assert run_pytest("def test_it(): pass", folder=tmp_path).report["ok"]
    (tmp_path / "conftest.py").write_text("import absent")
    report = run_pytest("def test_it(): pass", folder=tmp_path).report
    assert (report["ok"], report["problem"]) == (False, "pytest could not start.")


@pytest.mark.main_job
@pytest.mark.parametrize(
    ("option", "kept"),
    [("--wrong", False), ("--drill-record=typo", False), ("--help", True), ("-VV", True)],
)
def test_a_wrong_option_of_pytest_leaves_no_green_report(tmp_path, option, kept):
    assert run_pytest("def test_it(): pass", folder=tmp_path).report["ok"]
    assert run_pytest("def test_it(): pass", option, folder=tmp_path).report["ok"] == kept


def test_that_holds_for_reports_that_are_asked_for_outside_the_command(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --drill-junit r.xml")
    env = {"PYTEST_ADDOPTS": "--drill-html='my report.html'"}
    for options, is_stopped in ([], False), (["--drill-record=typo"], True):
        run_pytest("def test_it(): pass", *options, folder=tmp_path, env=env)
        for name in ("r.xml", "my report.html"):
            assert ("pytest could not start." in (tmp_path / name).read_text()) == is_stopped


def test_a_status_that_another_plugin_sets_last_is_in_the_report(tmp_path, own_conftest):
    hook = "@pytest.hookimpl(wrapper=True)\ndef pytest_sessionfinish(session):\n"
    plugin = f"import pytest\n{hook}    yield\n    session.exitstatus = 1"
    (tmp_path / "conftest.py").write_text(plugin)
    report = run_pytest(f"{HEAD}\ndef test_it(drill): good(drill)", folder=tmp_path).report
    assert (report["ok"], report["exit_status"]) == (False, 1)


@needs("xdist")
@pytest.mark.slow
def test_a_whole_session_under_xdist_is_complete(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    pytester.makepyfile(HEAD + MIXED)
    pytester.runpytest_subprocess("-n1", "--drill-json=r.json")
    report = json.loads((pytester.path / "r.json").read_bytes())
    assert report["complete"] and sum(report["pytest"].values()) == 4


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize(
    "test",
    [
        """
def test_it(drill, subtests):
    for n in range(4):
        with subtests.test():
            good(drill)
            assert n == 3
""",
        """
class TestIt(unittest.TestCase):
    def test_it(self):
        for n in range(4):
            with self.subTest(), tooldrill.Drill() as drill:
                good(drill)
                assert n == 3
""",
    ],
    ids=["fixture", "unittest"],
)
def test_a_failed_subtest_is_not_counted_as_passed(test):
    done = run_pytest(HEAD + test)
    assert [spelt(run["findings"]) for run in done.runs] == [["test.failed"]] * 3 + [[]]
    assert done.report["counts"]["passed"] == 1
