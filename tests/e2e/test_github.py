"""Under GitHub Actions a cause is an annotation, and the app's text stays text."""

import re
import sys
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from support import ROOT
from support.inprocess import cli, run_pytest

NASTY = "50%0A,\n  ::error::forged\r::add-mask::a ##[error]forged\n```\n# Forged <img src=x>"
APP = f"""\
from tiny import post
post({{"model": "m", "messages": [{{"role": "user", "content": {NASTY!r}}}]}})
if __import__("os").environ.get("BUG"):
    {{}}[{NASTY!r}]
"""


@pytest.fixture
def job(tmp_path):
    """A checkout whose app is in a folder with a comma in its name. Gives a runner."""
    (folder := tmp_path / "a,b").mkdir()
    (folder / "app.py").write_text(APP)
    (folder / "s.yaml").write_text("[{say: Hello}]")
    (summary := tmp_path / "summary.md").write_text("An earlier step's.")
    variables = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(summary),
        "PYTHONPATH": str(ROOT / "tests" / "support"),
    }

    def run(file="s.yaml", **env):
        command = ["run", file, "--cold", "--junit=r.xml", "--", sys.executable, "app.py"]
        return cli(*command, cwd=folder, env=variables | env).stdout, summary.read_text()

    run.folder, run.variables = folder, variables
    return run


def commands_in(output):
    """Read the lines that GitHub's runner would obey, as it does."""
    lines = [line.strip() for line in output.splitlines()]
    assert not [line for line in lines if "##[" in line and not line.startswith("::")]
    found = (re.fullmatch(r"::(\S+?)(?: (.*?))?::(.*)", line) for line in lines)
    return [
        (
            m[1],
            dict(map(unquote, p.split("=")) for p in (m[2] or "").split(",") if p),
            unquote(m[3]),
        )
        for m in found
        if m
    ]


def outside_fences(markdown):
    return re.sub(r"(?ms)^(`{3,})text\n.*?^\1`*$", "", markdown)


def test_a_cause_is_an_annotation_on_the_apps_line(job):
    output, summary = job(BUG="1")
    ((level, properties, message),) = commands_in(output)
    assert (level, properties["file"], properties["line"]) == ("error", "a,b/app.py", "4")
    assert "KeyError: '50%0A," in message and "\nRepeat: tooldrill run s.yaml" in message
    assert summary.startswith("An earlier step's.\n## tooldrill: failed\n\n1 failed")
    assert "Forged" in summary and "Forged" not in outside_fences(summary)
    case = ElementTree.parse(job.folder / "r.xml").find(".//testcase")
    assert (case.get("file"), case.get("line")) == ("app.py", "4")


def test_a_run_that_passes_has_a_summary_and_no_annotation(job):
    output, summary = job()
    assert commands_in(output) == [] and "## tooldrill: passed" in summary
    assert ElementTree.parse(job.folder / "r.xml").find(".//testcase").get("file") == "s.yaml"


def test_a_run_that_cannot_start_says_why(job):
    output, summary = job("absent.yaml")
    assert "absent.yaml: cannot be read" in commands_in(output)[0][2]
    assert "## tooldrill: incomplete" in summary


def test_elsewhere_there_is_neither(job):
    output, summary = job(BUG="1", GITHUB_ACTIONS="")
    assert (commands_in(output), summary) == ([], "An earlier step's.")


def test_under_pytest_a_cause_with_no_line_is_on_its_test(job, tmp_path):
    test = f"""\
from support.tiny import post

def test_it(drill):
    drill.play({{"say": "One"}}, {{"user": "More"}}, {{"say": "Two"}})
    post({{"model": "m", "messages": [{{"role": {NASTY!r}, "content": "Hi"}}]}})
"""
    done = run_pytest(test, "--drill-junit=r.xml", folder=tmp_path, env=job.variables)
    places = {(each["file"], each["line"]) for _, each, _ in commands_in(done.stdout.str())}
    assert places == {("test_it.py", "3")}
    assert "pytest: 1 failed" in (tmp_path / "summary.md").read_text()
    case = ElementTree.parse(tmp_path / "r.xml").find(".//testcase")
    assert (case.get("file"), case.get("line")) == ("test_it.py", "3")
