"""No secret is written or shown, and nothing else is touched. Every key here is made up."""

import base64
import io
import json
import random
import shlex
import zipfile

import pytest

from support import tiny_app, upstream
from support.inprocess import cli
from support.tapes import KEY, answering, asking, calling, loop, pieces, say, send, streamed, tool
from tooldrill.mockserver import cassette
from tooldrill.mockserver.support.errors import UsageError
from tooldrill.mockserver.support.redact import MARK, Redactor, Relay

SHAPED = "sk-proj-" + "Ab3x" * 12
GOOGLE = "AIza" + "Qw3rTy1" * 5
NOISE = base64.b64encode(random.Random(1).randbytes(300)).decode()
REPORTS = ["--json=r.json", "--junit=r.xml", "--html=r.html"]


@pytest.mark.parametrize(
    ("text", "key", "headers"),
    [
        ("Is there anything else?", "anything", {}),
        ("A placeholder, and not-needed.", "not-needed", {"x_api_key": "placeholder"}),
        ("I use anthropic/claude-3.", KEY, {"x_portkey_provider": "anthropic/claude-3"}),
        ("Your forecast-2030: sunny", KEY, {"x_project_name": "forecast-2030"}),
        ("Row 9f8e7d6c5b4a39281706", KEY, {"x_cache_key": "9f8e7d6c5b4a39281706"}),
        ("https://news.test/sk-hynix-q3-2030-earnings-8841 sk-II-Facial-Essence", KEY, {}),
        ("Use Bearer authentication-middleware in task-management-overview", KEY, {}),
        (f"{NOISE}/{GOOGLE}+{NOISE}", KEY, {}),
        (f"data:image/png;base64,AAAA/{GOOGLE}", KEY, {}),
    ],
    ids=range(9),
)
def test_ordinary_words_stay(tape, text, key, headers):
    tape.record(lambda _: text, lambda: say("Hi", **headers), key=key)
    assert tape.replay(lambda: say("Hi", **headers)) == text


@pytest.mark.parametrize(
    "text",
    [
        "key {}.",
        "/v1/things/{}?a=1",
        "x" * 300 + "/{}",
        f"{NOISE} {{}} {NOISE}",
        r"line\n{}",
        "Bearer%20{}",
    ],
    ids=range(6),
)
@pytest.mark.parametrize(
    "secret", [SHAPED, GOOGLE, "sk-" + NOISE.replace("/", "").replace("+", "")]
)
def test_keys_go(text, secret):
    assert Redactor().text(text.format(secret)) == text.format(MARK)


@pytest.mark.parametrize(
    ("pattern", "before", "after"),
    [
        (r"\d{16}", {"card": 4111111111111111, "n": 1}, {"card": MARK, "n": 1}),
        (r"\d{10}", {"x": 0.12345678901}, {"x": 0.12345678901}),
        (r"ACME-\S+", {"a": "ACME-1", "b": "stays"}, {"a": MARK, "b": "stays"}),
        (r'"pin":"\w+"', {"pin": "abc", "b": "stays"}, {"pin": MARK, "b": "stays"}),
        (r"\d{4}", {"city": "東京"}, {"city": "東京"}),
        (r"José \w+", {"who": "I am José Ruiz"}, {"who": f"I am {MARK}"}),
        (r"\d{16}", {"in": '{"card": 4111111111111111}'}, {"in": f'{{"card": "{MARK}"}}'}),
    ],
)
def test_json_in_a_text_stays_json(pattern, before, after):
    text = json.dumps(before, separators=(",", ":"))
    assert json.loads(Redactor(patterns=[pattern]).text(text)) == after


def lines_of(events, form="{}\n"):
    return "".join(form.format(json.dumps(event)) for event in events).encode()


PARTS = pieces(KEY)
SSE = "text/event-stream"
STREAMS = {
    "retry": (SSE, b"retry: 3000\n\n" + streamed(KEY)),
    "bom, crlf": (SSE, b"\xef\xbb\xbf" + streamed(KEY).replace(b"\n", b"\r\n")),
    "multi-line": (SSE, streamed(KEY).replace(b', "choices"', b',\ndata: "choices"')),
    "bare text": (SSE, "".join(f"data: {part}\n\n" for part in PARTS).encode()),
    "strings": (SSE, lines_of(PARTS, "data: {}\n\n")),
    "counted": (SSE, lines_of([{"index": n, "t": p} for n, p in enumerate(PARTS)], "data: {}\n\n")),
    "comment": (SSE, f": {KEY}\n\n".encode()),
    "ndjson": ("application/x-ndjson", lines_of({"message": {"content": p}} for p in PARTS)),
}


@pytest.mark.parametrize("form", STREAMS)
def test_a_secret_is_found_in_any_stream(tape, form):
    tape.record(lambda _: STREAMS[form], lambda: send({"prompt": "Hi"}, "/generate"))
    got = tape.replay(lambda: send({"prompt": "Hi"}, "/generate")).decode()
    assert got.count(MARK) == 1 and not [part for part in PARTS if part in got]


def test_a_pattern_leaves_the_protocols_own_numbers_and_ids(tape):
    patterns, body = [r"\b\d{10}\b", r"-\d"], asking("Hi", stream=True)
    tape.record(lambda _: streamed("Call 5551234567 now"), lambda: send(body), redact=patterns)
    frames = tape.replay(lambda: send(body)).split(b"\n\n")[:-2]
    chunks = [json.loads(frame[5:]) for frame in frames]
    assert {(chunk["id"], chunk["created"]) for chunk in chunks} == {("chatcmpl-1", 1735689600)}
    said = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    assert said == f"Call {MARK} now"


@pytest.mark.parametrize("write", [json.dumps, repr])
@pytest.mark.parametrize("again", [[r"\d{16}"], []])
def test_a_redacted_number_in_a_result_replays(tape, write, again):
    def model(body):
        return "Paid" if len(body["messages"]) > 1 else calling(("pay", {}))

    def app():
        return loop(
            "Pay", lambda *_: write({"name": "Ann", "card": 4111222233334444}), [tool("pay")]
        )

    tape.record(model, app, redact=[r"\d{16}"])
    assert "41112222" not in tape.text and tape.replay(app, redact=again) == "Paid"


@pytest.mark.parametrize("between", ["", "and so on, for the "])
def test_a_miss_does_not_show_what_the_cassette_hides(tape, between):
    tape.record(lambda _: "Yes", lambda: say(f"Pay ACME-123 {between}first"), redact=[r"ACME-\d+"])
    assert tape.miss(lambda: say(f"Pay ACME-123 {between}second"))[:2] == [
        f"- user: Pay {MARK} {between}[-first-]",
        f"+ user: Pay {MARK} {between}{{+second+}}",
    ]


def test_a_signed_image_url_replays_and_can_be_ignored(tape):
    def app(signature="abc"):
        url = f"https://bucket.test/cat.png?Credential=AKIA{'MADEUP12' * 2}%2F1&Sig={signature}"
        return say([{"type": "image_url", "image_url": {"url": url}}])

    tape.record(lambda _: "A cat", app)
    assert "MADEUP" not in tape.text and tape.replay(app) == "A cat"
    assert tape.miss(lambda: app("xyz"))[1].endswith("Sig={+xyz+}")
    assert tape.replay(lambda: app("xyz"), ignore=[r"Sig=\w+"]) == "A cat"


def written_in(folder, done):
    files = [path.read_text(encoding="utf-8") for path in folder.iterdir() if path.name != "s.yaml"]
    return "\n".join([done.stdout, done.stderr, *files])


@pytest.mark.parametrize(
    "place", ["//HOST/v1?api-key=SECRET", "//me:SECRET@HOST/v1", "//HOST/SECRET/v1"]
)
@pytest.mark.slow
def test_the_upstreams_own_secret_is_shown_nowhere(tmp_path, place):
    secret = "Zq81MadeUp0123456789"

    def answer(handler):
        seen_as = f"{handler.path} {handler.headers['authorization']} {secret}"
        handler.reply(upstream.completion(seen_as))

    with upstream.canned(answer) as (url, seen):
        url = "http:" + place.replace("HOST", url.split("/")[2]).replace("SECRET", secret)
        done = cli("record", "c.yaml", *REPORTS, "--upstream", url, "--", *tiny_app(), cwd=tmp_path)
    basic = base64.b64encode(f"me:{secret}".encode()).decode()
    assert secret in seen[0].path or basic in seen[0].headers["authorization"]
    assert done.returncode == 0 and "credential" in done.stderr
    assert not [part for part in (secret, basic) if part in written_in(tmp_path, done)]


@pytest.mark.parametrize("padding", [162, 172, 240])
@pytest.mark.slow
def test_no_message_is_clipped_inside_a_secret(tmp_path, padding):
    (tmp_path / "s.yaml").write_text("[{call: lookup, args: {city: a}, returns: 1}, {say: Done}]")
    app = tiny_app(
        f"Tiny.run = lambda *_, **__: {{'note': 'x' * {padding}, 'card': '4111' + '2233' * 3}}\n"
        f"Tiny().ask()\nraise KeyError('y' * {padding + 30} + ' ' + {KEY[:2]!r} + {KEY[2:]!r})"
    )
    (script := tmp_path / "s.py").write_text(app[-1])
    flags = [*REPORTS, r"--redact=\d{16}", "--", *app[:2], script]
    done = cli("run", "s.yaml", *flags, cwd=tmp_path, env={"OPENAI_API_KEY": KEY})
    script.unlink()
    text = "\n".join(row for row in written_in(tmp_path, done).split("\n") if "raise " not in row)
    assert "dispatch.wrong_result" in text and r"--redact=\d{16}" in done.stdout
    assert "41112" not in text and KEY[:6] not in text


def test_passing_output_is_redacted_across_reads():
    relay = Relay(Redactor([KEY]))
    reads = [b"You: ", KEY[:9].encode(), KEY[9:].encode() + b" \xe6", b"\x9d\xb1 0f3", b""]
    assert [relay.feed(data) for data in reads] == [
        *(b"You: ", b"", b"[REDACTED] \xe6", b"\x9d\xb1 ", b"0f3")
    ]


def test_it_says_what_it_removed(tape, capsys):
    leak = f"{KEY} {KEY} {SHAPED} ACME-1 ACME-2"
    tape.record(lambda _: leak, lambda: say("ACME-1"), redact=[r"ACME-\d"])
    kinds = "1 credential, 1 key-shaped string, 2 matches of redact patterns"
    assert capsys.readouterr().out.endswith(f"; removed 4 values ({kinds})\n")


@pytest.mark.parametrize("pattern", [r"ACME-\d+", r"ACME-.+", r"\d{5}"])
@pytest.mark.slow
def test_the_printed_command_records_as_before(tape, pattern):
    def app(word):
        return ["--", *tiny_app(f"Tiny().ask('{word} ACME' + '-12' + '345'); sys.exit()")]

    with answering(lambda _: "Hello") as (url, seen):
        cli("record", tape.path, "--upstream", url, "--redact", pattern, *app("one"))
        script = tape.path.with_suffix(".py")
        script.write_text(app("two")[-1])
        command = [*app("two")[:3], script]
        out = cli("run", tape.path, "--redact", pattern, *command).stdout
        hint = shlex.split(out.partition("To record it again: ")[2].splitlines()[0])
        assert f"--upstream={url}" in hint  # before it is run
        assert cli(*hint[1:]).returncode == 0 and len(seen) == 2
    assert "two" in tape.text and "12345" not in tape.text + out
    assert "give them again" in cli("run", tape.path, *app("three")).stdout


def test_a_command_with_a_secret_left_out_does_not_run_as_it_is(tape):
    for flag in (f"--redact={MARK}", f"--upstream=http://{MARK}@gateway.test/v1"):
        done = cli("record", tape.path, flag, "--", "true")
        assert done.returncode == 2 and f"in place of {MARK}" in done.stderr


PASSWORD = "Zq81xKp0Lm3nB7vC"


@pytest.mark.parametrize(
    "header",
    [
        {"cookie": f"theme=dark-and-calm; session={PASSWORD}"},
        {"authorization": "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()},
    ],
)
def test_a_secret_inside_a_header_is_known(tape, header):
    tape.record(lambda _: f"{PASSWORD} dark-and-calm", lambda: say("Hi", **header))
    assert tape.replay(lambda: say("Hi")) == "[REDACTED] dark-and-calm"


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_zip_file_loses_its_secrets_and_still_opens(tape, method):
    def zipped(year):
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo("a.txt", (year, 1, 1, 0, 0, 0)), f"is {KEY}", method)
        return data.getvalue()

    tape.record(lambda body: ("application/zip", body), lambda: send(zipped(2030), "/files"))
    (kept,) = cassette.load(str(tape.path)).interactions
    for body in (kept.request, tape.replay(lambda: send(zipped(2031), "/files"))):
        assert zipfile.ZipFile(io.BytesIO(body)).read("a.txt") == b"is [REDACTED]"


@pytest.mark.parametrize("mode", ["all", "changed"])
def test_recording_again_without_the_patterns_is_refused(tape, mode):
    def record(question, **options):
        tape.record(lambda _: "Hello", lambda: say(question), **options)

    record("ACME-1 a", redact=[r"ACME-\d"])
    record("ACME-1 b", redact=[r"ACME-\d"], record=mode)
    before = tape.path.read_bytes()
    with pytest.raises(UsageError, match="patterns that this run lacks"):
        record("ACME-1 c", record=mode)
    assert tape.path.read_bytes() == before
