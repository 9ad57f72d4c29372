"""`tooldrill mcp`: the same as its server outside a drill, and the drill's eyes inside one."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from support import ROOT, findings_of, found_in, serving, spelt
from support.inprocess import cli
from support.mcp_apps import CANCEL, GET, TOOLDRILL_MCP, host, really_ran, relayed, server
from support.mcp_host import Host
from tooldrill import Drill, DrillFailed
from tooldrill.mockserver.support.errors import UsageError

ECHO = "import sys\nfor line in sys.stdin.buffer: sys.stdout.buffer.write(line)\nsys.exit(7)"
STATELESS = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}}
SAY = {"say": "Done."}


def call(tool=GET, **keys):
    return {"call": tool, "args": {"number": "A-17"}, **keys}


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def talk(command, *messages):
    lines = [m if isinstance(m, bytes) else json.dumps(m).encode() + b"\n" for m in messages]
    return subprocess.run(command, input=b"".join(lines), capture_output=True, timeout=60)


def replies(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def ask(command, bug="none"):
    with closing(Host(command, bug)) as app:
        return app.ask("Hello")


def test_outside_a_drill_every_byte_and_the_exit_code_pass(tmp_path):
    (tmp_path / "s.yaml").write_text(json.dumps([SAY]))
    for earlier_app in ([sys.executable, "-S", "-c", ""], ["./no-such-app"]):
        cli("run", "s.yaml", "--", *earlier_app, cwd=tmp_path)
    with pytest.raises(UsageError), Drill() as drill:
        drill.play(call(kill="in_tool"), {"user": "Go on"}, SAY)
    lines = [
        b'{"id": 1.0,  "method":"tools/call", "params":{"name":"\\u00e9", "n": 1e400}}\r\n',
        b'[{"id":2,"method":"tasks/get"},{"method":"tools/call"}]\n',
        b"not JSON \xff\n",
        b'{"big":"' + b"x" * 300_000 + b'"}',
    ]
    done = talk([*TOOLDRILL_MCP, "--", sys.executable, "-S", "-c", ECHO], *lines)
    assert (done.stdout, done.returncode) == (b"".join(lines), 7)
    assert b"wrote a line that is not a JSON message: 'not JSON" in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="signals")
def test_a_signal_reaches_the_server():
    code = "import signal, sys, time\nsignal.signal(15, lambda *_: sys.exit(9))\n"
    code += "print('{}', flush=True)\ntime.sleep(60)"
    command = [*TOOLDRILL_MCP, "--", sys.executable, "-S", "-c", code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as relay:
        relay.stdout.readline()
        relay.send_signal(signal.SIGTERM)
        assert relay.wait(30) == 9


@pytest.mark.skipif(os.name == "nt", reason="signals")
@pytest.mark.parametrize("name", ["TERM", "KILL", "INT", "PIPE", "SEGV"])
def test_the_relay_ends_by_the_signal_that_ended_its_server(name):
    server = ["sh", "-c", f"ulimit -c 0; kill -{name} $$"]
    alone, relayed = talk(server), talk([*TOOLDRILL_MCP, "--", *server])
    assert (relayed.returncode, relayed.stderr) == (alone.returncode, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a child to its parent")
def test_a_server_that_hangs_ends_when_its_host_kills_the_relay():
    code = "import time\nprint('{}', flush=True)\ntime.sleep(60)"
    command = [*TOOLDRILL_MCP, "--", sys.executable, "-S", "-c", code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as relay:
        relay.stdout.readline()
        (child,) = psutil.Process(relay.pid).children()
        relay.kill()
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_it_starts_without_the_heavy_parts_or_the_mcp_package():
    done = talk([sys.executable, "-X", "importtime", *TOOLDRILL_MCP[1:]])
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "tooldrill.harness.mcp.relay" in imported
    assert not imported & {"mcp", "rich", "yaml", "asyncio", "tooldrill.mockserver.session"}


def test_our_own_server_speaks_both_eras():
    entry = {"key": "a", "text": "milk"}
    done = talk(
        TOOLDRILL_MCP,
        request(1, "initialize", protocolVersion="2025-03-26"),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        request(2, "tools/list", **STATELESS),
        request(3, "tools/call", name="drill_store", arguments=entry, **STATELESS),
        request(4, "tools/call", name="drill_lookup", arguments={"key": "a"}),
        request(5, "tools/call", name="drill_lookup", arguments={"key": 5}),
        request(6, "tools/call", name="shell"),
        b"{oops\n",
    )
    hello, listing, stored, found, bad, unknown, garbled = replies(done)
    assert hello["result"]["protocolVersion"] == "2025-03-26"
    assert {"ttlMs", "cacheScope", "resultType"} < listing["result"].keys()
    assert stored["result"]["resultType"] == "complete"
    assert found["result"] == {"content": [{"type": "text", "text": "The entry reads: milk"}]}
    assert bad["result"]["isError"]
    assert (unknown["error"]["code"], garbled["error"]["code"]) == (-32602, -32700)


@pytest.mark.parametrize(("bug", "found"), [("none", []), ("twice", ["dispatch.ran_twice"])])
def test_calls_are_watched_with_no_variable_and_no_watch(tmp_path, bug, found):
    assert findings_of(lambda: ask(relayed(tmp_path), bug), call(), SAY) == found
    assert len(really_ran(tmp_path)) == 1 + len(found)


def test_the_hosts_own_call_after_the_answer_is_no_proof_of_a_second_run(tmp_path):
    def app():
        with closing(Host(relayed(tmp_path))) as shop:
            shop.ask("Hello")
            shop.use(GET, '{"number": "A-17"}')

    assert findings_of(app, call(), SAY) == ["dispatch.ran_twice?"]


def test_a_host_that_cannot_start_on_a_stubs_value_is_not_blamed(tmp_path):
    (tmp_path / "s.yaml").write_text(json.dumps({"prompt": "Hi", "steps": [SAY]}))
    command = host(relayed(tmp_path), "reads_an_order_first")
    done = cli("run", "s.yaml", "--stub-tools", "--", *command, cwd=tmp_path)
    assert (done.returncode, really_ran(tmp_path)) == (2, [])
    assert "called get_order as it started" in done.stderr and "--tool get_order" in done.stderr
    done = cli("run", "s.yaml", "--stub-tools", "--tool=get_order", "--", *command, cwd=tmp_path)
    assert done.returncode == 0


def test_a_stub_answers_in_the_servers_place(drill, tmp_path):
    value = {"cancelled": "B", "refund": 1}
    drill.play(call(CANCEL, returns=value), call(returns="down"), SAY)
    cancel = drill.stub("cancel_order", returns=value)
    drill.stub(GET, raises=OSError("down"))
    ask(relayed(tmp_path))
    assert [(each.arguments, each.result) for each in cancel.calls] == [({"number": "A-17"}, value)]
    assert really_ran(tmp_path) == []


def test_a_stub_that_breaks_the_output_schema_is_an_error_of_the_set_up(tmp_path):
    with pytest.raises(DrillFailed, match="refund") as failed, Drill() as drill:
        drill.play(call(CANCEL), SAY)
        drill.stub("cancel_order", returns={"cancelled": "B"})
        ask(relayed(tmp_path))
    assert spelt(failed.value.findings) == ["protocol.mcp_stub_misfit"]
    assert really_ran(tmp_path) == []


def test_a_server_from_before_the_drill_is_stubbed_in_it_and_real_after_it(tmp_path):
    with closing(Host(relayed(tmp_path))) as app:
        with Drill() as drill:
            drill.play(call(mcp="is_error"), SAY)
            app.ask("Hello")
        assert really_ran(tmp_path) == []
        assert app.use(GET, '{"number": "B"}') == "Order B has shipped."


def test_a_server_that_has_ended_since_the_last_drill_vouches_for_no_tool(tmp_path):
    with Drill() as drill:
        drill.play(SAY)
        app = Host(relayed(tmp_path))
        app.ask("Hello")
    app.close()
    with pytest.raises(UsageError, match="cannot be stubbed"), Drill() as drill:
        drill.play(call(), SAY, stub_tools=True)
        with suppress(OSError):
            ask(server(tmp_path))
    assert really_ran(tmp_path) == []


def test_a_scenario_asks_for_each_fault_and_no_tool_runs(drill, tmp_path):
    faults = ["is_error", "several_blocks", "image", "no_content", "protocol_error", "server_dies"]
    drill.play(*(call(mcp=fault) for fault in faults), SAY)
    ask(relayed(tmp_path))
    failed, several, image, nothing, protocol, died = (each.result for each in drill.calls)
    assert failed.startswith("The tool failed") and protocol.startswith("Error: The tool failed")
    assert (len(several.splitlines()), image.splitlines()[0]) == (3, "[image]")
    assert (nothing, died) == ("The tool gave no content.", "Error: the MCP server has gone")
    assert really_ran(tmp_path) == []


@pytest.mark.parametrize("plain_calls", [0, 1])
def test_a_call_whose_fault_nothing_could_inject_is_not_sent(tmp_path, plain_calls):
    steps = [*[call()] * plain_calls, call(mcp="image"), SAY]
    (tmp_path / "s.yaml").write_text(json.dumps(steps))
    done = cli("run", "s.yaml", "--", *host(server(tmp_path)), cwd=tmp_path)
    assert (done.returncode, "tooldrill mcp --" in done.stderr) == (2, True)
    assert len(really_ran(tmp_path)) == plain_calls


def test_a_fault_that_went_to_another_server_is_an_error_of_the_set_up(tmp_path):
    with closing(Host(TOOLDRILL_MCP)):
        found = findings_of(lambda: ask(server(tmp_path)), call(mcp="image"), SAY)
    assert found == ["protocol.mcp_fault_missed"]


@pytest.mark.slow
def test_a_replay_gives_an_mcp_call_its_recorded_result(tmp_path):
    (tmp_path / "s.yaml").write_text(json.dumps([call(), call(CANCEL), SAY]))
    app = ["--", *host(relayed(tmp_path))]
    with serving(tmp_path / "s.yaml") as url:
        options = ["c.yaml", f"--upstream={url}", "--prompt=Hello"]
        cli("record", *options, *app, cwd=tmp_path, env={"OPENAI_API_KEY": "made-up"})
    recorded = really_ran(tmp_path)
    assert recorded == ["get_order 'A-17'", "cancel_order 'A-17'"]
    done = cli("run", "c.yaml", "--replay-tools", "--json=r.json", *app, cwd=tmp_path)
    assert (done.returncode, found_in(tmp_path / "r.json")) == (0, [])
    assert really_ran(tmp_path) == recorded


def test_no_shape_of_line_gets_a_call_past_a_stub(tmp_path):
    def get(number, **more):
        return request(number, "tools/call", name="get_order", arguments={"number": "A"}, **more)

    with pytest.raises(DrillFailed) as failed, Drill() as drill:
        drill.play(SAY)
        drill.stub("get_order", returns="stubbed")
        done = talk(
            relayed(tmp_path),
            request(1, "initialize", protocolVersion="2025-06-18"),
            json.dumps(get(2)).encode() + b",\n",
            [get(3), request(4, "ping")],
            get(5, **STATELESS),
        )
    by_id = {reply["id"]: reply for reply in replies(done)}
    assert list(by_id).index(1) < list(by_id).index(3)
    assert by_id[None]["error"]["code"] == -32700 and "error" in by_id[4]
    assert by_id[5]["result"] == {"resultType": "complete", **by_id[3]["result"]}
    assert "protocol.mcp_not_json?" in spelt(failed.value.findings)
    assert really_ran(tmp_path) == []


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (["no-such-server"], "`no-such-server` cannot be started: No such file"),
        ([sys.executable, "-S", "-c", "exit"], "ended with exit code 1 before it sent a message"),
    ],
)
def test_a_server_that_does_not_start_is_named(tmp_path, command, says):
    (tmp_path / "s.yaml").write_text(json.dumps([call(), SAY]))
    app = host([*TOOLDRILL_MCP, "--", *command])
    cli("run", "s.yaml", "--json=r.json", "--", *app, cwd=tmp_path)
    assert "protocol.mcp_server_not_started" in found_in(tmp_path / "r.json")
    assert says in (tmp_path / "r.json").read_text()


@pytest.mark.slow
def test_runs_side_by_side_each_get_their_own_faults(tmp_path):
    for name, returns in {"no_content": "The tool gave no content.", "server_dies": None}.items():
        returns = returns or "Error: the MCP server has gone"
        (tmp_path / f"{name}.yaml").write_text(json.dumps([call(mcp=name, returns=returns), SAY]))
    (tmp_path / "real.yaml").write_text(json.dumps([call(runs=1), SAY]))
    cli("run", ".", "--jobs=3", "--json=r.out", "--", *host(relayed(tmp_path)), cwd=tmp_path)
    assert found_in(tmp_path / "r.out") == []
    assert really_ran(tmp_path) == ["get_order 'A-17'"]


SERVICE = """
import http.server, os, sys
sys.path.append({support!r})
from mcp_host import Host

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        host.ask("Hello")
        self.send_response(200)
        self.end_headers()

host = Host({server!r})
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


@pytest.mark.slow
def test_a_service_keeps_its_server_stubbed_from_run_to_run(tmp_path):
    code = SERVICE.format(support=str(ROOT / "tests" / "support"), server=relayed(tmp_path))
    (tmp_path / "service.py").write_text(code)
    user = "import urllib.request as u; u.urlopen('http://127.0.0.1:{port}')"
    flags = ["--stub-tools", "--drill=single_call", "--drill=mcp_image", "--json=r.json"]
    service = f"--service={sys.executable} -I service.py"
    done = cli("audit", *flags, service, "--", sys.executable, "-c", user, cwd=tmp_path)
    runs = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert [run["status"] for run in runs] == ["passed", "passed"], done.stdout
    assert really_ran(tmp_path) == []
