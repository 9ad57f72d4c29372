"""MCP hosts on the official SDKs, and on the frameworks that are built on them."""

import json
import socket
import subprocess
import sysconfig
import time

import pytest

from support import ROOT, checks_in, cli_process, found_in
from support.clients import python_of
from support.mcp_apps import TOOLDRILL_MCP, really_ran, server

pytestmark = pytest.mark.clients
HERE = ROOT / "tests" / "clients" / "mcp"
ENVIRONMENTS = {
    "sdk": "agents",
    "agents": "agents",
    "langchain": "langchain",  # which has version 1 of `mcp`
    "pydantic_ai": "pydantic_ai_mcp",
}
REAL = {"call": "get_order", "args": {"number": "real"}, "runs": 1}
STEPS = [
    REAL,
    {"call": "cancel_order", "args": {"number": "A"}, "mcp": "several_blocks", "runs": 1},
    {"call": "get_order", "args": {"number": "B"}, "mcp": "is_error", "runs": 1},
    {"say": "Done."},
]
IN_PROCESS = """
import os, runpy, site, sys
site.addsitedir({ours!r})  # tooldrill, behind the client's own packages
import tooldrill
os.environ["TOOLDRILL_PROMPT"] = "Hello"
with tooldrill.Drill() as drill:
    value = dict(cancelled="B", refund=1)
    drill.play(dict(call="cancel_order", args=dict(number="A"), returns=value), dict(say="Done."))
    stub = drill.stub("cancel_order", returns=value)
    runpy.run_path({app!r}, run_name="__main__")
assert [call.arguments for call in stub.calls] == [dict(number="A")]
from mcp import ClientSession
assert "tooldrill" not in ClientSession.send_request.__module__
assert not hasattr(ClientSession.send_request, "__wrapped__")
"""
CONVERSES = """
import runpy, tooldrill
ask = runpy.run_path({app!r})["ask"]

@tooldrill.audit(stub_tools=True, drills=["turn_after_interrupt"])
def test_it(drill):
    drill.converse(lambda: lambda text: ask(text, {server!r}))
"""


def python_host(name):
    return [python_of(ENVIRONMENTS[name]), HERE / f"host_with_{name}.py"]


def official_server(folder):
    return [python_of("agents"), HERE / "shop.py", folder / "ran.log"]


def play(folder, steps, command, *options):
    (folder / "s.yaml").write_text(json.dumps({"prompt": "Hello", "steps": steps}))
    done = cli_process("run", "s.yaml", "--json=r.json", *options, "--", *command, cwd=folder)
    assert (done.returncode, found_in(folder / "r.json")) == (0, []), done.stdout + done.stderr


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_a_python_host_needs_no_change(name, tmp_path):
    play(tmp_path, STEPS, [*python_host(name), *server(tmp_path)])
    assert really_ran(tmp_path) == ["get_order 'real'"]


def test_a_python_host_that_also_has_the_relay_runs_each_call_once(tmp_path):
    play(tmp_path, STEPS, [*python_host("sdk"), *TOOLDRILL_MCP, "--", *official_server(tmp_path)])
    assert really_ran(tmp_path) == ["get_order 'real'"]


def test_two_servers_of_a_python_host_may_have_the_same_tool(tmp_path):
    steps = [
        {"call": f"{shop}__cancel_order", "args": {"number": shop}, "runs": 1}
        for shop in ("north", "south")
    ]
    host = [python_of("agents"), HERE / "host_with_two_servers.py", *official_server(tmp_path)]
    play(tmp_path, [*steps, {"say": "Done."}], host, "--stub-tools")
    assert really_ran(tmp_path) == []


def test_the_official_client_takes_our_own_server(tmp_path):
    store = {"call": "drill_store", "args": {"key": "a", "text": "milk"}, "runs": 1}
    lookup = {"call": "drill_lookup", "args": {"key": "a"}, "returns": "The entry reads: milk"}
    steps = [store, lookup, {"call": "drill_status", "runs": 1}, {"say": "Done."}]
    play(tmp_path, steps, [*python_host("sdk"), *TOOLDRILL_MCP])


def test_a_python_host_over_http(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*official_server(tmp_path), str(port)]) as shop:
        try:
            while shop.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            play(tmp_path, STEPS, [*python_host("sdk"), f"http://127.0.0.1:{port}/mcp"])
        finally:
            shop.kill()
    assert really_ran(tmp_path) == ["get_order 'real'"]


@pytest.mark.parametrize("name", ["sdk", "langchain"])
def test_a_test_stubs_an_mcp_tool_by_its_name(name, tmp_path):
    python, app = python_host(name)
    code = IN_PROCESS.format(ours=sysconfig.get_path("purelib"), app=str(app))
    done = subprocess.run(
        [python, "-c", code, *server(tmp_path)], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert really_ran(tmp_path) == []


def test_the_user_goes_on_after_an_mcp_call_was_cancelled(tmp_path):
    python, app = python_host("sdk")
    test = CONVERSES.format(app=str(app), server=list(map(str, server(tmp_path))))
    (tmp_path / "test_it.py").write_text(test)
    code = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
    code += "import pytest; raise SystemExit(pytest.main(['-q', 'test_it.py']))"
    done = subprocess.run(
        [python, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0 and "\n1 passed" in done.stdout, done.stdout + done.stderr
    assert really_ran(tmp_path) == []


def test_the_typescript_client_takes_our_results_through_the_relay(tmp_path):
    host = ["node", HERE / "host.mjs", "correct"]
    play(tmp_path, STEPS, [*host, *TOOLDRILL_MCP, "--", *server(tmp_path)])
    assert really_ran(tmp_path) == ["get_order 'real'"]


@pytest.mark.parametrize(
    ("version", "errors"),
    [
        ("correct", set()),
        (
            "buggy",
            {"dispatch.ran_twice", "dispatch.crashed_on_result", "arguments.crashed_on_syntax"},
        ),
    ],
)
def test_a_typescript_host_is_audited_through_the_relay(tmp_path, version, errors):
    names = ["single_call", "truncated_json", "tool_raises", "mcp_image", "mcp_server_dies"]
    drills = [f"--drill={name}" for name in names]
    host = ["node", HERE / "host.mjs", version, *TOOLDRILL_MCP, "--", *server(tmp_path)]
    done = cli_process("audit", "--stub-tools", *drills, "--json=r.json", "--", *host, cwd=tmp_path)
    runs = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert sorted(run["name"] for run in runs if run["status"] != "skipped") == sorted(names)
    assert checks_in(tmp_path / "r.json") == errors
    assert (really_ran(tmp_path), done.stdout.splitlines()[-1]) == ([], "No tool really ran.")
