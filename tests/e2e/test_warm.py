"""Warm runs: what is imported once, what runs afresh, and when tooldrill runs cold instead."""

import json
import os
import shutil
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
    """An app with installed libraries. Each module notes its name in `log` when it is imported.

    A library that is to be shared has the name of a known one: `distro` or `tenacity`.
    """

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
        (self.folder / "app.py").write_text(f"import os, sys\n{code}\n{NOTE.format('app')}{ask}")

    def run(self, *flags, times=4, command=(sys.executable, "app.py"), steps=STEPS):
        names = [f"{n}.yaml" for n in range(times)]
        for n, name in enumerate(names):
            (self.folder / name).write_text(json.dumps({"prompt": f"Hi 東 {n}", "steps": steps}))
        arguments = ["run", *names, "--json=r.json", *flags, "--", *command, "{prompt}"]
        done = cli(*arguments, cwd=self.folder, env=self.env)
        notes = (line for line in done.stderr.splitlines() if line.startswith("tooldrill:"))
        self.said = "\n".join(notes)  # and not the lines of progress
        self.runs = json.loads((self.folder / "r.json").read_bytes())["runs"]
        return [spelt(run["findings"]) for run in self.runs]

    def imports(self, name):
        return (self.folder / "log").read_text().split().count(name)

    def printed(self):
        return [run["outcome"]["output"] for run in self.runs]


def children():
    """All but the reaper, which stays as long as tooldrill's process does."""
    found = psutil.Process().children(recursive=True)
    return {each for each in found if not "".join(each.cmdline()).endswith("reaper.py")}


@pytest.fixture
def project(tmp_path):
    before = children()
    yield Project(tmp_path)
    assert children() <= before


def test_libraries_are_imported_ahead_and_the_app_runs_afresh(project):
    project.library("distro", "import os\nURL = os.environ['OPENAI_BASE_URL']\nseen = []")
    project.app("""
import atexit, distro
distro.seen.append(sys.argv[1])
print(distro.seen, distro.URL == os.environ["OPENAI_BASE_URL"], os.environ["TOOLDRILL_PROMPT"])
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
    assert (project.imports("distro"), project.imports("app"), project.said) == (2, 4, "")
    assert (project.folder / "3.txt").read_text() == "kept"


OWN_PID = "import os\nPID = os.getpid()\n"


@pytest.mark.parametrize(
    "first",
    [
        "os.chdir('.')",
        slow("sys.patched = 1"),
        slow("import settings"),
        slow("import unknown"),
        slow("from package import settings"),
        slow("if True:\n    import tenacity"),
    ],
    ids=["a call", "a patch", "its own module", "an unknown library", "a submodule", "a condition"],
)
def test_nothing_is_imported_ahead_once_the_app_has_done_more_than_import(project, first):
    project.library("distro")
    project.library("tenacity", OWN_PID)
    project.library("unknown")
    (project.folder / "package").mkdir()
    for name in ("settings.py", "package/settings.py"):
        (project.folder / name).write_text("import os\nos.environ['DRY_RUN'] = '1'")
    project.app(f"import distro\n{first}\nimport tenacity\nassert tenacity.PID == os.getpid()")
    assert project.run(times=3) == [[]] * 3
    assert (project.imports("distro"), project.imports("tenacity")) == (2, 3)


@pytest.mark.slow
def test_the_first_imports_of_the_apps_own_modules_are_shared_too(project):
    project.library("distro")
    (project.folder / "loop.py").write_text("'The loop.'\nLIMIT = 3\nimport distro\nprint(LIMIT)")
    project.app("import loop")
    assert project.run() == [[]] * 4
    assert (project.imports("distro"), project.printed()) == (2, ["3\nSunny.\n"] * 4)


@pytest.mark.slow
def test_the_apps_own_module_is_not_taken_for_the_library_of_its_name(project):
    project.library("distro")
    (project.folder / "distro.py").write_text(OWN_PID)
    project.app("import distro\nassert distro.PID == os.getpid()")
    assert project.run(times=2) == [[]] * 2
    assert project.imports("distro") == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()",
        "held = open('held', 'w')",
        "print('deprecated')",
        "try:\n    import unknown\nexcept BaseException:\n    pass",
    ],
    ids=["a thread", "an open file", "output", "an unknown library"],
)
def test_a_known_library_that_cannot_be_shared_is_imported_in_each_run(project, code):
    project.library("distro")
    project.library("unknown")
    project.library("tenacity", OWN_PID + code)
    project.app("import distro, tenacity\nassert tenacity.PID == os.getpid()")
    assert project.run() == [[]] * 4
    assert (project.imports("distro"), project.said) == (3, "")
    assert project.imports("unknown") == (4 if "unknown" in code else 0)


@pytest.mark.slow
def test_what_the_app_leaves_with_a_shared_library_is_finalised(project):
    project.library("distro")
    project.app("import distro\nlog = distro.log = open('rows', 'a')\nlog.write('row ')")
    assert project.run(times=3) == [[]] * 3
    assert (project.folder / "rows").read_text() == "row " * 3


@pytest.mark.parametrize("form", [slow("script"), slow("-m"), slow("launcher"), slow("env")])
def test_an_app_in_its_own_environment_is_run_afresh_and_watched(project, form):
    python = project.own_python()
    project.library("distro")
    (project.installed / "tool").mkdir()
    (project.installed / "tool" / "__init__.py").touch()
    code = """
import importlib.util, sys, distro, tiny
assert not importlib.util.find_spec("tooldrill")
def lookup(city):
    return city
def main():
    tiny.lookup = lambda city: (lookup(city), lookup(city))[0]
    tiny.Tiny().ask(sys.argv[1])
"""
    code += NOTE.format("tool/main") + "if __name__ == '__main__': main()"
    (project.installed / "tool" / "main.py").write_text(code)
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
    assert (project.imports("distro"), project.imports("tool/main")) == (2, 4)


@pytest.mark.slow
def test_an_error_that_comes_of_runs_meeting_is_not_reported(project):
    project.app("""
import atexit, time
os.mkdir("lock")
atexit.register(os.rmdir, "lock")
time.sleep(1)
""")
    assert project.run("--jobs=2", times=2) == [[]] * 2
    assert "one run at a time from here on" in project.said and "cold" not in project.said


@pytest.mark.slow
def test_cold_and_no_spy(project):
    project.library("distro")
    twice = """
import tiny
run = tiny.Tiny.run
tiny.Tiny.run = lambda *a, **k: run(*a, **k) and run(*a, **k)"""
    project.app(f"import distro\n{twice}")
    assert project.run("--cold", times=3) == [["dispatch.ran_twice"]] * 3
    assert project.imports("distro") == 3 and "--cold" in project.runs[0]["command"]
    assert project.run("--no-spy", times=3) == [[]] * 3
    assert project.imports("distro") == 5 and "--no-spy" in project.runs[0]["command"]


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
def test_the_spy_works_under_gevent(project):
    project.app("from gevent import monkey\nmonkey.patch_all()")
    steps = [{**STEPS[0], "runs": 1}, STEPS[1]]
    assert project.run(times=3, steps=steps) == [[]] * 3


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
    assert len(pids) == 1 and all(each.status() == psutil.STATUS_ZOMBIE for each in left)


@pytest.mark.slow
def test_the_apps_own_sitecustomize_still_runs(project):
    project.library("sitecustomize", "import builtins\nbuiltins.CUSTOM = 1")
    project.app("assert CUSTOM")
    assert project.run(times=3) == [[]] * 3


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
    project.library("distro")
    project.app("import distro")
    steps = [{**STEPS[0], "runs": 0}, STEPS[1]]
    for minor, python in pythons.items():
        found = project.run(command=[python, "app.py"], times=3, steps=steps)
        if minor < 9:
            assert "3.9 or later" in project.said
        else:
            assert (minor, found, project.said) == (minor, [["dispatch.ran_anyway"]] * 3, "")
