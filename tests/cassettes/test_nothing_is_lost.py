"""A recording takes a cassette's place only when it is whole, and it never goes without a word."""

import json
import os
import subprocess
import sys
import unittest
from pathlib import Path

import pytest

import tooldrill
from support import needs, spelt, tiny_app, upstream
from support.inprocess import cli, run_pytest
from support.tapes import KEY, answering, asking, say, send, stream_of, streamed
from tooldrill.mockserver import cassette
from tooldrill.mockserver.support import outfile

WHOLE = streamed("The whole answer, to its end.")
HALF = WHOLE[: WHOLE.index(b"\n\n", 300) + 2]
NO_DONE = WHOLE.removesuffix(b"data: [DONE]\n\n")
SECOND_CHOICE = b'data: {"choices": [{"index": 1, "delta": {"content": "An"}}]}\n\n'
CREATED = b'event: response.created\ndata: {"type": "response.created", "response": {}}\n\n'
FAILED = b'data: {"type": "response.failed", "response": {"error": {"message": "busy"}}}\n\n'
JSON = "application/json"
ENV = {"OPENAI_API_KEY": KEY}


@pytest.mark.parametrize(
    ("path", "reply", "said"),
    [
        ("/chat/completions", HALF, "broke off"),
        ("/chat/completions", b"", "no whole reply"),
        ("/chat/completions", WHOLE[:-14] + b'data: {"usage": {"to', "broke off"),
        ("/chat/completions", HALF + b'data: {"error": {"message": "busy"}}\n\n', "error: busy"),
        ("/chat/completions", (JSON, b'{"choices": [{"mess'), "no whole reply"),
        ("/chat/completions", ("text/html", b"<h1>Sign in</h1>"), "no whole reply"),
        ("/chat/completions", {"error": {"message": "busy"}}, "error: busy"),
        ("/chat/completions", stream_of([{"content": "Th"}], finish="error"), "`error`"),
        ("/chat/completions", SECOND_CHOICE + NO_DONE, "broke off"),
        ("/chat/completions", NO_DONE + b'{\n "error": {"message": "busy"}\n}\n', "error: busy"),
        ("/completions", b'data: {"choices": [{"text": "Th"}]}\n\n', "broke off"),
        ("/audio/speech", b'data: {"type": "speech.audio.delta"}\n\n', "broke off"),
        ("/chat/completions", SECOND_CHOICE.replace(b"An", b"[DONE]"), "broke off"),
        ("/responses", CREATED, "broke off"),
        ("/responses", CREATED + FAILED, "error: busy"),
        ("/embeddings", (JSON, b'{"data": [{"embedding": [0.1,'), "broke off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reply_that_is_not_whole_leaves_the_old_cassette(tape, path, reply, said):
    tape.path.write_text("interactions: []")
    body = {"model": "m", "input": "Hi"} if path != "/chat/completions" else asking("Hi")
    tape.record(lambda _: reply, lambda: send(body, path))
    (finding,) = [finding for finding in tape.findings if finding.severity == "error"]
    assert finding.check == "replay.upstream_failed" and said in finding.message
    assert tape.text == "interactions: []"


def test_a_server_may_leave_out_done(tape):
    tape.record(lambda _: NO_DONE, lambda: send(asking("Hi", stream=True)))
    assert tape.findings == [] and tape.path.exists()


def test_a_link_to_a_cassette_stays_a_link(tape, tmp_path):
    (real := tmp_path / "real.yaml").write_text("interactions: []")
    tape.path.symlink_to(real)
    tape.record(lambda _: "Hello", lambda: say("Hi"))
    assert tape.path.is_symlink() and "Hello" in real.read_text()


def test_a_retry_that_gets_the_whole_reply_is_kept_alone(tape):
    replies, body = [WHOLE, HALF], asking("Hi", stream=True)
    tape.record(lambda _: replies.pop(), lambda: [send(body), send(body)])
    assert [each.response for each in cassette.load(str(tape.path)).interactions] == [WHOLE]


@pytest.mark.slow
def test_of_two_recorders_at_once_the_later_keeps_its_journal(tape):
    def rival(_):
        tape.path.write_text("interactions: []  # the other recorder's")
        return "Hello"

    with answering(rival) as (url, _):
        done = cli("record", tape.path, "--upstream", url, "--", *tiny_app(), env=ENV)
    assert done.returncode == 1 and f"another recording wrote {tape.path} first" in done.stderr
    assert "the other recorder's" in tape.text and f"{tape.path}.journal" in done.stderr
    assert len(cassette.load(f"{tape.path}.journal").interactions) == 1


SHARING = """
import pytest
from support.tapes import say

@pytest.mark.parametrize("question", ["first", "second"])
def test_it(drill, question):
    drill.cassette("shared.yaml")
    say(question)
"""


def questions_in(folder):
    files = [cassette.load(str(path)) for path in folder.glob("shared.yaml*")]
    bodies = [json.loads(each.request) for file in files for each in file.interactions]
    return sorted(body["messages"][0]["content"] for body in bodies)


def test_two_tests_with_one_cassette_lose_neither_recording(tmp_path):
    with answering(lambda _: "Hello") as (url, _):
        flags = "--drill-record=all", f"--drill-upstream={url}"
        done = run_pytest(SHARING, *flags, folder=tmp_path)
        done.stdout.fnmatch_lines(["recorded 1 request in shared.yaml*", "another recording*"])
        assert questions_in(tmp_path) == ["first", "second"]
        again = run_pytest(SHARING, *flags, "-k", "second", folder=tmp_path)  # a new run may
        again.stdout.no_fnmatch_line("another recording*")


@needs("xdist")
@pytest.mark.slow
def test_so_too_under_xdist(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    pytester.makepyfile(SHARING)
    with answering(lambda _: "Hello") as (url, _):
        done = pytester.runpytest_subprocess("-n2", "--drill-record=all", f"--drill-upstream={url}")
    done.stdout.fnmatch_lines(["another recording wrote shared.yaml first*"])
    assert questions_in(pytester.path) == ["first", "second"]


UNITTEST = """
import unittest, pytest
from support.tapes import say

class Tests(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def take(self, drill):
        self.drill = drill

    def record(self):
        self.drill.cassette(f"{self._testMethodName}.yaml")
        say("Hi")

    def test_passes(self):
        self.record()

    def test_fails(self):
        self.record()
        self.assertEqual(1, 2)

    def test_skips(self):
        self.record()
        self.skipTest("no")

    def test_subtest(self):
        self.record()
        with self.subTest():
            self.assertEqual(1, 2)

    @unittest.expectedFailure
    def test_expected(self):
        self.record()
        self.assertEqual(1, 2)

    def test_cleanup(self):
        self.addCleanup(self.fail)
        self.record()
"""


@pytest.mark.slow
def test_only_a_unittest_that_passes_replaces_its_cassette(tmp_path):
    names = ["passes", "fails", "skips", "subtest", "expected", "cleanup"]
    for name in names:
        (tmp_path / f"test_{name}.yaml").write_text("interactions: []")
    with answering(lambda _: "Hello") as (url, _):
        run_pytest(UNITTEST, "--drill-record=all", f"--drill-upstream={url}", folder=tmp_path)
    assert [
        n for n in names if (tmp_path / f"test_{n}.yaml").read_text() != "interactions: []"
    ] == ["passes"]
    assert len(list(tmp_path.glob("*.journal"))) == len(names) - 1


@pytest.mark.slow
def test_so_too_without_pytest(tmp_path, monkeypatch):
    fixture = UNITTEST[UNITTEST.index("    @pytest.fixture") : UNITTEST.index("    def record")]
    set_up = "    def setUp(self):\n        self.drill = self.enterContext(tooldrill.Drill())\n"
    source = UNITTEST.replace(fixture, set_up).replace('.yaml")', '.yaml", record="all")')
    module = {"tooldrill": tooldrill}
    exec(source, module)
    monkeypatch.chdir(tmp_path)
    with answering(lambda _: "Hello") as (url, _):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        unittest.defaultTestLoader.loadTestsFromTestCase(module["Tests"]).run(unittest.TestResult())
    assert [path.name for path in tmp_path.glob("*.yaml")] == ["test_passes.yaml"]
    assert len(list(tmp_path.glob("*.journal"))) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on a file's size")
@pytest.mark.slow
def test_a_full_disk_gives_one_line_and_exit_2(tape):
    import resource

    tape.path.write_text("interactions: []")
    app = tiny_app("for n in range(5): Tiny().ask(str(n))\nsys.exit()")
    with answering(lambda _: "x" * 3000) as (url, _):
        done = subprocess.run(
            [sys.executable, "-B", "-m", "tooldrill", "record", tape.path, "--upstream", url, "--"]
            + app,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
            capture_output=True,
            text=True,
        )
    cause = f"cannot be written: File too large. What was recorded is in {tape.path}.journal"
    assert (done.returncode, done.stderr) == (2, f"tooldrill: {tape.path}: {cause}\n")
    assert len(cassette.load(f"{tape.path}.journal").interactions) == 2
    assert tape.text == "interactions: []"


@pytest.mark.parametrize("mode", [[], ["--changed"]])
@pytest.mark.parametrize("step", ["open", "replace"])
@pytest.mark.slow
def test_so_does_a_folder_that_is_read_only(tape, monkeypatch, step, mode):
    owner, name = (outfile, "create") if step == "open" else (Path, "replace")
    real = getattr(owner, name)

    def refuse(path, *arguments, **keywords):  # modes mean nothing to root
        if path.suffix == ".journal":
            raise PermissionError(13, "Permission denied")
        return real(path, *arguments, **keywords)

    tape.path.write_text("interactions: []")
    monkeypatch.setattr(owner, name, refuse)
    with answering(lambda _: "Hello") as (url, seen):
        app = tiny_app("sys.stderr = open(os.devnull, 'w')")
        done = cli("record", tape.path, *mode, "--upstream", url, "--", *app, env=ENV)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "Permission denied" in line and "tape.yaml.journal" in line
    assert (tape.text, len(seen)) == ("interactions: []", step == "replace")


def test_a_reply_that_quotes_the_journals_own_marker_is_not_torn_there(tape):
    reply = ("text/plain", b"a\n# end of exchange\nb\n")
    tape.record(lambda _: reply, lambda: send(None, "/files/1/content", "GET"))
    (journal := tape.path.with_suffix(".journal")).write_text(tape.text[:-30])
    assert cassette.load(str(journal)).interactions == []


def test_a_refused_request_is_recorded(tape, monkeypatch):
    with upstream.canned(lambda h: h.reply({"error": {"message": "No"}}, 400)) as (url, _):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        tape.play(lambda: say("Hi"), record="all")
    assert "replay.upstream_failed" not in spelt(tape.findings) and "code: 400" in tape.text
