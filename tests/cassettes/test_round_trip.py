"""Whatever was recorded replays: the app gets what it got live, less the real secrets."""

import base64
import gzip
import json
import os
import random
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support import slow
from support.tapes import KEY, asking, calling, loop, pieces, say, send, stream_of, tool
from tooldrill.mockserver import cassette
from tooldrill.mockserver.cassette import writing
from tooldrill.mockserver.cassette.interactions import Interaction
from tooldrill.mockserver.support import diffs
from tooldrill.mockserver.support.redact import MARK

PATTERNS = {
    r"\b\d{3}-?\d{3}-?\d{4}\b": "5551234567",
    r"\d{16}": "4111222233334444",
    r"[\w.]+@mail\.test": "ann.lee@mail.test",
    r"ACME-\S+": "ACME-77/x",
    r"\d+": "90817263",
}
ALWAYS = [KEY, "sk-proj-" + "Ab3x" * 12]
WORDS = [
    *("plain", "東京", "🌧", '"quoted"', "back\\slash", "new\nline", "\r\n", "\t", "\u2028", "\x85"),
    *("sk-hynix-quarterly-earnings", "# end of exchange", "data:", "{", "[", "<<<<<<<", "\x1b"),
]


class Case:
    """An app, and its upstream. Each kind of traffic gives what the app made of its reply."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.patterns = chance.sample(sorted(PATTERNS), chance.randint(0, 2))
        self.secrets = [*ALWAYS, *map(PATTERNS.get, self.patterns)]
        self.replies = []
        kinds = [self.chat, self.stream, self.tools, self.image, self.upload, self.download]
        self.steps = [kind() for kind in chance.sample(kinds, len(kinds))]

    def text(self):
        return " ".join(self.chance.choices(WORDS + self.secrets, k=self.chance.randint(1, 9)))

    def data(self):
        numbers = [int(secret) for secret in self.secrets if secret.isdigit()]
        return {self.chance.choice(["a", *self.secrets]): self.text(), "b": [*numbers, None, True]}

    def chat(self):
        question = self.text()
        self.replies.append(self.text())
        return lambda: say(question)

    def stream(self):
        body, size = asking(self.text(), stream=True), self.chance.randint(1, 9)
        reply = stream_of([{"content": piece} for piece in pieces(self.text(), size)])
        self.replies.append(reply.replace(b"\n", self.chance.choice([b"\n", b"\r\n"])))

        def read():
            chunks = map(json.loads, re.findall(rb"data: (\{[^\r\n]*)", send(body)))
            told = [(c["created"], c["choices"][0]["delta"].get("content", "")) for c in chunks]
            assert {created for created, _ in told} == {1735689600}
            return "".join(text for _, text in told)

        return read

    def tools(self):
        question, write = self.text(), self.chance.choice([json.dumps, repr])
        result = write(self.data())
        self.replies += [calling(("look", self.data()), ("look", {})), self.text()]

        def run():
            calls = []
            return calls, loop(question, lambda _, a: calls.append(a) or result, [tool("look")])

        return run

    def image(self):
        encoded = base64.b64encode(self.chance.randbytes(3000)).decode()
        signed = f"https://img.test/a?t={self.chance.choice(self.secrets)}"
        url = self.chance.choice([f"data:image/png;base64,{encoded}", signed])
        self.replies.append(self.text())
        return lambda: say([{"type": "image_url", "image_url": {"url": url}}])

    def file(self):
        rows = "".join(json.dumps(self.data()) + "\n" for _ in range(2)).encode()
        text = f"a {self.text()}".encode()
        return self.chance.choice([rows, text, b"\0" + self.chance.randbytes(2000), b""])

    def upload(self):
        content = self.file()
        self.replies.append(("application/json", b'{"id": "file-a", "created_at": 1735689600}'))

        def post():
            boundary = b"--" + os.urandom(8).hex().encode()
            head = b'Content-Disposition: form-data; name="file"; filename="a"'
            body = b"%s\r\n%s\r\n\r\n%s\r\n%s--\r\n" % (boundary, head, content, boundary)
            return send(body, "/files").decode()

        return post

    def download(self):
        packed = self.chance.random() < 0.5
        content = self.file()
        self.replies.append(("application/x-any", gzip.compress(content) if packed else content))

        def get():
            got = send(None, "/files/file-a/content", "GET")
            got = gzip.decompress(got) if packed else got
            return (
                list(map(json.loads, got.splitlines()))
                if got[:1] == b"{"
                else got.decode("latin-1")
            )

        return get

    def hidden(self, value):
        if isinstance(value, dict):
            return {self.hidden(key): self.hidden(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.hidden, value))
        if isinstance(value, str):
            return re.sub("|".join(map(re.escape, self.secrets)), MARK, value)
        return MARK if str(value) in self.secrets else value


@pytest.mark.parametrize("seed", [*range(4), *map(slow, range(4, 48))])
def test_the_same_app_never_misses_and_gets_what_it_got(tape, seed):
    def app():
        return [step() for step in case.steps]

    case = Case(seed)
    live = tape.record(lambda _: case.replies.pop(0), app, redact=case.patterns)
    assert not [secret for secret in case.secrets if secret in tape.text]
    for patterns in (case.patterns, []):
        replayed = tape.play(app, redact=patterns)
        assert [f.message for f in tape.findings if f.severity == "error"] == []
        assert replayed == case.hidden(live)


TEXTS = st.text(" \t\r\n\\\"':#-|é🌧\x00\x85\u2028\ufeffnr", max_size=12) | st.text(max_size=9)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(TEXTS.map(str.encode) | st.binary(max_size=70))
@pytest.mark.slow
def test_any_body_is_written_as_it_is(tmp_path_factory, body):
    each = Interaction("POST", "https://files.test/a", body, 200, body)
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_bytes(writing.head() + writing.entry(each) * 2)
    for read in cassette.load(str(path)).interactions:
        assert (read.request, read.response) == (body, body)
    stock = yaml.safe_load(path.read_bytes())["interactions"][0]["response"]["body"]["string"]
    assert body == (stock.encode() if isinstance(stock, str) else stock)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("abcdef", max_size=20), st.text("abcdef", max_size=20), st.integers(1, 3))
def test_the_changes_make_the_new_text_of_the_old(old, new, run):
    text = old
    for change in reversed(diffs.changes(old, new, run)):
        text = text[: change.old.start] + new[change.new] + text[change.old.stop :]
    assert text == new
