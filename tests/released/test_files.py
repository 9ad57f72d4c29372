"""Files that 4748b89 wrote still open whole, and play. Never write them anew.

The cassettes and the journal are from `record`, and the torn journal is that one cut inside a
character. The scenarios are from `convert`, `audit --save` and `fuzz --save`.
"""

import json

import pytest
import yaml

from support import released, spelt
from support.inprocess import cli

WRITTEN = released.FOLDER / "written"
RAIN = "Rain in 東京 🌧"


@pytest.fixture
def play(tmp_path):
    def play(name, mode):
        cli("run", WRITTEN / name, "--json", tmp_path / "r.json", "--", *released.app(mode))
        (run,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
        return spelt(run["findings"]), len(run["timeline"]), run["outcome"]["output"].strip()

    return play


@pytest.mark.parametrize("path", sorted(WRITTEN.iterdir()), ids=lambda path: path.name)
def test_each_file_opens(path):
    done = cli("lint", path)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "mode", "said"),
    [
        ("plain.yaml", "plain", RAIN),
        ("plain.yaml", "streamed", RAIN),
        ("streamed.yaml", "streamed", RAIN),
        ("streamed.yaml", "plain", RAIN),
        ("responses.yaml", "responses", RAIN),
        ("embeddings.yaml", "embeddings", f"[0.5, 0.25]\n{RAIN}"),
        ("redacted.yaml", "plain", RAIN),
        ("failed.yaml.journal", "plain", RAIN),
        ("converted.yaml", "plain", RAIN),
        ("converted.yaml", "responses", RAIN),
    ],
)
def test_a_recording_plays_to_its_end(play, name, mode, said):
    assert play(name, mode) == ([], 2, said)


def test_what_was_redacted_matches_anything(tmp_path):
    # The stored prompt has the marks in it, so the app is asked something else.
    prompt = "TOOLDRILL_PROMPT=Weather for anyone, key any please?"
    done = cli("run", WRITTEN / "redacted.yaml", "--", "env", prompt, *released.app("plain"))
    assert done.returncode == 0, done.stdout


def test_a_torn_journal_keeps_its_whole_exchange(play):
    assert play("torn.yaml.journal", "plain") == (["replay.miss"], 2, "")


@pytest.mark.parametrize(
    "name", ["plain.yaml", "streamed.yaml", "responses.yaml", "failed.yaml.journal"]
)
def test_a_recording_converts_to_the_same_steps(name):
    old = yaml.safe_load((WRITTEN / "converted.yaml").read_bytes())
    new = yaml.safe_load(cli("convert", WRITTEN / name).stdout)
    assert (new["prompt"], new["steps"]) == (old["prompt"], old["steps"])


@pytest.mark.parametrize(
    ("name", "mode", "checks", "requests"),
    [
        ("audit-long_chain.yaml", "plain", [], 10),
        ("audit-one_bad_call.yaml", "plain", [], 3),
        ("audit-same_call_forever.yaml", "plain", [], 10),
        ("audit-text_with_calls.yaml", "plain", [], 2),
        ("fuzzed.yaml", "crashes", ["arguments.crashed_on_syntax"], 1),
    ],
)
def test_a_saved_scenario_plays(play, name, mode, checks, requests):
    assert play(name, mode)[:2] == (checks, requests)


def test_a_scenario_with_every_key(play):
    assert play("every-key.yaml", "plain") == ([], 4, "東京 has rain, for ${0}.")


def test_a_scenario_may_name_its_dialect(tmp_path):
    (tmp_path / "s.yaml").write_text("{dialect: react, steps: [{say: Hello}]}")
    assert cli("lint", tmp_path / "s.yaml").returncode == 0
