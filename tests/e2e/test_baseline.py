"""With a baseline, known causes pass and new ones fail."""

import json
import shutil
import sys

import pytest

from support import ROOT, needs, spelt
from support.inprocess import cli, run_pytest
from tooldrill.harness.reports import baseline_file
from tooldrill.harness.reports.baseline_file import Cause, Contents
from tooldrill.mockserver.support.errors import FileError

APP = """\
import json, os
from support.tiny import Tiny

class Shop(Tiny):
    def answer(self, calls):
        super().answer(calls[:1])

    def run(self, name, arguments):
        if os.environ.get("NEW_BUG") and "}" not in arguments:
            json.loads(arguments + " ")
        json.loads(arguments)
        return super().run(name, arguments)

if __name__ == "__main__":
    print(Shop().ask(os.environ["TOOLDRILL_PROMPT"]))
"""
ENV = {"PYTHONPATH": str(ROOT / "tests" / "support")}
DRILLS = ("single_call", "parallel_calls", "cut_off")


def audit(folder, *options, drills=DRILLS, **env):
    flags = ["--all-tools", "--cold", "--no-spy", "--baseline=known.yaml", "--json=r.json"]
    flags += [f"--drill={name}" for name in drills]
    done = cli("audit", *flags, *options, "--", sys.executable, "app.py", cwd=folder, env=ENV | env)
    done.report = json.loads((folder / "r.json").read_bytes())
    return done


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def adopted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adopted")
    (folder / "app.py").write_text(APP.replace("support.tiny", "tiny"))
    done = audit(folder, "--update-baseline")
    assert done.returncode == 0 and "Wrote 2 causes to known.yaml." in done.stdout, done.stdout
    return folder


@pytest.fixture
def checkout(adopted, tmp_path):
    return shutil.copytree(adopted, tmp_path / "another")


def test_the_file_is_short_and_has_nothing_that_changes(adopted):
    assert (adopted / "known.yaml").read_text().splitlines()[1:9] == [
        "tooldrill_baseline: 1",
        "causes:",
        "- check: arguments.crashed_on_syntax",
        "  file: app.py",
        "  function: run",
        "  code: json.loads(arguments)",
        "  exception: json.decoder.JSONDecodeError",
        "  seen_in: [cut_off]",
    ]


def test_known_causes_pass_after_lines_move_and_drills_are_added(checkout):
    edit(checkout / "app.py", "import json", "# One\n# Two\nimport json")
    done = audit(checkout, "--prompt=Other", drills=[*DRILLS, "empty_string", "same_tool_twice"])
    assert (done.returncode, done.report["causes"]) == (0, []), done.stdout
    assert "known from the baseline" in done.stdout and done.report["baseline"]["fixed"] == []


@pytest.mark.parametrize("code", ["json.loads( arguments )  # noqa", "json.loads(\narguments,\n)"])
def test_a_known_crash_stays_known_after_a_formatter_and_a_comment(checkout, code):
    edit(checkout / "app.py", "json.loads(arguments)\n", f"{code}\n")
    done = audit(checkout, drills=["cut_off"])
    assert (done.returncode, done.report["baseline"]["fixed"]) == (0, []), done.stdout


@pytest.mark.slow
def test_another_exception_on_a_known_line_is_new_only_in_a_drill_that_the_baseline_has(checkout):
    edit(checkout / "known.yaml", "json.decoder.JSONDecodeError", "TypeError")
    done = audit(checkout, drills=["cut_off", "empty_string"])
    assert [run["name"] for run in done.report["runs"] if not run["ok"]] == ["cut_off"]


def test_a_new_crash_under_the_same_check_fails_and_fixes_nothing(checkout):
    done = audit(checkout, drills=["cut_off"], NEW_BUG="1")
    assert done.returncode == 1 and [c["site"] for c in done.report["causes"]] == ["app.py:10"]
    assert done.report["baseline"]["fixed"] == []


@pytest.mark.slow
def test_a_known_cause_fails_in_a_drill_that_passed(checkout):
    edit(checkout / "known.yaml", "[single_call]", "[empty_string, single_call]")
    done = audit(checkout, drills=["empty_string"])
    assert done.returncode == 1 and "this drill passed when the baseline" in done.stdout


@pytest.mark.slow
def test_a_fixed_cause_is_reported_and_an_update_drops_only_that(checkout):
    edit(checkout / "app.py", "        json.loads(arguments)\n", "")
    before = (checkout / "known.yaml").read_text()
    done = audit(checkout, drills=["cut_off"])
    assert done.returncode == 0 and "Fixed: 1 cause in known.yaml" in done.stdout
    assert (checkout / "known.yaml").read_text() == before
    assert audit(checkout, "--update-baseline", drills=["cut_off"]).returncode == 0
    after = baseline_file.read(checkout / "known.yaml")
    assert list(after.causes.values()) == [{"parallel_calls"}]
    assert {drill.name for drill in after.passed} == {"single_call", "cut_off"}


@pytest.mark.slow
def test_an_app_that_cannot_start_is_not_written_to_the_baseline(checkout):
    before = (checkout / "known.yaml").read_text()
    edit(checkout / "app.py", "import json", "import absent, json")
    done = audit(checkout, "--update-baseline")
    assert done.returncode == 2 and not done.report["ok"]
    assert (checkout / "known.yaml").read_text() == before


@pytest.mark.slow
def test_a_whole_audit_lists_the_allow_entries_that_matched_nothing(checkout):
    entries = ["protocol", "terminate.no_cap@endles_calls"]
    allow = [f"--allow={entry}" for entry in entries]
    done = audit(checkout, *allow, "--jobs=2", drills=[])
    assert done.report["unused_allow"] == entries[1:] and entries[1] in done.stdout
    assert audit(checkout, *allow, drills=["single_call"]).report["unused_allow"] == []


SUITE = f"""{APP}
import tooldrill

@tooldrill.audit(tools=["lookup"], drills={list(DRILLS)})
def test_audit(drill):
    Shop().ask()

def test_scripted(drill):
    drill.play({{"call": "lookup", "raw_args": "{{"}}, {{"say": "Sorry."}})
    assert Shop().ask() == "Sorry."
"""


@pytest.mark.slow
def test_under_pytest(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.tooldrill]\nbaseline = "known.json"')
    run_pytest(SUITE, folder=tmp_path).stdout.fnmatch_lines(["*there is no such baseline*"])
    assert run_pytest(SUITE, "--drill-update-baseline", folder=tmp_path).ret == 0
    assert len(json.loads((tmp_path / "known.json").read_bytes())["causes"]) == 2
    run_pytest(f"\n\n{SUITE}", folder=tmp_path).assert_outcomes(passed=3, xfailed=1)
    run_pytest(SUITE, folder=tmp_path, env={"NEW_BUG": "1"}).assert_outcomes(passed=2, failed=2)
    fixed = run_pytest(SUITE.replace("calls[:1]", "calls"), folder=tmp_path)
    assert fixed.ret == 0 and len(fixed.report["baseline"]["fixed"]) == 1


@needs("xdist")
@pytest.mark.slow
def test_xdists_workers_add_to_one_baseline(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    pytester.makepyfile(SUITE)
    flags = ["--drill-baseline=known.yaml", "--drill-update-baseline"]
    assert pytester.runpytest_subprocess("-n2", *flags).ret == 0
    assert len(baseline_file.read(pytester.path / "known.yaml").causes) == 2


@pytest.mark.parametrize(
    "test",
    ["def test_b(): raise KeyboardInterrupt", "def test_b(drill): drill.cassette('absent.yaml')"],
)
def test_pytest_updates_nothing_after_an_interrupt_or_an_error_of_the_set_up(tmp_path, test):
    suite = f"def test_a(drill): drill.expect_no_requests()\n{test}"
    done = run_pytest(suite, "--drill-baseline=b.yaml", "--drill-update-baseline", folder=tmp_path)
    assert done.ret == 2 and not (tmp_path / "b.yaml").exists()
    done.stdout.fnmatch_lines(["*b.yaml is left as it was*"])


MISSES = """
import contextlib, tooldrill
from support.tapes import say

def test_{}():
    with tooldrill.Drill() as drill:
        drill.cassette({!r})
        say("Something else")
"""


def test_a_known_miss_excuses_no_other_tests_miss(tmp_path):
    one, two = (MISSES.format(n, str(ROOT / "cassettes/weather-plain.yaml")) for n in "ab")
    run_pytest(one, "--drill-baseline=b.yaml", "--drill-update-baseline", folder=tmp_path)
    done = run_pytest(one + two, "--drill-baseline=b.yaml", folder=tmp_path)
    assert [spelt(run["findings"]) for run in done.runs] == [[], ["replay.miss"]]


GOOD = b"tooldrill_baseline: 1\ncauses:\n- check: a.b\n  seen_in: [x]\npassed: {}\n"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is empty"),
        (b"steps:\n- say: Hello\n", "is not a baseline"),
        (b"# tooldrill_baseline\n- say: Hello\n", "is not a baseline"),
        (b"\x89PNG\0\0", "is not a baseline"),
        (GOOD + b"#" * 2**21, "is over the limit"),
        (b"<<<<<<< HEAD\n" + GOOD, "merge conflict"),
        (GOOD.replace(b": 1", b": 2"), "format 1, not 2"),
        (GOOD[:-11], "may have been cut short"),
        (GOOD.replace(b"seen_in", b"seen"), ":4: unknown key 'seen'. Did you mean 'seen_in'"),
        (GOOD.replace(b"[x]", b"x"), "must be a list"),
        (GOOD.replace(b"a.b", b"[a]"), "must be text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_good_baseline_is_refused_and_kept(tmp_path, content, said):
    (tmp_path / "b.yaml").write_bytes(content)
    for update in [[], ["--update-baseline"]][: 1 + bool(content)]:
        done = cli("audit", "--baseline=b.yaml", *update, "--", "never-run", cwd=tmp_path)
        assert done.returncode == 2 and said in done.stderr
    assert (tmp_path / "b.yaml").read_bytes() == content


@pytest.mark.parametrize("name", ["b.yaml", "b.json", "baseline"])
def test_any_text_survives_the_file(tmp_path, name):
    texts = ["1e3", "null", "a: [b, {c}] # d", "“東京”", "x = 'y' " * 40 + "z", "-"]
    causes = {Cause("a.b", file="f", code=text, when=(text,)): {text} for text in texts}
    contents = Contents(causes, {baseline_file.Drill(text, text) for text in texts})
    baseline_file.write(tmp_path / name, contents)
    assert baseline_file.read(tmp_path / name) == contents
    with pytest.raises(FileError):
        baseline_file.read(tmp_path)
