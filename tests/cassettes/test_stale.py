"""Many cassettes go stale at once, or move to another checkout, and a miss shows all of it."""

import json
import shlex
import shutil

import pytest

from support import ROOT, tiny_app
from support.inprocess import cli, run_pytest
from support.tapes import Tape, answering, asking, calling, loop, say, send, tool
from tooldrill.mockserver.support import diffs

SUITE = """
import os, pytest
from support.tapes import loop

@pytest.mark.parametrize("n", range(4))
def test_order(drill, n):
    drill.cassette()
    question = f"Where is A-{n}?" + os.environ.get("MORE", "") * (n == 3)
    assert loop(question, None, [], system=f"Shop {n}. " + os.environ["SYSTEM"]) == "Shipped"
"""


@pytest.mark.parametrize("ci", ["", "true"])
def test_pytest_says_one_difference_once_and_its_command_records_it(tmp_path, ci):
    def pytest_with(*flags, system="Be brief.", more=""):
        env = {"SYSTEM": system, "MORE": more, "OPENAI_API_KEY": "test", "CI": ci}
        return run_pytest(SUITE, *flags, folder=tmp_path, env=env)

    with answering(lambda _: "Shipped") as (url, seen):
        assert pytest_with("--drill-record=all", f"--drill-upstream={url}").ret == 0
        stale = pytest_with("--junitxml=j.xml", system="Be kind.", more=" Hurry")
        out = stale.stdout.str()
        assert out.count("error replay.miss") == 2  # the fourth has a change of its own
        assert out.count("No recorded request matches") == 2  # not in a timeline or a traceback
        assert "3 cassettes are stale" in out and "test_order[1], test_order[2]\n" in out
        assert (tmp_path / "j.xml").read_text().count("Be {+kind+}") >= 4
        command = shlex.split(out.partition("To record what changed: ")[2].splitlines()[0])
        flags = ["--drill-record=changed", f"--drill-upstream={url}"]
        assert command == ["pytest", "test_it.py", *flags]

        loose = pytest_with("--drill-loose=system", system="Be kind.")
        assert loose.ret == 0 and "--drill-loose=system" in loose.runs[0]["command"]
        assert pytest_with(*flags, system="Be kind.").ret == 0 and len(seen) == 8
    assert pytest_with(system="Be kind.").ret == 0


def record(folder, system, names="abc"):
    for name in names:
        tape = Tape(folder / f"{name}.yaml")
        tape.record(lambda _: "Yes", lambda name=name: loop(f"Order {name}", None, [], system))


def test_diff_takes_folders_and_says_one_change_once(tmp_path):
    record(tmp_path / "old", "Be brief.", "abcx")
    record(tmp_path / "new", "Be kind.", "abcy")
    done = cli("diff", "old", "new", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()) == (1, [
        "In a.yaml:",
        "Exchange 1 has changed:",
        "- system: Be [-brief-].",
        "+ system: Be {+kind+}.",
        "The same changes are in 2 more: b.yaml, c.yaml",
        "y.yaml is new.",
        "x.yaml is gone.",
    ])  # fmt: skip
    assert cli("diff", "old", "old", cwd=tmp_path).returncode == 0
    assert "or two folders" in cli("diff", "old", "new/a.yaml", cwd=tmp_path).stderr
    assert "nope: there is no such" in cli("diff", "old", "nope", cwd=tmp_path).stderr


@pytest.mark.slow
def test_run_names_one_command_for_a_folder_and_it_works(tmp_path):
    script = tmp_path / "app.py"
    app = ["--", *tiny_app()[:2], script, "{prompt}"]
    with answering(lambda _: "Hello") as (url, seen):
        script.write_text(tiny_app()[-1])
        for name in "ab":
            cli(
                "record",
                f"c/{name}.yaml",
                "--upstream",
                url,
                f"--prompt={name}",
                *app,
                cwd=tmp_path,
            )
        script.write_text(tiny_app("TOOLS[0]['function']['description'] = 'New'")[-1])
        out = cli("run", "c", *app, cwd=tmp_path).stdout
        assert out.count("error replay.miss") == 1 and "2 cassettes are stale" in out
        command = shlex.split(out.partition("To record what changed: ")[2].splitlines()[0])
        assert command[:5] == ["tooldrill", "record", "--changed", "c", f"--upstream={url}"]
        assert cli(*command[1:], cwd=tmp_path).returncode == 0
        assert [json.loads(each.body)["messages"][-1]["content"] for each in seen] == [*"abab"]
    assert cli("run", "c", *app, cwd=tmp_path).returncode == 0


def test_a_command_that_ignores_the_prompt_replaces_no_cassette_of_a_folder(tmp_path):
    with answering(lambda _: "Hello") as (url, seen):
        for name in ("first", "second"):
            flags = f"c/{name}.yaml", f"--upstream={url}", f"--prompt=The {name} question"
            assert cli("record", *flags, "--", *tiny_app(), cwd=tmp_path).returncode == 0
        before = {path: path.read_bytes() for path in tmp_path.glob("c/*.yaml")}
        deaf = "env", "TOOLDRILL_PROMPT=Other", *tiny_app(), "Other"
        done = cli("record", "--changed", "c", f"--upstream={url}", "--", *deaf, cwd=tmp_path)
    assert done.returncode == 2 and "did not send the prompt of c/first.yaml" in done.stderr
    assert (len(seen), {path: path.read_bytes() for path in before}) == (3, before)


def test_a_folder_is_only_updated_and_never_recorded_over(tmp_path):
    shutil.copytree(ROOT / "scenarios", tmp_path / "c")
    assert "give --changed" in cli("record", "c", "--", "true", cwd=tmp_path).stderr
    assert "no cassette" in cli("record", "--changed", "c", "--", "true", cwd=tmp_path).stderr


@pytest.mark.parametrize("names", [("first", "second"), ("José", "my files/東京")])
def test_a_cassette_with_the_checkouts_path_replays_in_another(tmp_path, names):
    def model(body):
        if len(body["messages"]) == 3:
            return calling(("read", json.loads(body["messages"][-1]["content"])))
        return calling(("find", {})) if len(body["messages"]) == 1 else "Read"

    def app(root, file="a.txt"):
        def run(name, arguments):
            return {"path": f"{root}/{file}"} if name == "find" else read.append(arguments["path"])

        return lambda: loop("Read it", run, [tool("find"), tool("read")])

    read, (first, second) = [], (tmp_path / name for name in names)
    (first / ".git").mkdir(parents=True)
    Tape(first / "tests" / "t.yaml").record(model, app(first))
    shutil.copytree(first, second)
    tape = Tape(second / "tests" / "t.yaml")
    assert tape.replay(app(second)) == "Read" and read == [f"{first}/a.txt", f"{second}/a.txt"]
    assert tape.miss(app(second, "b.txt"))[1].endswith('/{+b.txt+}"}')
    assert tape.miss(app(f"{second}2"))
    tape.record(model, app(second))
    assert cli("diff", first / "tests", second / "tests").returncode == 0


def test_a_cassette_without_that_path_does_not_name_it(tape):
    tape.record(lambda _: "Yes", lambda: say("Hi"))
    assert "checkout" not in tape.text


RULES = [
    f"Rule {n}: always check the order twice before you answer the customer." for n in range(40)
]


def test_a_deleted_paragraph_is_shown_whole_and_nothing_else(tape):
    tape.record(lambda _: "Yes", lambda: say("\n".join(["Be kind.", *RULES, "Thanks.", "Bye."])))
    rows = tape.miss(lambda: say("\r\n".join(["Be firm.", RULES[0], "", "Thanks.", "Bye now."])))
    assert rows[:-1] == [
        *("- user: Be [-kind-].", "+ user: Be {+firm+}."),
        *(f"- user: {rule}" for rule in RULES[1:]),
        *("- user: Bye.", "+ user: Bye {+now+}."),
    ]


def test_a_long_change_in_one_line_keeps_its_middle(tape):
    tape.record(lambda _: "Yes", lambda: send(asking(" ".join(["Hello.", *RULES * 5]))))
    assert " ".join(RULES * 5) in tape.miss(lambda: send(asking("Hello.")))[0]


def test_lines_that_only_break_elsewhere_are_no_change():
    rows = diffs.rows("user: one two\nthree\nsame\nold", "user: one\ntwo three\nsame\nnew")
    assert rows == ["- user: [-old-]", "+ user: {+new+}"]


def test_a_few_changes_in_a_huge_text_are_each_found():
    old = list(range(30_000))
    new = [-1 if item % 10_000 == 1 or item == 29_998 else item for item in old]
    assert [change.old.start for change in diffs.changes(old, new)] == [1, 10_001, 20_001, 29_998]
