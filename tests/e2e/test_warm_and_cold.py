"""An audit finds the same warm and cold."""

import json
import os
import shutil
import sys

import pytest

from support import ROOT, example, spelt
from support.inprocess import cli

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")]

# It keeps what it has read, also past a write, and lets a tool's exception end it.
NOTES = """
import json, sys, tiny

NOTES, READ = {}, {}

def read_note(title):
    return {"title": title, "text": NOTES.get(title)}

def write_note(title, text):
    NOTES[title] = text
    return {"saved": title}

def declared(name, *keys):
    schema = {"type": "object", "properties": dict.fromkeys(keys, {"type": "string"})}
    schema["required"] = keys
    return {"type": "function", "function": {"name": name, "parameters": schema}}

class App(tiny.Tiny):
    def run(self, name, arguments):
        args = json.loads(arguments)
        if name == "write_note":
            return write_note(**args)
        if args["title"] not in READ:
            READ[args["title"]] = read_note(**args)
        return READ[args["title"]]

tiny.TOOLS[:] = [declared("read_note", "title"), declared("write_note", "title", "text")]
print(App().ask(sys.argv[1]))
"""


def both_ways(folder, drills, command):
    """The findings by drill, once they are seen to be the same."""
    verdicts = []
    for flags in ([], ["--cold"]):
        chosen = [f"--drill={name}" for name in drills]
        options = ["--all-tools", "--jobs=2", "--json=r.json", *chosen, *flags]
        assert "tooldrill:" not in cli("audit", *options, "--", *command, cwd=folder).stderr
        runs = json.loads((folder / "r.json").read_bytes())["runs"]
        verdicts.append({r["name"]: (r["status"], spelt(r["findings"])) for r in runs})
    assert verdicts[0] == verdicts[1]
    return verdicts[0]


def test_on_an_example(tmp_path):
    drills = ["parallel_calls", "stream_abort", "tool_raises"]
    assert both_ways(tmp_path, drills, example("weather")) == dict.fromkeys(drills, ("passed", []))


def test_on_a_loop_whose_bugs_only_the_spy_proves(tmp_path):
    shutil.copy(ROOT / "tests" / "support" / "tiny.py", tmp_path)
    (tmp_path / "app.py").write_text(NOTES)
    drills = ["read_write_read", "tool_raises", "tool_returns_object", "cut_off", "two_rounds"]
    assert both_ways(tmp_path, drills, [sys.executable, "app.py", "{prompt}"]) == {
        "two_rounds": ("passed", []),
        "read_write_read": ("warned", ["dispatch.stale_result?"]),
        "cut_off": ("failed", ["arguments.crashed_on_syntax"]),
        "tool_raises": ("warned", ["dispatch.tool_error_escaped?"]),
        "tool_returns_object": ("passed", []),
    }


# A chat in which Ctrl-C ends the turn and not the program.
CHAT = """
import sys, tiny

chat = tiny.Tiny()
for line in sys.stdin:
    before = len(chat.messages)
    try:
        print(chat.ask(line.strip()))
    except KeyboardInterrupt:
        if "--forget" in sys.argv:
            del chat.messages[before:]
"""


@pytest.mark.parametrize(
    ("flags", "verdict"),
    [([], ("failed", ["protocol.unanswered_call"])), (["--forget"], ("passed", []))],
)
def test_on_a_chat_whose_tool_is_interrupted(tmp_path, flags, verdict):
    shutil.copy(ROOT / "tests" / "support" / "tiny.py", tmp_path)
    (tmp_path / "app.py").write_text(CHAT)
    found = both_ways(tmp_path, ["turn_after_interrupt"], [sys.executable, "app.py", *flags])
    assert found == {"turn_after_interrupt": verdict}
