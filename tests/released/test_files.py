"""Files that each release wrote still open whole, and play. Never write them anew.

The cassettes and the journal are from `record`, and the torn journal is that one cut inside a
character. The scenarios are from `convert`, `audit --save` and `fuzz --save`, unless they
say otherwise in their first line.
"""

import json
from pathlib import Path

import pytest
import yaml

from support import released, spelt
from support.inprocess import cli

WRITTEN = released.FOLDER / "written"
FIRST, SECOND = (WRITTEN / release for release in released.RELEASES)
MODES = ("streamed", "responses", "anthropic", "gemini")
RAIN = "Rain in 東京 🌧"


def name_of(value):
    return f"{value.parent.name}/{value.name}" if isinstance(value, Path) else None


@pytest.fixture
def play(tmp_path):
    def play(path, mode):
        cli("run", path, "--json", tmp_path / "r.json", "--", *released.app(mode))
        (run,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
        return spelt(run["findings"]), len(run["timeline"]), run["outcome"]["output"].strip()

    return play


@pytest.mark.parametrize("path", sorted(WRITTEN.glob("*/*")), ids=name_of)
def test_each_file_opens(path):
    done = cli("lint", path)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("path", "mode", "said"),
    [
        (FIRST / "plain.yaml", "plain", RAIN),
        (FIRST / "plain.yaml", "streamed", RAIN),
        (FIRST / "streamed.yaml", "streamed", RAIN),
        (FIRST / "streamed.yaml", "plain", RAIN),
        (FIRST / "responses.yaml", "responses", RAIN),
        (FIRST / "embeddings.yaml", "embeddings", f"[0.5, 0.25]\n{RAIN}"),
        (FIRST / "redacted.yaml", "plain", RAIN),
        (FIRST / "failed.yaml.journal", "plain", RAIN),
        (FIRST / "converted.yaml", "plain", RAIN),
        (FIRST / "converted.yaml", "responses", RAIN),
        *((SECOND / f"{mode}.yaml", mode, RAIN) for mode in MODES),
        (SECOND / "redacted.yaml", "plain", RAIN),
        (SECOND / "converted.yaml", "gemini", RAIN),
    ],
    ids=name_of,
)
def test_a_recording_plays_to_its_end(play, path, mode, said):
    assert play(path, mode) == ([], 2, said)


def test_what_was_redacted_matches_another_word(tmp_path):
    # The stored prompt has the marks in it, so the app is asked something else.
    prompt = "TOOLDRILL_PROMPT=Weather for anyone, key any please?"
    done = cli("run", FIRST / "redacted.yaml", "--", "env", prompt, *released.app("plain"))
    assert done.returncode == 0, done.stdout


def test_a_torn_journal_keeps_its_whole_exchange(play):
    assert play(FIRST / "torn.yaml.journal", "plain") == (["replay.miss"], 2, "")


@pytest.mark.parametrize(
    "path",
    [
        *(
            FIRST / n
            for n in ("plain.yaml", "streamed.yaml", "responses.yaml", "failed.yaml.journal")
        ),
        *(SECOND / f"{mode}.yaml" for mode in MODES),
    ],
    ids=name_of,
)
def test_a_recording_converts_to_the_same_steps(path):
    old = yaml.safe_load((FIRST / "converted.yaml").read_bytes())
    new = yaml.safe_load(cli("convert", path).stdout)
    assert (new["prompt"], new["steps"]) == (old["prompt"], old["steps"])


@pytest.mark.parametrize(
    ("path", "mode", "checks", "requests"),
    [
        (FIRST / "audit-long_chain.yaml", "plain", [], 10),
        (FIRST / "audit-one_bad_call.yaml", "plain", [], 3),
        (FIRST / "audit-same_call_forever.yaml", "plain", [], 10),
        (FIRST / "audit-text_with_calls.yaml", "plain", [], 2),
        (FIRST / "fuzzed.yaml", "crashes", ["arguments.crashed_on_syntax"], 1),
        (SECOND / "audit-endless_calls.yaml", "plain", ["chain.step_not_reached"], 10),
        (SECOND / "audit-long_chain.yaml", "plain", [], 10),
        (SECOND / "audit-one_bad_call.yaml", "plain", [], 5),
        (SECOND / "audit-rate_limit.yaml", "plain", ["recover.no_retry?"], 2),
        (SECOND / "fuzzed.yaml", "crashes", ["arguments.crashed_on_syntax"], 1),
    ],
    ids=name_of,
)
def test_a_saved_scenario_plays(play, path, mode, checks, requests):
    assert play(path, mode)[:2] == (checks, requests)


def test_a_scenario_with_every_key(play):
    assert play(FIRST / "every-key.yaml", "plain") == ([], 4, "東京 has rain, for ${0}.")
    assert play(SECOND / "every-key.yaml", "embeddings") == ([], 3, "[1.0]\nRain in 東京")


def test_a_scenario_may_name_its_dialect(tmp_path):
    (tmp_path / "s.yaml").write_text("{dialect: react, steps: [{say: Hello}]}")
    assert cli("lint", tmp_path / "s.yaml").returncode == 0
