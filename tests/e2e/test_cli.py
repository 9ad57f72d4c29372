"""The commands: their usage, their exit codes, and the apps that they start."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support import ROOT, checks_in, cli_process, example, slow
from support.inprocess import cli

MAP = "scenarios/tokyo-map.yaml"
# An app with no SDK, which starts at once.
ASK = """
import json, os, sys, urllib.request
def ask(text="Hi"):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
"""
LINGERS = """
import subprocess, time
sleeper = [sys.executable, "-c", "import time; time.sleep(100)"]
children = [subprocess.Popen(sleeper, start_new_session=apart) for apart in (False, True)]
with open("pids.part", "w") as file:
    print(os.getpid(), *(child.pid for child in children), file=file)
os.rename("pids.part", "pids")
ask()
time.sleep(100)
"""


def project(folder, code, scenario="steps: [{say: Hello}]"):
    (folder / "app.py").write_text(ASK + code, encoding="utf-8")
    (folder / "s.yaml").write_text(scenario, encoding="utf-8")
    return "run", "s.yaml", "--json=r.json"


def assert_gone(folder):
    def alive(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(alive, (folder / "pids").read_text().split())):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
def test_a_hung_command_is_ended_with_its_children(tmp_path):
    done = cli(
        *project(tmp_path, LINGERS), "--timeout=3", "--", sys.executable, "app.py", cwd=tmp_path
    )
    assert (done.returncode, checks_in(tmp_path / "r.json")) == (1, {"terminate.hung"})
    assert_gone(tmp_path)


@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_ctrl_c_gives_one_line_and_leaves_no_process(tmp_path, number, jobs):
    command = [sys.executable, "-m", "tooldrill", *project(tmp_path, LINGERS), f"--jobs={jobs}"]
    with subprocess.Popen(
        [*command, "--", sys.executable, "app.py"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as running:
        while not (tmp_path / "pids").exists():
            assert running.poll() is None
            time.sleep(0.02)
        running.send_signal(number)
        assert (running.stderr.read(), running.wait()) == (b"tooldrill: interrupted\n", 130)
    assert_gone(tmp_path)


@pytest.mark.parametrize(
    ("code", "flags", "checks"),
    [
        ("ask(); sys.exit(3)", [], {"terminate.crashed"}),
        ("ask(); sys.exit(3)", ["--gives-up-with=3"], set()),
        ("ask(); input(); input()", [], set()),
        ("pass", [], {"chain.no_request"}),
        ("pass", ["--allow=chain"], set()),
    ],
)
def test_exits(tmp_path, code, flags, checks):
    done = cli(*project(tmp_path, code), *flags, "--", sys.executable, "app.py", cwd=tmp_path)
    assert (done.returncode, checks_in(tmp_path / "r.json")) == (int(bool(checks)), checks)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            ["run", MAP, "--", "no-such-program"],
            "cannot run no-such-program: No such file or directory",
        ),
        (
            ["run", "absent.yaml", "--", "true"],
            "absent.yaml: cannot be read: No such file or directory",
        ),
        (["run", MAP, "--allow=chain.no_requst", "--", "true"], "Did you mean 'chain.no_request'?"),
        (
            ["run", MAP, "--", sys.executable, "-c", "print('{prompt}')"],
            "would run {prompt} as code",
        ),
        (["lint", "pyproject.toml"], "pyproject.toml:"),
        (["convert", MAP], "is not a cassette"),
        (["record", MAP, "--", "true"], "is not a cassette, so it is not replaced"),
    ],
)
def test_bad_usage_is_one_line(arguments, said):
    done = cli(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert said in done.stderr


@pytest.mark.parametrize("quoted", ["{prompt}", slow('"{prompt}"'), slow("'{prompt}'")])
def test_a_prompt_stays_text_in_a_shell_and_an_ascii_locale(tmp_path, quoted):
    (folder := tmp_path / "my app").mkdir()
    prompt = """東京 $(touch hacked); 'a' "b" `touch hacked` *"""
    scenario = json.dumps({"prompt": prompt, "steps": [{"say": "東京"}]}, ensure_ascii=False)
    arguments = project(folder, "ask(os.fsencode(sys.argv[1]).decode())", scenario)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    script = f"{sys.executable} app.py {quoted}"
    done = cli_process(*arguments, "--", "sh", "-c", script, cwd=folder, env=ascii_only)
    assert done.returncode == 0, done.stdout + done.stderr
    (run,) = json.loads((folder / "r.json").read_bytes())["runs"]
    assert run["timeline"][0]["sent"][0]["text"] == prompt
    assert not (folder / "hacked").exists()


def test_lint_reports_every_bad_file(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.yaml").write_text("steps:\n  - sya: x\n")
    done = cli("lint", tmp_path, "scenarios")
    assert (done.returncode, done.stderr.count(".yaml:2: unknown key")) == (2, 2)
    assert cli("lint", "scenarios").returncode == 0


@pytest.mark.parametrize(
    ("name", "entry"),
    [("checks", "terminate.no_cap"), ("faults", "cut_off"), ("drills", "long_chain")],
)
def test_catalogues(name, entry):
    assert entry in cli(name).stdout.split()
    assert entry in [next(iter(row.values())) for row in json.loads(cli(name, "--json").stdout)]


@pytest.mark.slow
def test_jobs_keep_the_order(tmp_path):
    done = cli("run", "scenarios/weather", "--jobs=3", "--", *example("weather"))
    names = [line.split()[1] for line in done.stdout.splitlines()[:-1]]
    assert names == sorted(str(p.relative_to(ROOT)) for p in (ROOT / "scenarios/weather").iterdir())
