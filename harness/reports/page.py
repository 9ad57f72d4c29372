"""The HTML report: one file that holds its data, style and script.

The script draws a conversation only when it is opened, and puts all text in text nodes. The
content security policy lets nothing else run, and nothing be fetched.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files

from tooldrill.harness.judge.findings import FAMILIES

from . import summary, text
from .data import Data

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


def render(runs: Sequence[Data]) -> str:
    report = summary.document(runs)
    for cause in report["causes"]:
        cause["finding"] = summary.example_of(cause, runs)[1]
    report["runs"] = [{**run, "command": text.repeat_command(run)} for run in runs]
    report["words"] = {"families": FAMILIES, "blame": text.BLAME, "endings": text.ENDINGS}
    data = json.dumps(report, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    style, script = _asset("page.css"), _asset("page.js")
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}"
    return _PAGE.format(policy=policy, style=style, data=data, script=script)


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
