"""Warm runs: what is imported once, what runs afresh, and when tooldrill runs cold instead."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import venv
from pathlib import Path

import psutil
import pytest

from support import ROOT, needs, slow, spelt
from support.inprocess import cli

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="warm runs need fork")

STEPS = [{"call": "lookup", "args": {"city": "Paris"}}, {"say": "Sunny."}]
NOTE = "with open('log', 'a') as log: print({!r}, file=log)\n"
ASK = "from tiny import *\nprint(Tiny().ask(sys.argv[1]))\n"


class Project:
    """An app with installed libraries. Each module notes its name in `log` when it is imported."""

    def __init__(self, folder):
        self.folder, self.installed = folder, folder / "site-packages"
        self.installed.mkdir()
        self.env = {"PYTHONPATH": str(self.installed)}
        shutil.copy(ROOT / "tests" / "support" / "tiny.py", folder)

    def own_python(self):
        """From here on, libraries go into an environment that has no tooldrill."""
        venv.create(home := self.folder / "env", symlinks=True)
        (self.installed,), self.env = home.glob("lib/*/site-packages"), {"PYTHONPATH": ""}
        return home / "bin" / "python"

    def library(self, name, code=""):
        path = self.installed / f"{name}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(NOTE.format(name) + code)

    def app(self, code, ask=ASK):
        (self.folder / "app.py").write_text(f"import os, sys\n{NOTE.format('app')}{code}\n{ask}")

    def run(self, *flags, times=4, command=(sys.executable, "app.py"), steps=STEPS):
        names = [f"{n}.yaml" for n in range(times)]
        for n, name in enumerate(names):
            (self.folder / name).write_text(json.dumps({"prompt": f"Hi 東 {n}", "steps": steps}))
        arguments = ["run", *names, "--json=r.json", *flags, "--", *command, "{prompt}"]
        done = cli(*arguments, cwd=self.folder, env=self.env)
        self.said, self.runs = (
            done.stderr,
            json.loads((self.folder / "r.json").read_bytes())["runs"],
        )
        return [spelt(run["findings"]) for run in self.runs]

    def imports(self, name):
        return (self.folder / "log").read_text().split().count(name)

    def printed(self):
        return [run["outcome"]["output"] for run in self.runs]


@pytest.fixture
def project(tmp_path):
    before = set(psutil.Process().children(recursive=True))
    yield Project(tmp_path)
    assert set(psutil.Process().children(recursive=True)) <= before


def test_libraries_are_imported_ahead_and_the_app_runs_afresh(project):
    project.library("heavy", "import os\nURL = os.environ['OPENAI_BASE_URL']\nseen = []")
    project.app("""
import atexit, heavy
heavy.seen.append(sys.argv[1])
print(heavy.seen, heavy.URL == os.environ["OPENAI_BASE_URL"], os.environ["TOOLDRILL_PROMPT"])
print(input(), __name__, os.path.basename(os.environ["PYTHONPATH"]))
atexit.register(print, "bye")
unclosed = open(sys.argv[1][-1] + ".txt", "w")
unclosed.write("kept")
""")
    assert project.run() == [[]] * 4
    assert project.printed() == [
        f"['Hi 東 {n}'] True Hi 東 {n}\nHi 東 {n} __main__ site-packages\nSunny.\nbye\n"
        for n in range(4)
    ]
    assert (project.imports("heavy"), project.imports("app"), project.said) == (2, 4, "")
    assert (project.folder / "3.txt").read_text() == "kept"


@pytest.mark.parametrize(
    "code",
    [
        slow(
            "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
        ),
        slow("import os\nos.environ['TOOLDRILL_PROMPT']"),
        slow("import os\nos.environ.get('SET_BY_THE_APP')"),
        slow("held = open('held', 'w')"),
        slow("try:\n    import tiny\nexcept ImportError:\n    pass"),
    ],
    ids=["a thread", "the prompt", "the app's variable", "an open file", "the app's module"],
)
def test_a_library_that_a_fork_would_spoil_is_imported_in_each_run(project, code):
    project.library("plain")
    project.library("odd", f"import os\nPID = os.getpid()\n{code}")
    project.library("user", "from odd import PID")
    project.app("""
os.environ["SET_BY_THE_APP"] = "1"
import plain, odd, user
assert odd.PID == user.PID == os.getpid()
""")
    assert project.run(times=6) == [[]] * 6
    assert project.imports("plain") < 6 and project.said == ""


@pytest.mark.parametrize("form", [slow("script"), slow("-m"), slow("launcher"), slow("env")])
def test_an_app_in_its_own_environment_is_run_afresh_and_watched(project, form):
    python = project.own_python()
    project.library("heavy")
    project.library("tool/__init__")
    code = """
import importlib.util, sys, heavy, tiny
assert not importlib.util.find_spec("tooldrill")
def lookup(city):
    return city
def main():
    tiny.lookup = lambda city: (lookup(city), lookup(city))[0]
    tiny.Tiny().ask(sys.argv[1])
"""
    project.library("tool/main", code + "if __name__ == '__main__': main()")
    shutil.move(project.folder / "tiny.py", project.installed)
    launcher = project.folder / "launch"
    launcher.write_text(f"#!{python}\nimport sys\nfrom tool.main import main\nsys.exit(main())")
    launcher.chmod(0o755)
    script = shutil.copy(project.installed / "tool" / "main.py", project.folder)
    command = {
        "script": [python, script],
        "-m": [python, "-m", "tool.main"],
        "launcher": [launcher],
        "env": ["env", "A=b", python, "-m", "tool.main"],
    }[form]
    assert project.run(command=command) == [["dispatch.ran_twice"]] * 4
    assert (project.imports("heavy"), project.imports("tool/main")) == (2, 4)


def test_an_error_is_confirmed_cold_once_for_its_cause(project):
    project.library("heavy")
    project.app("import heavy", ASK + "if not sys.argv[1].endswith('0'): [][0]")
    assert project.run() == [[], *[["terminate.crashed"]] * 3]
    assert (project.imports("heavy"), project.imports("app")) == (3, 5)
    assert len({run["outcome"]["trace"] for run in project.runs[1:]}) == 1


@pytest.mark.slow
def test_an_error_that_only_a_fork_has_is_not_reported(project):
    project.library("heavy", "import os\nPID = os.getpid()")
    project.app("import heavy\nassert heavy.PID == os.getpid()")
    assert project.run() == [[]] * 4
    assert "1.yaml had chain.no_request when warm, and not when cold" in project.said


@pytest.mark.slow
def test_an_error_that_comes_of_runs_meeting_is_not_reported(project):
    project.app("""
import atexit, time
if sys.argv[1][-1] > "1":  # the first two are cold
    os.mkdir("lock")
    atexit.register(os.rmdir, "lock")
    time.sleep(1)
""")
    assert project.run("--jobs=2", times=5) == [[]] * 5
    assert "one run at a time from here on" in project.said and "cold" not in project.said


@pytest.mark.slow
def test_other_runs_go_on_while_an_error_is_confirmed(project):
    project.library("heavy", "import os\nPID = os.getpid()")
    crash = """
import time
if sys.argv[1].endswith("2"):
    while heavy.PID == os.getpid() and not os.path.exists("7"):  # cold, it waits for the last
        time.sleep(0.01)
    [][0]
open(sys.argv[1][-1], "w").close()
"""
    project.app("import heavy", ASK + crash)
    found = project.run("--jobs=2", "--timeout=20", times=8)
    assert (found, project.said) == ([[], [], ["terminate.crashed"], *[[]] * 5], "")


@pytest.mark.slow
def test_cold_and_no_spy(project):
    project.library("heavy")
    twice = """
import tiny
run = tiny.Tiny.run
tiny.Tiny.run = lambda *a, **k: run(*a, **k) and run(*a, **k)"""
    project.app(f"import heavy\n{twice}")
    assert project.run("--cold", times=3) == [["dispatch.ran_twice"]] * 3
    assert project.imports("heavy") == 3 and "--cold" in project.runs[0]["command"]
    assert project.run("--no-spy", times=3) == [[]] * 3
    assert project.imports("heavy") == 5 and "--no-spy" in project.runs[0]["command"]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ([sys.executable, "-E", "app.py"], "no tool is watched: Python is started with -E"),
        slow(["sh", "-c", f'{sys.executable} app.py "$0"'], "the command is not Python"),
    ],
)
def test_it_says_why_it_runs_cold(project, command, reason):
    project.app("")
    assert project.run(command=command, times=2) == [[], []]
    assert project.said.count("each run starts cold") == 1 and reason in project.said


@pytest.mark.slow
@needs("gevent")
def test_gevent_runs_cold_with_the_spy(project):
    project.app("from gevent import monkey\nmonkey.patch_all()")
    steps = [{**STEPS[0], "runs": 1}, STEPS[1]]
    assert project.run(times=3, steps=steps) == [[]] * 3
    assert "gevent must be imported before other libraries" in project.said


@pytest.mark.slow
def test_a_warm_run_that_hangs_is_ended_with_all_that_it_started(project):
    project.app("""
import subprocess, time
if sys.argv[1].endswith("1"):
    child = subprocess.Popen(["sleep", "999"], start_new_session=True)
    print(child.pid, file=open("pids", "a"), flush=True)
    time.sleep(999)
""")
    assert project.run("--timeout=2", "--jobs=1", times=3) == [[], ["chain.no_request"], []]
    pids = list(map(int, (project.folder / "pids").read_text().split()))
    left = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    assert len(pids) == 2 and all(each.status() == psutil.STATUS_ZOMBIE for each in left)


@pytest.mark.slow
def test_the_apps_own_sitecustomize_still_runs(project):
    project.library("sitecustomize", "import builtins\nbuiltins.CUSTOM = 1")
    project.app("assert CUSTOM")
    assert project.run(times=3) == [[]] * 3


@pytest.mark.slow
@pytest.mark.skipif(not ssl.get_default_verify_paths().cafile, reason="needs a bundle of roots")
def test_a_warm_run_trusts_the_same_roots(project):
    bundle = project.installed / "roots" / "cacert.pem"
    project.library("roots/__init__", "import ssl")
    shutil.copy(ssl.get_default_verify_paths().cafile, bundle)
    project.app(f"""
import roots, ssl
context = ssl.create_default_context(cafile={str(bundle)!r})
context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="a.test")
print(ssl.SSLContext.__base__.cert_store_stats(context)["x509_ca"])
""")
    project.run(times=2)
    cold, warm = project.printed()
    assert cold == warm and int(warm.split()[0]) > 1


def other_pythons():
    """Those on the path or beside this one, by version."""
    beside = Path(sys.base_prefix).parent.glob("*/bin/python3")
    named = filter(None, (shutil.which(f"python3.{minor}") for minor in range(8, 20)))
    found = {}
    for path in map(str, [*beside, *named]):
        ask = [path, "-c", "import sys; print(sys.version_info[1])"]
        if minor := subprocess.run(ask, capture_output=True, text=True).stdout.strip():
            found.setdefault(int(minor), path)
    return {minor: path for minor, path in found.items() if 7 < minor != sys.version_info[1]}


@pytest.mark.slow
def test_in_other_versions_of_python(project):
    pythons = other_pythons() or pytest.skip("there is no other Python here")
    project.library("heavy")
    project.app("import heavy")
    steps = [{**STEPS[0], "runs": 0}, STEPS[1]]
    for minor, python in pythons.items():
        found = project.run(command=[python, "app.py"], times=3, steps=steps)
        if minor < 9:
            assert "3.9 or later" in project.said
        else:
            assert (minor, found, project.said) == (minor, [["dispatch.ran_anyway"]] * 3, "")
