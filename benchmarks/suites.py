"""Whole pytest runs: a suite of 200 tests, pytest's start, and an audit."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from common import ENV, TOOLS, medians, row, seconds
from servers import free_port, started, tooldrill

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
STEPS = [
    {"call": "weather", "args": {"city": "Paris"}},
    {"call": "time", "args": {"city": "Paris"}},
    {"say": "Sunny at noon."},
]
APP = f"""
import pytest
from openai import OpenAI

each = pytest.mark.parametrize("n", range(200))

def ask(**options):
    client, messages = OpenAI(**options), [{{"role": "user", "content": "Hello"}}]
    while True:
        reply = client.chat.completions.create(model="m", messages=messages, tools={TOOLS!r})
        message = reply.choices[0].message
        if not message.tool_calls:
            assert len(messages) == 5
            return
        call = message.tool_calls[0]
        messages += [message, {{"role": "tool", "tool_call_id": call.id, "content": "ok"}}]
"""
SUITES = {
    "tooldrill": f"@each\ndef test(drill, n):\n    drill.play({STEPS!r})\n    ask()",
    "aimock": """
@pytest.fixture(scope="session")
def url(aimock_session):
    for turn, name in enumerate(["weather", "time"]):
        calls = [{"name": name, "arguments": '{"city":"Paris"}'}]
        aimock_session.add_fixture({"turnIndex": turn}, {"toolCalls": calls})
    aimock_session.add_fixture({"turnIndex": 2}, {"content": "Sunny at noon."})
    return aimock_session.base_url + "/v1"

@each
def test(url, n):
    ask(base_url=url, api_key="-")
""",
    "LLMock": """
@each
def test(llmock, n):
    llmock.call_tool("weather", {"city": "Paris"}).call_tool("time", {"city": "Paris"})
    llmock.reply("Sunny at noon.")
    ask()
""",
    "vcrpy": """
@pytest.mark.vcr
@each
def test(n):
    ask(base_url="http://127.0.0.1:PORT/v1", api_key="-")
""",
}
PLUGINS = {"tooldrill": "tooldrill", "aimock": "aimock", "LLMock": "llmock", "vcrpy": "recording"}
AUDIT = """
import statistics, sys, time, pytest, tooldrill
sys.path.insert(0, {examples!r})
import map_app

@tooldrill.audit(tools=[map_app.geocoding, map_app.get_map])
def test_audit(drill):
    try:
        map_app.ask("Hi")
    finally:
        counts.append(len(drill.requests))

def test_plain(drill):
    audit = time.perf_counter() - began[0]
    drill.play(dict(say="Hello"))
    client, start = map_app.OpenAI(), time.perf_counter()
    for n in range(sum(counts)):
        messages = [dict(role="user", content=str(n))]
        client.chat.completions.create(model="m", messages=messages, functions=map_app.FUNCTIONS)
    print("RESULT", sum(counts), audit, time.perf_counter() - start)

counts, began = [], []

@pytest.fixture(scope="session", autouse=True)
def warm():
    with tooldrill.Drill() as drill:  # imports are no part of either figure
        drill.play(dict(call="geocoding", args=dict(address="x")), dict(say="Hello"))
        map_app.ask("Hi")
    began.append(time.perf_counter())
"""


def pytest(folder, file, plugin, *options):
    """Run pytest with only this plugin."""
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", file, *options]
    command += ["-p", plugin] if plugin else []
    return subprocess.run(
        command, cwd=folder, env=ENV, check=True, capture_output=True, text=True
    ).stdout


def measure(folder):
    port = free_port()
    for name, source in SUITES.items():
        (folder / f"test_{name}.py").write_text(APP + source.replace("PORT", str(port)))
    (folder / "steps.json").write_text(json.dumps(STEPS))
    with started(tooldrill(folder / "steps.json"), port):
        pytest(folder, "test_vcrpy.py", "recording", "--record-mode=once")
    runs = {n: partial(seconds, pytest, folder, f"test_{n}.py", p) for n, p in PLUGINS.items()}
    took = medians(5, **runs)
    ours = took.pop("tooldrill")
    rivals = ", ".join(f"{name} {spent:.1f} s" for name, spent in took.items())
    row("200 tests of three requests", f"{ours:.1f} s", rivals, ours / min(took.values()), 0.45)

    (folder / "test_none.py").write_text("def test(): pass")
    start = partial(seconds, pytest, folder, "test_none.py")
    took = medians(31, ours=partial(start, "tooldrill"), bare=partial(start, None))
    ours, bare = (f"{took[name] * 1000:.0f} ms" for name in ("ours", "bare"))
    row(
        "pytest's start, plugin unused",
        ours,
        f"no plugin {bare}",
        took["ours"] / took["bare"],
        1.05,
    )

    (folder / "test_audit.py").write_text(AUDIT.format(examples=str(EXAMPLES)))
    outputs = [pytest(folder, "test_audit.py", "tooldrill", "-s") for _ in range(5)]
    results = [list(map(float, text.partition("RESULT")[2].split()[:3])) for text in outputs]
    count, audit, plain = sorted(results, key=lambda result: result[1] / result[2])[2]
    theirs = f"its {count:.0f} requests alone {plain:.2f} s"
    row("the map example's audit, in pytest", f"{audit:.2f} s", theirs, audit / plain, 3)
