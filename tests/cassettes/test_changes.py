"""Harmless changes replay, the others explain themselves, and only they are recorded again."""

import gzip
import json
import os
import re

import pytest

from support import spelt, tiny_app
from support.inprocess import cli, run_pytest
from support.tapes import (
    Tape,
    answering,
    asking,
    calling,
    loop,
    pieces,
    say,
    send,
    stream_of,
    streamed,
    tool,
)
from tooldrill.mockserver import cassette

READ = tool("read", "Read a note.", title={"type": "string", "description": "Its title."})


def reader(body):
    if body["messages"][-1]["role"] == "tool":
        return "Done"
    return calling(("read", {"title": "a"}), ("read", {"title": "b"}))


def notes(question="Read", tools=(READ,), **more):
    return loop(question, lambda _, arguments: arguments, list(tools), **more)


def test_results_match_by_their_call(tape):
    tape.record(reader, notes)
    assert tape.play(lambda: notes(order=reversed)) == "Done"
    assert spelt(tape.findings) == ["dispatch.result_order?"]
    swapped = iter([{"title": "b"}, {"title": "a"}])
    assert tape.miss(lambda: loop("Read", lambda *_: next(swapped), [READ]))[:2] == [
        '- result 1: {"title": "[-a-]"}',
        '+ result 1: {"title": "{+b+}"}',
    ]


@pytest.mark.parametrize(
    ("fresh", "pattern", "key"),
    [
        (lambda: f"rem_{os.urandom(4).hex()}", r"rem_[0-9a-f]{8}", "id"),
        (lambda: f"rem_{os.urandom(4).hex()}", r"(?<=rem_)\w+", "id"),
        (lambda: f"r{os.urandom(4).hex()}", r'"id": "\w+"', "reminder"),
        (iter(range(7, 99)).__next__, r'"id": \d+', "id"),
        (iter(range(70001, 70099)).__next__, r"\d{5}", "reminder"),
    ],
)
def test_an_ignored_value_is_carried_forward(tape, fresh, pattern, key):
    def model(body):
        results = [json.loads(m["content"]) for m in body["messages"] if m["role"] == "tool"]
        if len(results) == 1:
            return calling(("cancel", {key: results[0]["id"], "days": 7}))
        return "Cancelled" if results else calling(("add", {}))

    def app():
        made, calls = fresh(), []

        def run(name, arguments):
            calls.append(arguments)
            return {"id": made} if name == "add" else {"found": arguments[key] == made}

        assert loop("Remind me. No.", run, [tool("add"), tool("cancel")]) == "Cancelled"
        assert calls[1] == {key: made, "days": 7}

    tape.record(model, app)
    tape.replay(app, ignore=[pattern])


def test_it_is_carried_into_the_fragments_of_a_stream(tape):
    def model(body):
        text = json.dumps({"id": body["messages"][0]["content"]})
        calls = [{"index": 0, "function": {"arguments": piece}} for piece in pieces(text, 3)]
        return stream_of([{"tool_calls": [call]} for call in calls])

    tape.record(model, lambda: send(asking("rem_1111", stream=True)))
    got = tape.play(lambda: send(asking("rem_222222", stream=True)), ignore=[r"rem_\d+"])
    deltas = [json.loads(frame[5:])["choices"][0]["delta"] for frame in got.split(b"\n\n")[:-3]]
    text = "".join(delta["tool_calls"][0]["function"]["arguments"] for delta in deltas)
    assert text == '{"id": "rem_222222"}'


def test_the_words_of_an_ignored_sentence_are_not_carried(tape):
    tape.record(lambda _: "Glad to be helpful", lambda: say("Please be helpful now"))
    assert tape.replay(lambda: say("Please be concise now"), ignore=["Please.*"]).endswith(
        "helpful"
    )


def test_a_line_that_is_ignored_whole_may_be_new(tape):
    tape.record(reader, notes)
    assert tape.replay(lambda: notes(tools=[READ, tool("refund")]), ignore=["tool refund.*"])


REWORDED = tool("read", "Fetch a note.", title={"type": "string", "description": "Which."})
CHANGES = {
    "system": {"system": "Be brief."},
    "descriptions": {"tools": [REWORDED]},
    "extra_tools": {"tools": [READ, tool("refund")]},
}


@pytest.mark.parametrize("part", CHANGES)
def test_a_loose_part_may_differ_with_one_warning(tape, part):
    def changed():
        return notes(**CHANGES[part])

    tape.record(reader, notes)
    others = [other for other in CHANGES if other != part]
    assert f"To excuse this: --loose {part}," in "\n".join(tape.miss(changed, loose=others))
    assert tape.play(changed, loose=list(CHANGES)) == "Done"
    assert spelt(tape.findings) == ["replay.loose?"] and tape.findings[0].message.endswith(
        f": {part}."
    )
    assert tape.replay(notes, loose=[part]) == "Done"


@pytest.mark.parametrize("tools", [[tool("refund")], [tool("read", title={"type": "integer"})]])
def test_loose_excuses_no_lost_tool_and_no_other_schema(tape, tools):
    tape.record(reader, notes)
    assert tape.miss(lambda: notes(tools=tools), loose=list(CHANGES))[0].startswith("- tool read:")


@pytest.mark.slow
def test_loose_as_a_flag_and_as_a_setting(tape, tmp_path):
    with answering(lambda _: "Hello") as (url, _):
        cli("record", tape.path, "--upstream", url, "--prompt=Hi", "--", *tiny_app())
    app = ["--", *tiny_app("TOOLS[0]['function']['description'] = 'New'")]
    done = cli("run", tape.path, "--loose", "descriptions", *app)
    assert done.returncode == 0 and "--loose=descriptions" in done.stdout
    (tmp_path / "pyproject.toml").write_text("[tool.tooldrill]\nloose = ['descriptions']")
    assert cli("run", tape.path, *app, cwd=tmp_path).returncode == 0
    assert "Did you mean 'system'" in cli("run", tape.path, "--loose=sytem", *app).stderr


def test_a_miss_shows_changes_that_lie_far_apart(tape):
    filler = "the quick brown fox jumps over a lazy dog " * 500
    tape.record(lambda _: "Yes", lambda: say(f"Be kind. {filler}Answer in French. {filler}[-1]"))
    rows = tape.miss(lambda: say(f"Be very firm. {filler}Answer in German. {filler}[-2]"))
    marked = re.findall(r"\[-(.*?)-\]|\{\+(.*?)\+\}", "\n".join(r for r in rows if r[0] == "-"))
    assert [old for old, _ in marked] == ["kind", "French", "1"]
    assert re.findall(r"\{\+(.*?)\+\}", "\n".join(rows)) == ["very firm", "German", "2"]
    assert max(map(len, rows)) < 160


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2030-01-01", "2031-02-03"),
        ("2030-01-01T10:00:00", "2030-01-01T10:00:59"),
        ("rem_0a1b2c3d", "rem_99ffee11"),
        ("1b4e28ba-2fa1-11d2-883f-0016d3cca427", "6fa459ea-ee8a-3ca4-894e-db77e160355e"),
    ],
)
def test_the_pattern_that_a_miss_names_excuses_it(tape, old, new):
    tape.record(lambda _: "Yes", lambda: say(f"Is it {old}?"))
    advice = tape.miss(lambda: say(f"Is it {new}?"))[2]
    assert tape.replay(lambda: say(f"Is it {new}?"), ignore=re.findall("--ignore '(.*?)'", advice))


def test_a_miss_finds_the_nearest_among_many(tape):
    tape.record(lambda _: "Yes", lambda: [say(f"Tell me of town{n} today") for n in range(40)])
    assert (
        tape.miss(lambda: say("Tell me of town33 now"))[0] == "- user: Tell me of town33 [-today-]"
    )


def entries(path):
    return (
        path.read_bytes().partition(b"interactions:")[2].lstrip().split(b"# end of exchange")[:-1]
    )


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_only_what_changed_is_asked_again(tape, line_end):
    def app(second="b"):
        def run(_, arguments):
            return second if arguments["title"] == "b" else "a"

        return [notes("First"), loop("Second", run, [READ]), notes("Third")]

    tape.record(reader, app)
    edited = tape.path.read_bytes().replace(b"    method:", b"    # a note\n    method:")
    tape.path.write_bytes(edited.replace(b"\n", line_end))
    before, stamp = entries(tape.path), tape.path.stat()
    tape.record(reader, app, record="changed")
    assert (tape.seen, tape.findings, tape.path.stat().st_mtime_ns) == ([], [], stamp.st_mtime_ns)
    assert tape.record(reader, lambda: app("new"), record="changed") == ["Done"] * 3
    assert [json.loads(each.body)["messages"][-1]["content"] for each in tape.seen] == ["new"]
    same = [old == new for old, new in zip(before, entries(tape.path), strict=True)]
    assert same == [True, True, True, False, True, True]
    assert tape.replay(lambda: app("new")) and not list(tape.path.parent.glob("*.journal"))


def test_an_update_that_fails_leaves_the_cassette(tape):
    tape.record(lambda _: "Yes", lambda: [say("a"), say("b")])
    before = tape.text
    tape.record(
        lambda _: streamed("Yes")[:60], lambda: [say("a"), send(asking("c"))], record="changed"
    )
    assert tape.text == before and "replay.upstream_failed" in spelt(tape.findings)


def test_an_update_keeps_another_recorders_other_traffic(tape):
    other = (
        "- request: {method: GET, uri: 'https://maps.test/a'}\n  response: {status: {code: 200}}\n"
    )
    tape.record(lambda _: "Yes", lambda: say("a"))
    tape.path.write_text(f"interactions:\n{other}{entries(tape.path)[0].decode()}version: 1\n")
    tape.record(lambda _: "No", lambda: [say("a"), say("b")], record="changed")
    assert other in tape.text and tape.replay(lambda: [say("a"), say("b")]) == ["Yes", "No"]


@pytest.mark.slow
def test_changed_on_the_command_line_and_in_pytest(tape, tmp_path):
    test = (
        "from support.tapes import say\ndef test_it(drill):\n drill.cassette(); say('a'); say(%r)"
    )
    with answering(lambda _: "Hello") as (url, seen):
        cli("record", tape.path, "--upstream", url, "--prompt=Hi", "--", *tiny_app())
        app = tiny_app("Tiny().ask('More')")
        done = cli("record", tape.path, "--changed", "--upstream", url, "--", *app)
        assert "recorded 1 request" in done.stderr and "kept 1" in done.stderr and len(seen) == 2
        flags = "--drill-record=changed", f"--drill-upstream={url}"
        assert [run_pytest(test % word, *flags, folder=tmp_path).ret for word in "bbc"] == [0] * 3
        assert len(seen) == 5
    run_pytest(test % "d", folder=tmp_path).stdout.fnmatch_lines([f"*=all --drill-upstream={url}"])


def test_diff_shows_what_changed_in_meaning(tmp_path):
    old, same, new = (Tape(tmp_path / f"{name}.yaml") for name in ("old", "same", "new"))
    old.record(reader, lambda: [notes(system="Be kind."), notes("More")])
    same.record(reader, lambda: [notes("More", order=reversed), notes(system="Be kind.")])
    new.record(
        lambda body: reader(body) if "tools" in body else "Bye", lambda: notes(system="Be firm.")
    )
    assert cli("diff", old.path, same.path).returncode == 0
    done = cli("diff", "old.yaml", "new.yaml", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.splitlines()[:5] == [
        "Exchange 1 has changed:",
        "- system: Be [-kind-].",
        "+ system: Be {+firm+}.",
        "Changes shown above are also in exchange 2.",
        "Exchange 3 of old.yaml is gone:",
    ]
    assert cli("diff", old.path, tmp_path / "none.yaml").returncode == 2


def test_diff_shows_a_changed_reply_whether_streamed_or_not(tmp_path):
    old, new = Tape(tmp_path / "old.yaml"), Tape(tmp_path / "new.yaml")
    old.record(lambda _: "It is warm", lambda: say("Hi"))
    new.record(lambda _: streamed("It is cold"), lambda: send(asking("Hi", stream=True)))
    rows = cli("diff", old.path, new.path).stdout.splitlines()
    assert rows[1:] == ["- reply: It is [-warm-]", "+ reply: It is {+cold+}"]
    assert cli("diff", old.path, new.path, "--ignore=warm|cold").returncode == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "version: 1\n<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> x\n",
            ":2: has the marker of a merge",
        ),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 5\n", "git lfs pull"),
    ],
    ids=["conflict", "lfs"],
)
@pytest.mark.parametrize("name", ["a.yaml", "a.har", "a.yaml.journal"])
def test_what_git_left_is_named(tmp_path, name, text, said):
    (tmp_path / name).write_text(text + "# end of exchange\n" * ("HEAD" in text))
    done = cli("lint", tmp_path / name)
    assert done.returncode == 2 and said in done.stderr


def test_quoted_numbers_are_read_and_a_mistyped_method_is_named(tape):
    tape.record(lambda _: "Hello", lambda: say("Hi"))
    tape.path.write_text(re.sub(r"(format|code): (\d+)", r"\1: '\2'", tape.text))
    assert tape.replay(lambda: say("Hi")) == "Hello"
    tape.path.write_text(tape.text.replace("POST", "POST."))
    assert "'POST.' is no HTTP method" in cli("lint", tape.path).stderr


def test_a_journal_with_crlf_opens_whole(tape):
    tape.record(lambda _: streamed("Hello"), lambda: send(asking("Hi", stream=True)))
    (journal := tape.path.with_suffix(".journal")).write_text(tape.text, newline="\r\n")
    assert [each.response for each in cassette.load(str(journal)).interactions] == [
        streamed("Hello")
    ]


@pytest.mark.parametrize(
    "body",
    [
        b"retry: 3000\n\n" + streamed("Hello there"),
        streamed("Hello there").replace(b', "choices"', b',\r\ndata: "choices"'),
        streamed("Hello there").replace(b"\n\n", b"\n"),
    ],
    ids=["retry", "multi-line", "no blank lines"],
)
def test_a_har_files_stream_is_read_whole(tmp_path, body):
    sent = {"text": json.dumps(asking("Hi", stream=True))}
    request = {"method": "POST", "url": "https://llm.test/v1/chat/completions", "postData": sent}
    entry = {"request": request, "response": {"status": 200, "content": {"text": body.decode()}}}
    (tmp_path / "a.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    assert Tape(tmp_path / "a.har").replay(lambda: say("Hi")) == "Hello there"
    assert b"retry" not in Tape(tmp_path / "a.har").replay(lambda: send(json.loads(sent["text"])))


def test_a_gateways_own_path_and_query_do_not_break_a_replay(tape, monkeypatch):
    def app():
        return send(gzip.compress(b'{"input": "a"}'), "/embeddings", content_encoding="gzip")

    with answering(lambda _: ("application/json", b'{"data": []}')) as (url, seen):
        monkeypatch.setenv("OPENAI_BASE_URL", url.replace("/v1", "/llm/gateway?api-version=1"))
        tape.play(app, record="all")
    assert (seen[0].path, seen[0].headers["content-encoding"]) == (
        "/llm/gateway/embeddings?api-version=1",
        "gzip",
    )
    assert tape.replay(app) == b'{"data": []}'


@pytest.mark.parametrize(
    "place", ["{}", "interactions: {}", "interactions:\n- request:\n    body: {}"]
)
def test_reading_a_cassette_runs_no_tag(tape, tmp_path, place):
    made = tmp_path / "made"
    tape.path.write_text(place.format(f"!!python/object/apply:os.mkdir ['{made}']"))
    for command in ("lint", "convert"):
        assert cli(command, tape.path).returncode == 2
    assert not made.exists()


@pytest.mark.parametrize(("old", "new"), [("", ""), ('"delta": {"c', '"delta" {"c'), ("data", "")])
def test_convert_says_which_reply_is_damaged(tape, old, new):
    tape.record(lambda _: streamed("Hello"), lambda: send(asking("Hi", stream=True)))
    tape.path.write_text(tape.text.replace(f" {old}", f" {new}"))
    assert ("exchange 1 is missing or damaged" in cli("convert", tape.path).stderr) == bool(old)
