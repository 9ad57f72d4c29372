"""The checks that no reported bug trips, each with an app that does."""

import contextlib

import httpx2
import pytest

import tooldrill
from support import (
    findings_of,
    found_in,
    tiny_app,
    tools,
)
from support.inprocess import cli
from support.loops import Loop, Responses

CALL = {"call": "lookup", "args": {"city": "Paris"}}
SAY = {"say": "Sunny."}


class AnswersTwice(Responses):
    def reply(self, call, result):
        super().reply(call, "aborted")
        super().reply(call, result)


class SendsNothing(Loop):
    def write(self, result):
        return ""


class Crashes(Loop):
    def run(self, name, arguments):
        return tools.FUNCTIONS[name.upper()]


class ForgetsToAwait(Loop):
    def run(self, name, arguments):
        async def tool():
            pass

        with contextlib.closing(tool()) as pending:
            return pending


@pytest.mark.parametrize(
    ("loop", "check"),
    [
        (AnswersTwice, "dispatch.answered_twice"),
        (SendsNothing, "dispatch.empty_result?"),
        (Crashes, "dispatch.crashed"),
        (ForgetsToAwait, "dispatch.wrong_result"),
    ],
)
def test_a_flaw_and_the_loop_without_it(loop, check):
    assert findings_of(lambda: loop().ask(), CALL, SAY) == [check]
    assert findings_of(lambda: loop.__base__().ask(), CALL, SAY) == []


@pytest.mark.parametrize(
    ("body", "check"),
    [(b"{oops", "protocol.not_json"), (b"[" * 10**5, "protocol.too_large")],
    ids=["syntax", "depth"],
)
def test_a_body_that_cannot_be_read(body, check):
    url = f"{tooldrill.Drill().base_url}/chat/completions"
    assert findings_of(lambda: httpx2.post(url, content=body), SAY) == [check]


@pytest.mark.parametrize(
    ("said", "checks"), [("None", ["terminate.silent_cap?"]), ("'I gave up.'", [])]
)
def test_a_cap_should_not_be_silent(tmp_path, said, checks):
    (tmp_path / "s.yaml").write_text("[{call: lookup, args: {city: Paris}, repeat: forever}]")
    app = tiny_app(f"Tiny.at_cap = lambda _: {said}")
    assert cli("run", "s.yaml", "--json=r.json", "--", *app, cwd=tmp_path).returncode == 0
    assert found_in(tmp_path / "r.json") == checks
