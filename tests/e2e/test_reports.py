"""Reports: what an app says stays text in each, and no secret is in any."""

import json
import os
import pty
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from support import cli_process

NASTY = "</script><img src=x onerror=\"document.title='hacked'\">[bold red]]]>\x1b[2J\u202e&amp;"
SECRET = "sk-proj-" + "Zq9" * 10
APP = f"""
import json, os, urllib.request
texts = [{NASTY!r}, "東京" * 90, "שלום עולם", "{SECRET} ACME-7"]
messages = [{{"role": "user", "content": text}} for text in texts]
messages.append({{"role": "tool", "content": ""}})
body = json.dumps({{"model": "m", "messages": messages}}).encode()
try:
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
except OSError:
    raise KeyError({NASTY!r}) from None
"""
RUN = ["run", "s.yaml", "--redact=ACME-\\d", "--json=r.json", "--junit=r.xml", "--html=r.html"]
RUN += ["--", sys.executable, "app.py"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    (folder / "app.py").write_text(APP, encoding="utf-8")
    (folder / "s.yaml").write_text("[{say: Hello}]")
    (folder / "out.txt").write_text(cli_process(*RUN, cwd=folder).stdout, encoding="utf-8")
    return folder


def at_a_terminal(folder, **env):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "70", "NO_COLOR": "", **env}
    command = [sys.executable, "-m", "tooldrill", "run", "s.yaml", *RUN[-3:]]
    with (
        subprocess.Popen(command, cwd=folder, env=env, stdout=theirs),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        try:
            while data := screen.read(4096):
                shown += data
        except OSError:  # how Linux says that the other end has closed
            pass
    return shown.decode()


@pytest.mark.parametrize("name", ["out.txt", "r.json", "r.xml", "r.html"])
def test_no_secret_and_no_escape_is_in_a_report(folder, name):
    text = (folder / name).read_text(encoding="utf-8")
    assert "[REDACTED] [REDACTED]" in text
    assert not [part for part in ("Zq9", "ACME-7", "\x1b") if part in text]


def test_the_json_report(folder):
    report = json.loads((folder / "r.json").read_bytes())
    (run,) = report["runs"]
    assert (report["version"], report["ok"], run["name"], run["ok"]) == (1, False, "s.yaml", False)
    assert {"check", "severity", "message", "request", "hint"} <= set(run["findings"][0])
    assert run["timeline"][0]["sent"][0]["text"] == NASTY


def test_junit(folder):
    (case,) = ElementTree.parse(folder / "r.xml").iter("testcase")
    assert (case.get("name"), case[0].tag, case[0].get("type")) == (
        "s.yaml",
        "failure",
        "protocol.missing_call_id",
    )
    assert "<img src=x" in case[0].text


@pytest.mark.slow
def test_a_terminal_gets_colour_and_keeps_its_layout(folder):
    shown = at_a_terminal(folder)
    plain = re.sub(r"\x1b\[[\d;]*m", "", shown)
    assert plain != shown and "\x1b" not in plain and "\u202e" not in plain
    assert "[bold red]" in plain
    assert max(cell_len(line) for line in plain.splitlines() if " user " in line) <= 70
    assert "\x1b" not in at_a_terminal(folder, NO_COLOR="1")
