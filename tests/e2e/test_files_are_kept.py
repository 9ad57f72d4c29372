"""No command replaces a file of another kind, or leaves half of one."""

import json
import os
import stat
import subprocess
import sys
import threading

import pytest

from support import ROOT, tiny_app
from support.inprocess import cli, run_pytest
from support.tapes import Tape, answering, say
from tooldrill.harness import reports
from tooldrill.harness.files import kinds
from tooldrill.mockserver.support import outfile
from tooldrill.mockserver.support.errors import FileError, UsageError

CASSETTE = ROOT / "cassettes" / "weather-plain.yaml"
SCENARIO = ROOT / "scenarios" / "weather" / "greeting.yaml"
ANY = outfile.Kind("any file", lambda path, head: True)
NEVER_RUNS = ["--", sys.executable, "-c", "open('ran', 'w')"]
WRITERS = {
    "json": ["lint", SCENARIO, "--json", "mine"],
    "junit": ["run", SCENARIO, "--junit", "mine", *NEVER_RUNS],
    "html": ["audit", "--all-tools", "--html", "mine", *NEVER_RUNS],
    "fuzz": ["fuzz", "--all-tools", "--save", "mine", *NEVER_RUNS],
    "record": ["record", "mine", "--upstream=http://127.0.0.1:9", *NEVER_RUNS],
    "changed": ["record", "mine", "--changed", "--upstream=http://127.0.0.1:9", *NEVER_RUNS],
    "catalogue": ["checks", "--json", "mine"],
}
OTHER_FILES = [
    b"# counts interactions\nimport os\n",
    b"interactions:\n- aspirin\n- warfarin\n",
    b"name: pharmacy\ninteractions: []\n",
    b'{"version": 1, "ok": true, "interactions": 3}',
    b'[{"id": "a1", "name": "Ann"}]',
    b"<!doctype html>\n<title>My report</title>",
    b'<?xml version="1.0"?><project/>',
    b"\x89PNG\r\n\x1a\n\0\0",
]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_of_another_kind_is_refused_before_the_app_runs(tmp_path, writer):
    ours = SCENARIO if writer != "fuzz" else CASSETTE
    for content in [*OTHER_FILES, ours.read_bytes()]:
        (tmp_path / "mine").write_bytes(content)
        done = cli(*WRITERS[writer], cwd=tmp_path)
        assert done.returncode == 2 and "so it is not replaced" in done.stderr, content
        assert (tmp_path / "mine").read_bytes() == content
        assert os.listdir(tmp_path) == ["mine"]


@pytest.mark.slow
def test_an_audit_saves_over_scenarios_only(tmp_path):
    command = ["audit", "--all-tools", "--cold", "--drill=single_call", "--save=.", "--"]
    (saved := tmp_path / "single_call.yaml").write_bytes(CASSETTE.read_bytes())
    assert "is not a scenario" in cli(*command, *tiny_app(), cwd=tmp_path).stderr
    assert saved.read_bytes() == CASSETTE.read_bytes()
    saved.write_bytes(SCENARIO.read_bytes())
    assert cli(*command, *tiny_app(), cwd=tmp_path).returncode == 0
    assert "lookup" in saved.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("command", [["fuzz"], ["audit", "--drill=single_call"]])
def test_the_scenario_that_gives_the_arguments_is_not_saved_over(command, tmp_path):
    text = "# Mine\n- {call: lookup, args: {city: Oslo}}\n- say: Cold.\n"
    (tmp_path / "mine.yaml").write_text(text)
    options = "--all-tools", "--from=mine.yaml", "--save=./mine.yaml", "--"
    done = cli(*command, *options, *tiny_app(), cwd=tmp_path)
    assert done.returncode == 2 and "is also given with --from" in done.stderr
    assert (tmp_path / "mine.yaml").read_text() == text


def test_pytest_records_over_no_scenario(tmp_path):
    (tmp_path / "mine.yaml").write_bytes(SCENARIO.read_bytes())
    test = "def test_it(drill):\n    drill.cassette('mine.yaml')"
    flags = "--drill-record=all", "--drill-upstream=http://127.0.0.1:9"
    run_pytest(test, *flags, folder=tmp_path).stdout.fnmatch_lines(["*is not a cassette, so*"])
    assert (tmp_path / "mine.yaml").read_bytes() == SCENARIO.read_bytes()


def test_pytest_writes_no_report_over_a_test(tmp_path):
    cli("lint", SCENARIO, "--json=report.json", cwd=tmp_path)
    done = run_pytest("def test_it(): pass", "--drill-html=test_it.py", folder=tmp_path)
    assert done.ret == 4 and (tmp_path / "test_it.py").read_text() == "def test_it(): pass"
    assert not done.report["ok"]


@pytest.mark.parametrize("writer", ["--json", "--junit", "--html", "catalogue"])
@pytest.mark.parametrize("before", ["", "\n"])
def test_an_empty_file_and_one_of_our_own_are_replaced(tmp_path, writer, before):
    command = WRITERS.get(writer) or ["lint", SCENARIO, writer, "mine"]
    (tmp_path / "mine").write_text(before)
    assert [cli(*command, cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    assert os.listdir(tmp_path) == ["mine"]


def test_a_report_that_was_formatted_again_is_still_a_report(tmp_path):
    (path := tmp_path / "r.json").write_text(json.dumps(reports.document([]), sort_keys=True))
    assert cli("lint", SCENARIO, "--json", path).returncode == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:700] + '"',
        lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> theirs\n",
        lambda text: "\ufeff# reviewed\n" + text[:700].replace("\n", "\r\n"),
        lambda text: text[text.index("interactions:") :] + "- {",
    ],
)
def test_a_damaged_cassette_may_be_recorded_again(tmp_path, damage):
    (path := tmp_path / "c.yaml").write_bytes(damage(CASSETTE.read_text("utf-8")).encode())
    outfile.check(path, kinds.CASSETTE)
    with pytest.raises(FileError, match="is not a scenario"):
        outfile.check(path, kinds.SCENARIO)


def test_two_outputs_cannot_share_a_file(tmp_path):
    for command in (
        ["lint", SCENARIO, "--json=r", "--html=./r"],
        ["record", "r", "--json=r", "--upstream=http://127.0.0.1:9", *NEVER_RUNS],
    ):
        assert "named for two outputs" in cli(*command, cwd=tmp_path).stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode_and_its_links(tmp_path, mode):
    (real := tmp_path / "real").write_text("old")
    real.chmod(mode)
    (tmp_path / "soft").symlink_to("real")
    outfile.write(tmp_path / "soft", b"new", ANY)
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", mode)
    (tmp_path / "hard").hardlink_to(real)
    outfile.write(tmp_path / "hard", b"newer", ANY)
    assert (tmp_path / "soft").is_symlink() and (tmp_path / "soft").read_text() == "newer"
    assert sorted(os.listdir(tmp_path)) == ["hard", "real", "soft"]


def test_a_private_cassette_and_its_journal_stay_private(tmp_path):
    def modes():
        return [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()]

    (tape := Tape(tmp_path / "c.yaml")).path.touch(0o600)
    assert tape.record(lambda _: "Hello", lambda: say("Hi") and modes()) == [0o600, 0o600]
    assert modes() == [0o600] and "Hello" in tape.text


def test_a_write_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    reports.write([], json=(path := tmp_path / "r.json"))
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="cannot write the report .*: No space left"):
        reports.write([], json=path)
    assert path.read_bytes() == before and os.listdir(tmp_path) == ["r.json"]


def test_a_cassette_can_go_to_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    read = []
    reader = threading.Thread(target=lambda: read.append(pipe.read_text()), daemon=True)
    reader.start()
    with answering(lambda _: "Hello") as (url, _):
        assert cli("record", pipe, "--upstream", url, "--", *tiny_app()).returncode == 0
    reader.join(60)
    assert pipe.is_fifo() and "Hello" in read[0] and os.listdir(tmp_path) == ["pipe"]


def test_standard_output_that_goes_to_a_log_is_appended_to(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    command = [sys.executable, "-m", "tooldrill", "lint", SCENARIO, "--json=/dev/stdout"]
    with log.open("a") as file:
        subprocess.run(command, stdout=file, check=True)
    earlier, summary, report = log.read_text().split("\n", 2)
    assert (earlier, summary, json.loads(report)["ok"]) == ("earlier", "1 passed", True)


def test_an_update_says_how_many_exchanges_it_dropped(tmp_path, capsys):
    tape = Tape(tmp_path / "c.yaml")
    tape.record(lambda _: "Hello", lambda: [say(text) for text in "abc"])
    tape.record(lambda _: "Hello", lambda: [say(text) for text in "abcd"], record="changed")
    assert "dropped" not in capsys.readouterr().out
    tape.record(lambda _: "Hello", lambda: [say(text) for text in "az"], record="changed")
    assert "and kept 1; dropped 3 that this run did not ask for" in capsys.readouterr().out
