"""JUnit XML, with the elements that Jenkins, GitLab and the GitHub reporters read."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree import ElementTree

from . import summary
from .data import Data
from .lines import visible
from .text import failure_text
from .timeline import errors_first


def render(runs: Sequence[Data]) -> str:
    counts = summary.counts(runs)
    totals = {
        "name": "tooldrill",
        "tests": str(len(runs)),
        "failures": str(counts["failed"]),
        "errors": "0",
        "time": f"{sum(run['seconds'] for run in runs):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped=str(counts["skipped"]))
    if untested := summary.untested_tools(runs):
        properties = ElementTree.SubElement(suite, "properties")
        value = visible(", ".join(untested))
        ElementTree.SubElement(properties, "property", name="untested_tools", value=value)
    suite.extend([_case(run) for run in runs])
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _case(run: Data) -> ElementTree.Element:
    case = ElementTree.Element(
        "testcase",
        classname=f"tooldrill.{run['family']}" if run["family"] else "tooldrill",
        name=visible(run["name"]),
        time=f"{run['seconds']:.3f}",
    )
    if run["status"] == "failed":
        first = errors_first(run["findings"])[0]
        message = visible(first["check"] + ": " + first["message"].partition("\n")[0])
        failure = ElementTree.SubElement(case, "failure", type=first["check"], message=message)
        failure.text = failure_text(run)
    elif run["status"] == "skipped":
        ElementTree.SubElement(case, "skipped", message=visible(run["skipped"]))
    elif run["status"] == "warned":
        ElementTree.SubElement(case, "system-out").text = failure_text(run)
    return case
