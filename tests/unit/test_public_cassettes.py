"""Other people's cassettes open whole, and are judged fairly."""

import asyncio
import json

import pytest

from support import TRAFFIC, needs_traffic
from support.inprocess import cli
from tooldrill.harness.files import convert
from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.replay import Replayer
from tooldrill.mockserver.support import yamlfile


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


def public_cassettes():
    paths = (TRAFFIC / "cassettes").rglob("*")
    return sorted(path for path in paths if path.suffix in (".yaml", ".yml", ".har"))


@needs_traffic
@pytest.mark.slow
def test_each_public_cassette_gives_back_its_own_replies():
    async def replies(tape):
        session = Session(Replayer([tape]))
        return [
            b"".join((await session.respond(each.incoming)).chunks) for each in tape.interactions
        ]

    assert len(public_cassettes()) > 400
    for path in public_cassettes():
        tape = cassette.load(str(path))
        assert asyncio.run(replies(tape)) == [each.response for each in tape.interactions], path
        for script in convert.scenarios(tape):
            text = scenario.dump(script).encode()
            document = yamlfile.Document(str(path.with_suffix(".yaml")), text)
            assert scenario.build(document.data, path.name) == script


@needs_traffic
@pytest.mark.slow
def test_lint_finds_only_real_bugs(tmp_path):
    cli("lint", TRAFFIC / "cassettes", "--json", tmp_path / "r.json")
    for run in json.loads((tmp_path / "r.json").read_bytes())["runs"]:
        for finding in (f for f in run["findings"] if f["severity"] == "error"):
            before, step = [None, *run["timeline"]][finding["request"] - 1 :][:2]
            if finding["check"] == "dispatch.unanswered_call":  # crewAI ran only the first call
                results = [message for message in step["sent"] if message["role"] == "tool"]
                assert 0 < len(results) < len(before["reply"]["calls"])
            else:  # OpenAI itself refused it, in the same words
                assert step["error"]["message"] in finding["message"]
