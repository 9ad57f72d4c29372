"""With the spy inside it an app ends as it does alone, and no process outlives tooldrill."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support import ROOT, found_in
from support.inprocess import cli

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX")]

STEPS = [{"call": "lookup", "args": {"city": "Paris"}}, {"say": "Sunny."}]
RUN = "run", "s.yaml", "--json=r.json"
APP = "--", sys.executable, "app.py"


def write(folder, code, end="tiny.Tiny().ask()"):
    """`code` defines the tool, `lookup`."""
    shutil.copy(ROOT / "tests" / "support" / "tiny.py", folder)
    (folder / "s.yaml").write_text(json.dumps(STEPS))
    start = "import atexit, os, subprocess, sys, time, tiny\n"
    (folder / "app.py").write_text(f"{start}{code}\ntiny.lookup = lookup\n{end}\n")


ENDINGS = """
ledger = open("ledger", "w")

class Noisy:
    def __init__(self, name): self.name = name
    def __del__(self): print("finalised", self.name)
    def __repr__(self): print("quoted"); return self.name

kept = Noisy("global")
atexit.register(print, "handler")

def lookup(city):
    ledger.write("row")
    local = Noisy("local")
    {last}
"""


@pytest.mark.parametrize("last", ["return Noisy('result')", "raise KeyError(city)"])
def test_buffers_finalisers_handlers_and_the_exit_code_are_the_apps_own(tmp_path, last):
    end = "tiny.json.dumps = lambda v, d=tiny.json.dumps, **k: d(v, default=lambda _: 'Paris')\n"
    write(tmp_path, ENDINGS.format(last=last), end + "print(tiny.Tiny().ask())\nsys.exit(3)")
    seen = []
    for flags in (["--cold", "--no-spy"], []):
        cli("run", "s.yaml", *RUN[1:], *flags, *APP, cwd=tmp_path)
        for run in json.loads((tmp_path / "r.json").read_bytes())["runs"]:
            seen.append((run["outcome"]["output"], run["outcome"]["summary"]))
        assert (tmp_path / "ledger").read_text() == "row"
    assert len(set(seen)) == 1 and "finalised global" in seen[0][0]


def test_a_stub_delays_no_finaliser(tmp_path):
    patch = "tiny.json.dumps = lambda v, d=tiny.json.dumps, **k: d(v, **k)\n"
    write(tmp_path, ENDINGS.format(last="return city"), patch + "tiny.Tiny().ask()")
    cli("run", "s.yaml", *RUN[1:], "--stub=lookup", *APP, cwd=tmp_path)
    runs = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert [run["outcome"]["output"] for run in runs] == ["handler\nfinalised global\n"] * 2


def test_the_spy_needs_no_room_on_disk(tmp_path):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
    twice = "run = tiny.Tiny.run\ntiny.Tiny.run = lambda *a, **k: run(*a, **k) and run(*a, **k)\n"
    write(tmp_path, limit + twice + "def lookup(city): return city")
    cli(*RUN, *APP, cwd=tmp_path)
    assert found_in(tmp_path / "r.json") == ["dispatch.ran_twice"]


def test_a_record_that_the_spy_cannot_send_is_our_failure(tmp_path):
    no_descriptors = """
import resource
def lookup(city): return city
def run(self, name, arguments):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    result = lookup("Paris")
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    return result
tiny.Tiny.run = run"""
    write(tmp_path, no_descriptors)
    done = cli(*RUN, *APP, cwd=tmp_path)
    assert found_in(tmp_path / "r.json") == ["protocol.spy_failed"]
    assert done.returncode and "Too many open files" in " ".join(done.stdout.split())


# As an MCP client starts its server: in a session of its own, with none of our variables.
SERVER = """
nap = [sys.executable, "-c", "import time; time.sleep(999)"]
server = subprocess.Popen(nap, start_new_session=True, env={})
def lookup(city):
    with open("pids.new", "w") as file:
        print(os.getpid(), server.pid, file=file)
    os.rename("pids.new", "pids")
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_server_that_a_crashed_app_leaves_behind_is_ended(tmp_path):
    write(tmp_path, SERVER + "    os._exit(1)")
    cli(*RUN, *APP, cwd=tmp_path)
    pid = int((tmp_path / "pids").read_text().split()[1])
    assert eventually(lambda: not psutil.pid_exists(pid) or has_ended(psutil.Process(pid)))


AS_SERVICE = """
import socket
door = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
while not door.accept()[0].recv(1):
    pass
tiny.Tiny().ask()"""
KNOCK = """
import socket, time
socket.create_connection(("127.0.0.1", {port})).send(b".")
time.sleep(999)"""


@pytest.mark.parametrize("kind", ["warm", "service"])
def test_all_processes_end_when_tooldrill_is_killed(tmp_path, kind):
    if kind == "warm":  # the first run is cold, and ends by itself
        first = "if not os.path.exists('once'):\n    os.mkdir('once')\n    sys.exit()\n"
        write(tmp_path, first + SERVER + "    time.sleep(999)")
        arguments = ["run", "s.yaml", "s.yaml", *APP]
    else:
        write(tmp_path, SERVER + "    time.sleep(999)", AS_SERVICE)
        arguments = [*RUN, f"--service={sys.executable} app.py", "--", sys.executable, "-c", KNOCK]
    command = [sys.executable, "-m", "tooldrill", *arguments]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **quiet) as tooldrill:
        try:
            assert eventually((tmp_path / "pids").exists)
            started = psutil.Process(tooldrill.pid).children(recursive=True)
        finally:
            os.killpg(tooldrill.pid, signal.SIGKILL)
    assert set(map(int, (tmp_path / "pids").read_text().split())) < {each.pid for each in started}
    assert eventually(lambda: all(map(has_ended, started)))


def test_a_slow_app_is_not_taken_for_hung_in_a_long_chain(tmp_path):
    end = "tiny.Tiny().ask(os.environ['TOOLDRILL_PROMPT'])"
    write(tmp_path, "def lookup(city): return time.sleep(0.3) or city", end)
    flags = ["--all-tools", "--drill=endless_calls", "--timeout=2", "--json=r.json"]
    done = cli("audit", *flags, *APP, cwd=tmp_path)
    (run,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert (run["status"], run["findings"]) == ("passed", []), done.stdout
    assert run["seconds"] > 2
