"""JUnit XML, with the elements that Jenkins, GitLab and the GitHub reporters read."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from . import places, summary
from .data import Data
from .lines import visible
from .places import Place
from .text import failure_text
from .timeline import errors_first


def render(report: Data) -> str:
    """Write a case for each of pytest's tests, and for each run that belongs to none."""
    runs = report["runs"]
    groups = [[runs[index] for index in test["runs"]] for test in summary.tests(runs)]
    cases = [_case(group, report) for group in groups + [[run] for run in runs if not run["test"]]]
    if not report["complete"] or (not report["ok"] and all(run["ok"] for run in runs)):
        cases.append(_problem_case(report))

    def having(tag: str) -> str:
        return str(sum(case.find(tag) is not None for case in cases))

    totals = {
        "name": "tooldrill",
        "tests": str(len(cases)),
        "failures": having("failure"),
        "errors": having("error"),
        "time": _seconds(runs),
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped=having("skipped"))
    if untested := summary.untested_tools(runs):
        properties = ElementTree.SubElement(suite, "properties")
        value = visible(", ".join(untested))
        ElementTree.SubElement(properties, "property", name="untested_tools", value=value)
    suite.extend(cases)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _seconds(runs: Sequence[Data]) -> str:
    return f"{sum(run['seconds'] for run in runs):.3f}"


def _problem_case(report: Data) -> ElementTree.Element:
    """Make a case for the verdict on the whole run, since JUnit has no other place for it."""
    case = ElementTree.Element("testcase", classname="tooldrill", name="the whole run", time="0")
    kind = "failed" if report["complete"] else "incomplete"
    message = visible(report["problem"] or f"It exited with {report['exit_status']}.")
    ElementTree.SubElement(case, "error", type=kind, message=message).text = message
    return case


def _place(run: Data, report: Data) -> Place | None:
    """Choose the test, else the line of the app's crash, else the file that was played or run."""
    if run["test"]:
        return places.of_test(run)
    if crash := places.of_crash(run):
        return places.in_project(crash, [Path()], Path()) or crash
    file = run["name"] if run["command"][1:2] in (["run"], ["lint"]) else report["app_file"]
    return file and Place(file, 1)


def _case(runs: Sequence[Data], report: Data) -> ElementTree.Element:
    test, family = runs[0]["test"], runs[0]["family"]
    outcome = test["outcome"] if test else runs[0]["status"]
    case = ElementTree.Element(
        "testcase",
        classname=f"tooldrill.{family}" if family else "tooldrill",
        name=visible(test["id"] if test else runs[0]["name"]),
        time=_seconds(runs),
    )
    if place := _place(runs[0], report):
        case.set("file", visible(place.file))
        case.set("line", str(place.line or 1))
    details = "\n\n".join(failure_text(run) for run in runs if run["findings"])
    if outcome in ("failed", "error"):
        first = errors_first([finding for run in runs for finding in run["findings"]])[0]
        message = visible(first["check"] + ": " + first["message"].partition("\n")[0])
        tag = "failure" if outcome == "failed" else "error"
        ElementTree.SubElement(case, tag, type=first["check"], message=message).text = details
    elif outcome in ("skipped", "xfailed"):
        skipped = ElementTree.SubElement(case, "skipped", message=visible(runs[0]["skipped"]))
        if outcome == "xfailed":
            skipped.set("type", "pytest.xfail")
    elif details:
        ElementTree.SubElement(case, "system-out").text = details
    return case
