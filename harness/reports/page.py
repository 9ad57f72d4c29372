"""The HTML report: one file that holds its data, style and script.

The script draws a conversation only when it is opened, and puts all text in text nodes. The
content security policy lets nothing else run, and nothing be fetched.
"""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files

from tooldrill.harness.judge.findings import FAMILIES
from tooldrill.mockserver.dialects import DIALECTS, react

from . import causes, text, upkeep
from .data import Data
from .invocation import pytest_totals
from .lines import plain

_SCRIPTS = ("page_elements.js", "page_findings.js", "page_run.js", "page_overview.js", "page.js")
_ESCAPE = re.compile(r"\\(?:\\|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})")
_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tooldrill report</title>
<style>{style}</style>
</head>
<body>
<main id="report"></main>
<noscript>This report needs JavaScript. If your CI server blocks it, download the file.</noscript>
<script id="data" type="application/json">{data}</script>
<script>{script}</script>
</body>
</html>
"""


def render(document: Data) -> str:
    runs = document["runs"]
    with_examples = [
        {**cause, "finding": causes.example_of(cause, runs)[1]} for cause in document["causes"]
    ]
    report = {**document, "causes": with_examples, "runs": list(_for_the_page(runs))}
    forms = [react.FORM, *(form for dialect in DIALECTS.values() for form in dialect.forms)]
    report["words"] = {
        "pytest": report["pytest"] is not None and pytest_totals(report["pytest"]),
        "upkeep": plain(upkeep.notes(report["baseline"], report["unused_allow"])),
        "families": FAMILIES,
        "blame": text.BLAME,
        "endings": text.ENDINGS,
        "forms": {form.name: form.title for form in reversed(forms)},  # of two, the first
    }
    data = json.dumps(report, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    style, script = _asset("page.css"), "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}"
    return _PAGE.format(policy=policy, style=style, data=data, script=script)


def _for_the_page(runs: Sequence[Data]) -> Iterator[Data]:
    """Add what the page needs. Links use a run's `key`, so that they fit the next report too."""
    seen: Counter[str] = Counter()
    for run in runs:
        title = _unescaped(run["name"])
        seen[title] += 1
        yield {
            **run,
            "title": title,
            "key": title if seen[title] == 1 else f"{title} ({seen[title]})",
            "command": text.repeat_command(run),
            "put_back": text.put_back(run["command"]),
        }


def _unescaped(name: str) -> str:
    """Undo pytest's escapes in a test's parameters, where the character is printable."""

    def character(escape: re.Match[str]) -> str:
        meant = escape[0].encode().decode("unicode_escape")
        return meant if meant.isprintable() else escape[0]

    test, bracket, parameters = name.partition("[")
    return test + bracket + _ESCAPE.sub(character, parameters) if "::" in test else name


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
